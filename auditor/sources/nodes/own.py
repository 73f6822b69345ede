"""Our own nodes file, in orch's units."""

import re
from typing import Annotated, Literal

from msgspec import Meta, Struct

from auditor.judge.catalogue.declarations import CPU_READ_AS_CORES
from auditor.model.placement import Node, Taint
from auditor.model.workload import Port
from auditor.sources.documents import Document, Item
from auditor.sources.nodes.inventory import Inventory
from auditor.units import orch
from auditor.units.errors import QuantityError, quoted

_PORTS = re.compile(r"([0-9]{1,5})(?:-([0-9]{1,5}))?(?:/(tcp|udp|sctp))?", re.IGNORECASE)
_TAINT = re.compile(r"([^=:\s]+)(?:=([^:\s]*))?:(NoSchedule|PreferNoSchedule|NoExecute)")
_MAX_TAKEN_PORTS = 1_000_000
# As many whole cores as this were most likely meant as millicores.
_MANY_CORES = 500

_Text = Annotated[str, Meta(pattern=r"\S")]


class _Node(Struct, frozen=True, forbid_unknown_fields=True):
    name: _Text
    cpu: _Text
    memory: _Text
    id: str | None = None
    status: Literal["ready", "draining", "offline", "unknown"] = "ready"
    labels: dict[str, str | None] | None = None
    taints: list[str] | None = None
    taken_ports: list[str] | None = None


class _File(Struct, frozen=True, forbid_unknown_fields=True):
    nodes: list[_Node]


def read(document: Document, inventory: Inventory) -> None:
    # As in Compose, `x-` keys are there to hold anchors.
    data = {key: value for key, value in document.node.as_written().items() if not key.startswith("x-")}
    file = Item(document, (), data)
    taken = 0
    for index, entry in enumerate(file.decode(_File).nodes):
        path = ("nodes", index)
        millicores = file.parse(orch.parse_cpu, entry.cpu, *path, "cpu")
        if entry.cpu.isdigit() and millicores >= _MANY_CORES * 1000:
            message = f"The node {entry.name} is read as having {entry.cpu} whole cores."
            fix = f"Write {entry.cpu}m for millicores, or {millicores}m if cores are meant."
            line = file.line(*path, "cpu")
            inventory.findings.append(CPU_READ_AS_CORES(message, fix, file.file, line))
        ports: list[Port] = []
        for position, text in enumerate(entry.taken_ports or ()):
            ports += file.parse(_ports, text, *path, "taken_ports", position)
            if taken + len(ports) > _MAX_TAKEN_PORTS:
                raise file.error("limit", f"Over {_MAX_TAKEN_PORTS:,} ports are marked as taken.", *path)
        taken += len(ports)
        node = Node(
            name=entry.name.strip(),
            id=(entry.id or entry.name).strip(),
            nano_cpus=millicores * orch.NANO_CPUS_PER_MILLICORE,
            memory_bytes=file.parse(orch.parse_memory, entry.memory, *path, "memory"),
            status=entry.status,
            labels={key: value or "" for key, value in (entry.labels or {}).items()},
            taints=tuple(
                file.parse(_taint, text, *path, "taints", position)
                for position, text in enumerate(entry.taints or ())
            ),
            taken_ports=tuple(ports),
        )
        inventory.add_node(node, file, *path)


def _ports(text: str) -> list[Port]:
    match = _PORTS.fullmatch(text.strip())
    if match is None or not 1 <= int(match[1]) <= int(match[2] or match[1]) <= 65535:
        raise QuantityError(f"{quoted(text)} is not a port. Write it as in 8088, 53/udp or 9000-9010.")
    protocol = (match[3] or "tcp").lower()
    return [Port(protocol, number, number) for number in range(int(match[1]), int(match[2] or match[1]) + 1)]


def _taint(text: str) -> Taint:
    match = _TAINT.fullmatch(text.strip())
    if match is None:
        raise QuantityError(f"{quoted(text)} is not a taint. Write it as in gpu=yes:NoSchedule.")
    return Taint(match[1], match[2] or "", match[3])
