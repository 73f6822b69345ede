"""Add what a Swarm manager knows: the service and task hops, and the tasks on nodes that were not asked."""

from msgspec.structs import replace

from auditor.judge.catalogue.scans import SWARM_NODE_DOWN, SWARM_UNREAD
from auditor.lab.errors import EngineError
from auditor.model.observation import Cause
from auditor.model.resources import Resources
from auditor.runtimes.docker.collect import Brief, Entry, Survey
from auditor.runtimes.docker.fleet import Fleet
from auditor.runtimes.docker.inspection import with_observation
from auditor.runtimes.docker.labels import SWARM, Sighting, sighting_of
from auditor.runtimes.docker.swarm.api import TaskSpec
from auditor.runtimes.docker.swarm.cluster import (
    Cluster,
    PublishedService,
    PublishedTask,
    cluster_of,
    finished_tasks,
)

_ROLLING = ("updating", "rollback_started")
_ELSEWHERE = "a manager cannot inspect the containers of other nodes"


def add_tasks(fleet: Fleet, brief: Brief) -> None:
    for index, survey in list(enumerate(fleet.surveys)):
        if survey.engine is None or not survey.host.swarm_manager or index in fleet.managers:
            continue
        try:
            cluster = cluster_of(survey.engine)
            if any(target.workload.may_finish for target in brief.matcher.targets):
                cluster.tasks.extend(finished_tasks(survey.engine, cluster.tasks))
        except EngineError as error:
            message = f"The manager {survey.name} did not list the tasks of its Swarm: {error}"
            fix = "Check `docker node ls` there, or scan each node with --host."
            fleet.findings.append(SWARM_UNREAD(message, fix))
        else:
            survey.active_nodes = cluster.active_nodes
            _add_cluster(fleet, index, cluster, brief)


def _add_cluster(fleet: Fleet, manager: int, cluster: Cluster, brief: Brief) -> None:
    nodes: dict[str | None, Survey] = {}
    for index, survey in enumerate(fleet.surveys):
        if survey.host.swarm_node_id in cluster.hosts:
            nodes[survey.host.swarm_node_id] = survey
            fleet.managers[index] = manager
    down = [cluster.hosts[node_id].name for node_id in cluster.down_nodes - nodes.keys()]
    busy = cluster.active_nodes | {task.node_id for task in cluster.tasks if not task.ended}
    for node_id, host in sorted(cluster.hosts.items(), key=lambda item: item[1].name):
        if node_id in busy and node_id not in nodes:
            nodes[node_id] = Survey(host)
            fleet.managers[len(fleet.surveys)] = manager
            fleet.surveys.append(nodes[node_id])
    fleet.findings += [
        SWARM_NODE_DOWN(
            f"The Swarm node {name} is down, so what runs on it was not checked.",
            "Bring it back, scan it with --host, or remove it with `docker node rm`.",
        )
        for name in sorted(down)
    ]
    listed = {
        entry.sighting.labels.get(f"{SWARM}task.id"): entry
        for node in nodes.values()
        for entry in node.entries
    }
    stuck = _stuck_updates(cluster)
    for task in cluster.tasks:
        if (service := cluster.services.get(task.service_id)) is None:
            continue
        entry = listed.get(task.id)
        if entry is None:
            node = nodes.get(task.node_id)
            entry = _unlisted(brief.entry(_sighting(service, task), node.name if node else None), task, node)
            # Nothing says that an undeclared task should run.
            if entry.target is None and entry.replica.observation.state == "not-running":
                continue
            (node or fleet.surveys[manager]).entries.append(entry)
        _add_specs(entry, service, task, stuck.get(service.id))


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


def _sighting(service: PublishedService, task: PublishedTask) -> Sighting:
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
    labels = labels | {SWARM + key: value for key, value in own.items()}
    return sighting_of(name, labels, task.container_id, succeeded=task.status.state == "complete")


def _unlisted(entry: Entry, task: PublishedTask, node: Survey | None) -> Entry:
    replica = entry.replica
    if node is None or task.ended or task.status.state == "pending":
        placement = replace(replica.placement, reason=None if node else task.reason)
        replica = with_observation(
            replace(replica, placement=placement), state="not-running", reason=task.reason
        )
    elif task.status.state != "running":
        replica = with_observation(replica, state="unsettled", reason=task.reason)
    elif node.engine is not None:
        replica = with_observation(replica, state="unsettled", reason="it started or ended during the scan")
    else:
        replica = with_observation(
            replica,
            state="running",
            hops={"task": _limits(task.spec)},
            kernel_unread=_ELSEWHERE,
            pid=task.pid,
            host_size=node.host.size,
        )
    entry.replica = replica
    return entry


def _add_specs(entry: Entry, service: PublishedService, task: PublishedTask, stuck: Cause | None) -> None:
    replica = entry.replica
    ports = (
        replica.placement.ports or task.status.port_status.published("host")
    ) + service.endpoint.published("ingress")
    replica = replace(replica, placement=replace(replica.placement, ports=ports))
    specs = {"service": service.spec.task_template.resources(), "task": task.spec.resources()}
    if entry.target is None:
        replica = replace(replica, requests=task.spec.requests())
        specs = {"service": _limits(service.spec.task_template), "task": _limits(task.spec)}
        if not stuck and service.update_status and service.update_status.state in _ROLLING:
            # Its turn is yet to come.
            del specs["service"]
    causes = (stuck,) if stuck else ()
    entry.replica = with_observation(replica, hops=specs | replica.observation.hops, causes=causes)


def _limits(spec: TaskSpec) -> Resources:
    """Swarm uses a reservation only to place a task."""
    return spec.resources().without(("memory_reservation",))
