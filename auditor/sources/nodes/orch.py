"""orch's nodes, tasks and stored services, as its CLI and its server print them."""

from typing import Annotated

from msgspec import Meta, Struct

from auditor.model.placement import Node, Occupant
from auditor.model.resources import Limits, Requests
from auditor.model.workload import Port
from auditor.sources.nodes.inventory import Inventory, Item, Task
from auditor.units import orch

# A number is millicores or bytes; text is a quantity.
_Amount = Annotated[int, Meta(ge=0)] | str


class _Amounts(Struct, frozen=True):
    cpu: _Amount = 0
    memory: _Amount = 0

    def exact(self, item: Item, *path: str) -> tuple[int, int]:
        cpu, memory = self.cpu, self.memory
        if isinstance(cpu, str):
            cpu = item.parse(orch.parse_cpu, cpu, *path, "cpu")
        if isinstance(memory, str):
            memory = item.parse(orch.parse_memory, memory, *path, "memory")
        return cpu * orch.NANO_CPUS_PER_MILLICORE, memory


class _Requirements(Struct, frozen=True):
    requests: _Amounts = _Amounts()
    limits: _Amounts = _Amounts()


class _Node(Struct, frozen=True):
    id: str
    hostname: str
    allocatable: _Amounts
    status: str
    labels: dict[str, str] | None = None


class _Port(Struct, frozen=True):
    protocol: str
    container_port: int
    published_port: int = 0


class _Task(Struct, frozen=True):
    id: str
    desired_status: str
    actual_status: str
    service_id: str = ""
    node_id: str = ""
    ports: list[_Port] | None = None
    failure_reason: str = ""
    # Only a job's task has its own.
    resource_requirements: _Requirements | None = None


class _Spec(Struct, frozen=True):
    name: str
    resource_requirements: _Requirements = _Requirements()


class _Service(Struct, frozen=True):
    id: str
    spec: _Spec
    namespace: str = ""


def read(item: Item, inventory: Inventory) -> bool:
    """False if the item is not orch's."""
    if item.has("hostname"):
        inventory.add_node(_node(item), item)
    elif item.has("actual_status"):
        _add_task(item, inventory)
    elif item.has("id", "spec"):
        service = item.decode(_Service)
        name = service.spec.name
        inventory.services[service.id] = Occupant(
            name if service.namespace in ("", "default") else f"{service.namespace}/{name}",
            *_sizes(item, service.spec.resource_requirements, "spec"),
        )
    else:
        return False
    return True


def _node(item: Item) -> Node:
    node = item.decode(_Node)
    nano_cpus, memory_bytes = node.allocatable.exact(item, "allocatable")
    return Node(
        name=node.hostname or node.id,
        id=node.id,
        nano_cpus=nano_cpus,
        memory_bytes=memory_bytes,
        status=node.status,
        labels=node.labels or {},
    )


def _add_task(item: Item, inventory: Inventory) -> None:
    task = item.decode(_Task)
    ports = tuple(Port(port.protocol, port.container_port, port.published_port) for port in task.ports or ())
    if task.actual_status == "failed" and "port allocation failed" in task.failure_reason:
        inventory.taken_ports[task.node_id].update(ports)
    ended = task.actual_status in ("stopped", "removed", "failed")
    if ended or task.desired_status in ("stopped", "removed") or not task.node_id:
        return
    own = task.resource_requirements
    sized = own is not None and (own != _Requirements() or not task.service_id)
    occupant = Occupant(None, *_sizes(item, own), ports) if own and sized else Occupant(None, ports=ports)
    inventory.tasks[task.id] = Task(item.file, task.node_id, task.service_id, occupant, sized)


def _sizes(item: Item, requirements: _Requirements, *path: str) -> tuple[Requests, Limits]:
    def with_defaults(amounts: _Amounts, side: str) -> tuple[int, int]:
        nano_cpus, memory_bytes = amounts.exact(item, *path, "resource_requirements", side)
        default_cpu = orch.DEFAULT_MILLICORES * orch.NANO_CPUS_PER_MILLICORE
        return nano_cpus or default_cpu, memory_bytes or orch.DEFAULT_MEMORY_BYTES

    return (
        Requests(*with_defaults(requirements.requests, "requests")),
        Limits(*with_defaults(requirements.limits, "limits")),
    )
