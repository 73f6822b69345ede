"""Add what a Swarm manager knows: the service and task hops, and the tasks on nodes that were not asked."""

from msgspec.structs import replace

from auditor.judge.catalogue.scans import SWARM_NODE_DOWN, SWARM_UNREAD
from auditor.lab.errors import EngineError
from auditor.model.instance import CgroupRef, Instance
from auditor.model.observation import Cause
from auditor.model.placement import Placement
from auditor.model.result import Finding
from auditor.naming import host_name
from auditor.runtimes.docker.fleet import Member
from auditor.runtimes.docker.labels import SWARM, instance_of
from auditor.runtimes.docker.swarm.cluster import Cluster, cluster_of, finished_tasks
from auditor.runtimes.docker.swarm.objects import Service, Task

_ROLLING = ("updating", "rollback_started")
_ELSEWHERE = "a manager cannot inspect the containers of other nodes"


def add_tasks(members: list[Member], findings: list[Finding], *, finished_too: bool) -> None:
    for index, member in list(enumerate(members)):
        if member.engine is None or not member.host.swarm_manager or member.manager is not None:
            continue
        try:
            cluster = cluster_of(member.engine)
            if finished_too:
                cluster.tasks.extend(finished_tasks(member.engine, cluster.tasks))
        except EngineError as error:
            message = f"The manager {host_name(member.host)} did not list the tasks of its Swarm: {error}"
            findings.append(
                SWARM_UNREAD(message, "Check `docker node ls` there, or scan each node with --host.")
            )
        else:
            findings += add_cluster(members, index, cluster)


def add_cluster(members: list[Member], manager: int, cluster: Cluster) -> list[Finding]:
    members[manager].active_nodes = cluster.active_nodes
    nodes = {each.host.swarm_node_id: each for each in members if each.host.swarm_node_id in cluster.hosts}
    down = sorted(cluster.hosts[node_id].name for node_id in cluster.down_nodes - nodes.keys())
    busy = cluster.active_nodes | {task.node_id for task in cluster.tasks if not task.ended}
    for node_id, host in sorted(cluster.hosts.items(), key=lambda item: item[1].name):
        if node_id in busy and node_id not in nodes:
            nodes[node_id] = Member(host)
            members.append(nodes[node_id])
    listed: dict[str | None, tuple[Member, int]] = {}
    for member in nodes.values():
        member.manager = manager
        listed |= {each.labels.get(f"{SWARM}task.id"): (member, n) for n, each in enumerate(member.instances)}
    stuck = _stuck_updates(cluster)
    for task in cluster.tasks:
        if (service := cluster.services.get(task.service_id)) is None:
            continue
        if task.id not in listed:
            node = nodes.get(task.node_id)
            member = node or members[manager]
            listed[task.id] = member, len(member.instances)
            member.instances.append(_unlisted(service, task, node))
        member, place = listed[task.id]
        member.instances[place] = _with_specs(member.instances[place], service, task, stuck.get(service.id))
    return [
        SWARM_NODE_DOWN(
            f"The Swarm node {name} is down, so what runs on it was not checked.",
            "Bring it back, scan it with --host, or remove it with `docker node rm`.",
        )
        for name in down
    ]


def _stuck_updates(cluster: Cluster) -> dict[str, Cause]:
    """By service ID."""
    reasons = {
        service.id: service.update_status.message
        for service in cluster.services.values()
        if service.update_status and service.update_status.state.endswith("paused")
    }
    for task in cluster.tasks:
        service = cluster.services.get(task.service_id)
        if service and task.status.err and task.spec.resources() == service.spec.task_template.resources():
            reasons[service.id] = task.reason.replace("its task", "a new task", 1)
    return {
        service_id: Cause(
            "task",
            f"the service's update is stuck ({reason})",
            "Remove that cause, and run `docker service update --force` on the service. To go back instead,"
            " run `docker service rollback`.",
        )
        for service_id, reason in reasons.items()
    }


def _unlisted(service: Service, task: Task, node: Member | None) -> Instance:
    """With the name and the labels that its node gives its container."""
    name = f"{service.spec.name}.{task.slot or task.node_id}.{task.id}"
    own = {
        "service.id": service.id,
        "service.name": service.spec.name,
        "task.id": task.id,
        "task.name": name,
        "node.id": task.node_id,
    }
    labels = (task.spec.container_spec and task.spec.container_spec.labels) or {}
    instance = instance_of(
        name,
        labels | {SWARM + key: value for key, value in own.items()},
        task.container_id,
        Placement(
            strategy="observed",
            node=host_name(node.host) if node else None,
            reason=None if node else task.reason,
        ),
        "succeeded" if task.status.state == "complete" else "live",
    )
    if node is None or task.ended or task.status.state == "pending":
        return instance.seen(state="not-running", reason=task.reason)
    if task.status.state != "running":
        return instance.seen(reason=task.reason)
    if node.engine is not None:
        return instance.seen(reason="it started or ended during the scan")
    # Swarm uses a reservation only to place a task.
    hops = {"task": task.spec.resources().without(("memory_reservation",))}
    return replace(instance, cgroup=CgroupRef(task.container_id or "", task.pid)).seen(
        state="running", hops=hops, kernel_unread=_ELSEWHERE, host_size=node.host.size
    )


def _with_specs(instance: Instance, service: Service, task: Task, stuck: Cause | None) -> Instance:
    ports = (
        instance.placement.ports or task.status.port_status.published("host")
    ) + service.endpoint.published("ingress")
    specs = {"service": service.spec.task_template.resources(), "task": task.spec.resources()}
    rolling = not stuck and service.update_status is not None and service.update_status.state in _ROLLING
    if outgoing := rolling and specs["service"] != specs["task"]:
        del specs["service"]
    placement = replace(instance.placement, ports=ports)
    return replace(instance, placement=placement, requests=task.spec.requests(), outgoing=outgoing).seen(
        hops=specs | instance.observation.hops, causes=(stuck,) if stuck else ()
    )
