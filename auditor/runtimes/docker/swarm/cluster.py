"""What a Swarm manager knows of the whole cluster: each node's size, and the ports and logs of tasks."""

from typing import NamedTuple

from msgspec import field

from auditor.model.host import Host
from auditor.model.workload import Port
from auditor.runtimes.docker.client import Engine, stream_text
from auditor.runtimes.docker.replies import Reply
from auditor.runtimes.docker.swarm.api import Node, Service, Task, TaskStatus
from auditor.units.display import NANO

# A task that waits out its restart delay is wanted `ready`, and a job's is wanted `complete`.
_WANTED = ["running", "ready", "complete"]


class _PortConfig(Reply, frozen=True):
    protocol: str = "tcp"
    target_port: int = 0
    published_port: int = 0
    publish_mode: str = ""


class _Ports(Reply, frozen=True):
    ports: list[_PortConfig] | None = None

    def published(self, mode: str) -> tuple[Port, ...]:
        found = (
            Port(port.protocol, port.target_port, port.published_port, ingress=mode == "ingress")
            for port in self.ports or ()
            if port.published_port and port.publish_mode == mode
        )
        return tuple(dict.fromkeys(found))


class PublishedService(Service, frozen=True):
    endpoint: _Ports = _Ports()


class _PublishedStatus(TaskStatus, frozen=True):
    port_status: _Ports = _Ports()


class PublishedTask(Task, frozen=True):
    status: _PublishedStatus = _PublishedStatus()


class _Size(Reply, frozen=True):
    nano_cpus: int = field(default=0, name="NanoCPUs")
    memory_bytes: int = 0


class _Platform(Reply, frozen=True):
    architecture: str = ""


class _Software(Reply, frozen=True):
    engine_version: str = ""


class _Traits(Reply, frozen=True):
    resources: _Size = _Size()
    platform: _Platform = _Platform()
    engine: _Software = _Software()


class _Described(Reply, frozen=True):
    description: _Traits = _Traits()


class Cluster(NamedTuple):
    # Each of these is by ID.
    services: dict[str, PublishedService]
    hosts: dict[str, Host]
    active_nodes: frozenset[str]
    down_nodes: frozenset[str]
    tasks: list[PublishedTask]


def cluster_of(manager: Engine) -> Cluster:
    api = manager.api
    tasks = api.get("/tasks", list[PublishedTask], {"filters": {"desired-state": _WANTED}})
    services = api.get("/services", list[PublishedService])
    listing = api.send("GET", "/nodes")
    nodes, described = api.decode(listing, list[Node]), api.decode(listing, list[_Described])
    return Cluster(
        {service.id: service for service in services},
        {
            node.id: _host(manager, node, each.description)
            for node, each in zip(nodes, described, strict=True)
        },
        frozenset(n.id for n in nodes if (n.status.state, n.spec.availability) == ("ready", "active")),
        frozenset(node.id for node in nodes if node.status.state != "ready"),
        tasks,
    )


def finished_tasks(manager: Engine, current: list[PublishedTask]) -> list[PublishedTask]:
    """The last task of each slot that has none now, if it succeeded. Swarm wants such a task `shutdown`."""
    past = manager.api.get("/tasks", list[PublishedTask], {"filters": {"desired-state": ["shutdown"]}})
    in_order = (*sorted(past, key=lambda task: task.created_at), *current)
    last = {(task.service_id, task.slot or task.node_id): task for task in in_order}.values()
    return [task for task in last if (task.desired_state, task.status.state) == ("shutdown", "complete")]


def _host(manager: Engine, node: Node, traits: _Traits) -> Host:
    """A node that is reached only through the manager."""
    return Host(
        endpoint=manager.host.endpoint,
        name=node.name,
        version=traits.engine.engine_version,
        architecture=traits.platform.architecture,
        cpus=traits.resources.nano_cpus // NANO,
        memory_bytes=traits.resources.memory_bytes,
        swarm_node_id=node.id,
    )


def task_output(manager: Engine, task_id: str) -> str:
    return stream_text(manager.api.send("GET", f"/tasks/{task_id}/logs", {"stdout": 1}))
