"""orch's nodes, tasks and stored services, as its CLI and its server print them."""

from typing import Annotated

from msgspec import Meta, Struct

from auditor.model.placement import Node, Occupant
from auditor.model.resources import Limits, Requests
from auditor.model.workload import Port
from auditor.sources.documents import Item
from auditor.sources.nodes.inventory import Inventory, Task
from auditor.units import orch


class _Amounts(Struct, frozen=True):
    """Millicores and bytes. orch prints them only as numbers."""

    cpu: Annotated[int, Meta(ge=0)] = 0
    memory: Annotated[int, Meta(ge=0)] = 0

    def with_defaults(self) -> tuple[int, int]:
        millicores = self.cpu or orch.DEFAULT_MILLICORES
        return millicores * orch.NANO_CPUS_PER_MILLICORE, self.memory or orch.DEFAULT_MEMORY_BYTES


class _Requirements(Struct, frozen=True):
    requests: _Amounts = _Amounts()
    limits: _Amounts = _Amounts()

    def sizes(self) -> tuple[Requests, Limits]:
        return Requests(*self.requests.with_defaults()), Limits(*self.limits.with_defaults())


class _Node(Struct, frozen=True):
    id: str
    hostname: str
    allocatable: _Amounts
    status: str
    capacity: _Amounts = _Amounts()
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
        inventory.add_node(_node(item.decode(_Node)), item)
    elif item.has("actual_status"):
        _add_task(item, inventory)
    elif item.has("id", "spec"):
        service = item.decode(_Service)
        name = service.spec.name
        inventory.services[service.id] = Occupant(
            name if service.namespace in ("", "default") else f"{service.namespace}/{name}",
            *service.spec.resource_requirements.sizes(),
        )
    else:
        return False
    return True


def _node(node: _Node) -> Node:
    return Node(
        name=node.hostname or node.id,
        id=node.id,
        nano_cpus=node.allocatable.cpu * orch.NANO_CPUS_PER_MILLICORE,
        installed_nano_cpus=node.capacity.cpu * orch.NANO_CPUS_PER_MILLICORE,
        memory_bytes=node.allocatable.memory,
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
    occupant = Occupant(None, *own.sizes(), ports) if own and sized else Occupant(None, ports=ports)
    inventory.tasks[task.id] = Task(item.file, task.node_id, task.service_id, occupant, sized)
