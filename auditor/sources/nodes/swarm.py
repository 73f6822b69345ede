"""Swarm's nodes, tasks and services, as `docker inspect` prints them."""

from typing import Annotated

from msgspec import Meta, Struct, field

from auditor.model.placement import Node, Occupant
from auditor.model.resources import Limits, Requests
from auditor.model.workload import Port
from auditor.sources.nodes.inventory import Inventory, Item, Task

_ENDED = ("complete", "shutdown", "failed", "rejected", "remove", "orphaned")
_Amount = Annotated[int, Meta(ge=0)]


class _Part(Struct, frozen=True, rename="pascal"):
    pass


class _Amounts(_Part, frozen=True):
    nano_cpus: _Amount = field(default=0, name="NanoCPUs")
    memory_bytes: _Amount = 0


class _Platform(_Part, frozen=True):
    architecture: str = ""
    os: str = field(default="", name="OS")


class _Engine(_Part, frozen=True):
    labels: dict[str, str] | None = None


class _Description(_Part, frozen=True):
    hostname: str = ""
    platform: _Platform = _Platform()
    resources: _Amounts = _Amounts()
    engine: _Engine = _Engine()


class _Port(_Part, frozen=True):
    protocol: str = "tcp"
    target_port: int = 0
    published_port: int = 0
    publish_mode: str = "ingress"


class _Ports(_Part, frozen=True):
    ports: list[_Port] | None = None

    def published(self, *, ingress: bool) -> tuple[Port, ...]:
        return tuple(
            Port(port.protocol, port.target_port, port.published_port, ingress=ingress)
            for port in self.ports or ()
            if (port.publish_mode == "ingress") == ingress
        )


class _Status(_Part, frozen=True):
    state: str
    port_status: _Ports = _Ports()


class _NodeSpec(_Part, frozen=True):
    availability: str
    role: str = ""
    labels: dict[str, str] | None = None


class _Node(_Part, frozen=True):
    id: str = field(name="ID")
    spec: _NodeSpec
    description: _Description
    status: _Status


class _Requirements(_Part, frozen=True):
    reservations: _Amounts = _Amounts()
    limits: _Amounts = _Amounts()


class _TaskSpec(_Part, frozen=True):
    resources: _Requirements = _Requirements()


class _Task(_Part, frozen=True):
    id: str = field(name="ID")
    service_id: str = field(name="ServiceID")
    status: _Status
    spec: _TaskSpec = _TaskSpec()
    node_id: str = field(default="", name="NodeID")


class _ServiceSpec(_Part, frozen=True):
    name: str
    labels: dict[str, str] | None = None


class _Service(_Part, frozen=True):
    id: str = field(name="ID")
    spec: _ServiceSpec
    endpoint: _Ports


def read(item: Item, inventory: Inventory) -> bool:
    """False if the item is not Swarm's."""
    if item.has("Description"):
        inventory.add_node(_node(item.decode(_Node)), item)
        inventory.is_swarm = True
    elif item.has("ServiceID"):
        task = item.decode(_Task)
        if task.node_id and task.status.state not in _ENDED:
            inventory.tasks[task.id] = Task(item.file, task.node_id, task.service_id, _occupant(task))
    elif item.has("Endpoint"):
        service = item.decode(_Service)
        stack = (service.spec.labels or {}).get("com.docker.stack.namespace", "")
        inventory.services[service.id] = Occupant(service.spec.name.removeprefix(f"{stack}_"))
        inventory.taken_ports[None].update(service.endpoint.published(ingress=True))
    elif item.has("Hostname", "Availability"):
        raise item.error("type", "`docker node ls` gives no CPU or memory. Use `docker node inspect`.")
    else:
        return False
    return True


def _node(node: _Node) -> Node:
    description = node.description
    built_in = {
        "node.hostname": description.hostname,
        "node.role": node.spec.role,
        "node.platform.os": description.platform.os,
        "node.platform.arch": description.platform.architecture,
        **{f"engine.labels.{key}": value for key, value in (description.engine.labels or {}).items()},
    }
    held_back = node.status.state == "ready" and node.spec.availability != "active"
    return Node(
        name=description.hostname or node.id,
        id=node.id,
        nano_cpus=description.resources.nano_cpus,
        memory_bytes=description.resources.memory_bytes,
        status=node.spec.availability if held_back else node.status.state,
        labels=(node.spec.labels or {}) | built_in,
    )


def _occupant(task: _Task) -> Occupant:
    requests, limits = task.spec.resources.reservations, task.spec.resources.limits
    return Occupant(
        None,
        Requests(requests.nano_cpus or None, requests.memory_bytes or None),
        Limits(limits.nano_cpus or None, limits.memory_bytes or None),
        task.status.port_status.published(ingress=False),
    )
