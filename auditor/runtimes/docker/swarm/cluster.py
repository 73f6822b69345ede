"""What a Swarm manager knows of the whole cluster: each node's size, and the ports and logs of tasks."""

from typing import NamedTuple

from auditor.model.host import Host
from auditor.runtimes.docker.client import Engine, stream_text
from auditor.runtimes.docker.swarm.objects import Node, Service, Task
from auditor.units.display import NANO

# A task that waits out its restart delay is wanted `ready`, and a job's is wanted `complete`.
_WANTED = ["running", "ready", "complete"]


class Cluster(NamedTuple):
    # Each of these is by ID.
    services: dict[str, Service]
    hosts: dict[str, Host]
    active_nodes: frozenset[str]
    down_nodes: frozenset[str]
    tasks: list[Task]


def cluster_of(manager: Engine) -> Cluster:
    api = manager.api
    tasks = api.get("/tasks", list[Task], {"filters": {"desired-state": _WANTED}})
    services = api.get("/services", list[Service])
    nodes = api.get("/nodes", list[Node])
    return Cluster(
        {service.id: service for service in services},
        {node.id: _host(manager, node) for node in nodes},
        frozenset(n.id for n in nodes if (n.status.state, n.spec.availability) == ("ready", "active")),
        frozenset(node.id for node in nodes if node.status.state != "ready"),
        tasks,
    )


def finished_tasks(manager: Engine, current: list[Task]) -> list[Task]:
    """The last task of each slot that has none now, if it succeeded. Swarm wants such a task `shutdown`."""
    past = manager.api.get("/tasks", list[Task], {"filters": {"desired-state": ["shutdown"]}})
    in_order = (*sorted(past, key=lambda task: task.created_at), *current)
    last = {(task.service_id, task.slot or task.node_id): task for task in in_order}.values()
    return [task for task in last if (task.desired_state, task.status.state) == ("shutdown", "complete")]


def _host(manager: Engine, node: Node) -> Host:
    """A node that is reached only through the manager."""
    traits = node.description
    return Host(
        endpoint=manager.host.endpoint,
        name=node.name,
        version=traits.engine.engine_version,
        architecture=traits.platform.architecture,
        cpus=traits.resources.nano_cpus // NANO,
        memory_bytes=traits.resources.memory_bytes,
        swarm_node_id=node.id,
        hops=manager.host.hops,
    )


def task_output(manager: Engine, task_id: str) -> str:
    return stream_text(manager.api.send("GET", f"/tasks/{task_id}/logs", {"stdout": 1}))
