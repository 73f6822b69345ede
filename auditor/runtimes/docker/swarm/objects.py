"""Swarm's services, tasks and nodes, as its API gives them and `docker inspect` prints them."""

from typing import Annotated

from msgspec import Meta, field

from auditor.model.resources import Requests, Resources
from auditor.model.workload import Port
from auditor.runtimes.docker.reasons import harmless
from auditor.runtimes.docker.replies import Reply

STACK_LABEL = "com.docker.stack.namespace"

_ENDED = ("complete", "shutdown", "failed", "rejected", "remove", "orphaned")


class _Amounts(Reply, frozen=True):
    # A container's is spelled NanoCpus.
    nano_cpus: Annotated[int, Meta(ge=0)] = field(default=0, name="NanoCPUs")
    memory_bytes: Annotated[int, Meta(ge=0)] = 0
    pids: int = 0


class _Requirements(Reply, frozen=True):
    limits: _Amounts | None = None
    reservations: _Amounts | None = None
    # From API 1.52: swap alone, or -1 for any amount.
    swap_bytes: int | None = None


class _ContainerSpec(Reply, frozen=True):
    labels: dict[str, str] | None = None


class TaskSpec(Reply, frozen=True):
    requirements: _Requirements | None = field(default=None, name="Resources")
    container_spec: _ContainerSpec | None = None

    def requests(self) -> Requests:
        reserved = (self.requirements and self.requirements.reservations) or _Amounts()
        return Requests(reserved.nano_cpus or None, reserved.memory_bytes or None)

    def resources(self) -> Resources:
        limits = (self.requirements and self.requirements.limits) or _Amounts()
        swap = self.requirements.swap_bytes if self.requirements and limits.memory_bytes else None
        return Resources(
            nano_cpus=limits.nano_cpus or None,
            memory_bytes=limits.memory_bytes or None,
            pids=limits.pids if limits.pids > 0 else None,
            memory_swap_bytes=swap if swap is None or swap < 0 else limits.memory_bytes + swap,
            memory_reservation_bytes=self.requests().memory_bytes,
        )


class _Replicated(Reply, frozen=True):
    replicas: int = 1


class _Mode(Reply, frozen=True):
    # Unset for a global service and for a job.
    replicated: _Replicated | None = None


class ServiceSpec(Reply, frozen=True):
    name: str = ""
    labels: dict[str, str] | None = None
    task_template: TaskSpec = TaskSpec()
    mode: _Mode = _Mode()


class _PortConfig(Reply, frozen=True):
    protocol: str = "tcp"
    target_port: int = 0
    published_port: int = 0
    publish_mode: str = "ingress"


class _Ports(Reply, frozen=True):
    ports: list[_PortConfig] | None = None

    def published(self, mode: str) -> tuple[Port, ...]:
        found = (
            Port(port.protocol, port.target_port, port.published_port, ingress=mode == "ingress")
            for port in self.ports or ()
            if port.published_port and port.publish_mode == mode
        )
        return tuple(dict.fromkeys(found))


class _Update(Reply, frozen=True):
    state: str = ""
    message: str = ""


class Service(Reply, frozen=True):
    id: str = field(name="ID")
    spec: ServiceSpec = ServiceSpec()
    endpoint: _Ports = _Ports()
    update_status: _Update | None = None


class _ContainerStatus(Reply, frozen=True):
    container_id: str = field(default="", name="ContainerID")
    pid: int = field(default=0, name="PID")


class TaskStatus(Reply, frozen=True):
    state: str = ""
    message: str = ""
    err: str = ""
    container_status: _ContainerStatus | None = None
    port_status: _Ports = _Ports()


class Task(Reply, frozen=True):
    id: str = field(name="ID")
    service_id: str = field(default="", name="ServiceID")
    node_id: str = field(default="", name="NodeID")
    # Counted from 1. A global service's tasks have none.
    slot: int = 0
    created_at: str = ""
    desired_state: str = ""
    spec: TaskSpec = TaskSpec()
    status: TaskStatus = TaskStatus()

    @property
    def container_id(self) -> str | None:
        return (self.status.container_status or _ContainerStatus()).container_id or None

    @property
    def ended(self) -> bool:
        return self.status.state in _ENDED

    @property
    def reason(self) -> str:
        """Its state, and why, in Swarm's words."""
        return f"its task is {self.status.state}: {harmless(self.status.err) or self.status.message}"

    @property
    def pid(self) -> int:
        return (self.status.container_status or _ContainerStatus()).pid


class _Platform(Reply, frozen=True):
    architecture: str = ""
    os: str = field(default="", name="OS")


class _Software(Reply, frozen=True):
    engine_version: str = ""
    labels: dict[str, str] | None = None


class _Description(Reply, frozen=True):
    hostname: str = ""
    resources: _Amounts = _Amounts()
    platform: _Platform = _Platform()
    engine: _Software = _Software()


class _NodeSpec(Reply, frozen=True):
    role: str = ""
    availability: str = ""
    labels: dict[str, str] | None = None


class _NodeStatus(Reply, frozen=True):
    state: str = ""


class Node(Reply, frozen=True):
    id: str = field(name="ID")
    description: _Description = _Description()
    spec: _NodeSpec = _NodeSpec()
    status: _NodeStatus = _NodeStatus()

    @property
    def name(self) -> str:
        return self.description.hostname or self.id
