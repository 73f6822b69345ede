"""What the nodes files hold between them. A task may come before its node or its service, in any file."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from typing import NamedTuple

from msgspec import structs

from auditor.judge.catalogue.placement import RUNNING_ON_UNKNOWN_NODE, RUNNING_REQUESTS_UNKNOWN
from auditor.model.placement import Cluster, Node, Occupant
from auditor.model.result import Finding, InputError
from auditor.model.workload import Input, Port, Workload
from auditor.sources.documents import Document


class Task(NamedTuple):
    file: str
    node_id: str
    # Its name, and any amounts that it lacks, come from this service.
    service_id: str | None
    occupant: Occupant
    sized: bool = True


class Inventory:
    def __init__(self, workloads: Sequence[Workload]) -> None:
        self.nodes: dict[str, Node] = {}
        # By their own IDs, so that one which two files list counts once.
        self.tasks: dict[object, Task] = {}
        self.services = {
            workload.service_id: Occupant(workload.name, workload.requests, workload.limits)
            for workload in workloads
            if workload.service_id
        }
        # By node ID. Those under None are taken on every node.
        self.taken_ports: defaultdict[str | None, set[Port]] = defaultdict(set)
        self.findings: list[Finding] = []
        self.is_swarm = False

    def add_node(self, node: Node, item: Document, *path: str | int) -> None:
        if node.id in self.nodes:
            raise InputError(item.problem("duplicate-key", f"The node {node.id!r} is listed twice.", *path))
        self.nodes[node.id] = node

    def cluster(self, inputs: tuple[Input, ...]) -> Cluster:
        occupants: dict[str, list[Occupant]] = {node_id: [] for node_id in self.nodes}
        elsewhere: Counter[str] = Counter()
        unsized: Counter[str] = Counter()
        for task in self.tasks.values():
            if task.node_id not in occupants:
                elsewhere[task.file] += 1
                continue
            occupant = task.occupant
            if service := self.services.get(task.service_id or ""):
                sizes = occupant if task.sized else service
                occupant = Occupant(service.workload, sizes.requests, sizes.limits, occupant.ports)
            elif not task.sized:
                unsized[task.file] += 1
            occupants[task.node_id].append(occupant)
        # A machine that joins again keeps its host name and gets a new ID.
        names = Counter(node.name for node in self.nodes.values())
        nodes = tuple(
            structs.replace(
                node,
                name=node.name if names[node.name] == 1 else f"{node.name} ({node.id})",
                taken_ports=(*node.taken_ports, *self.taken_ports[node.id], *self.taken_ports[None]),
                occupants=tuple(occupants[node.id]),
            )
            for node in self.nodes.values()
        )
        findings = (*self.findings, *map(_unsized, unsized.items()), *map(_elsewhere, elsewhere.items()))
        return Cluster(nodes, findings, inputs, self.is_swarm)


def _unsized(counted: tuple[str, int]) -> Finding:
    file, count = counted
    return RUNNING_REQUESTS_UNKNOWN(
        f"No file has the service of {count:,} of these tasks, so their CPU and memory are not counted.",
        "Save `orch service ls --output json` for every namespace, and give it in another --nodes.",
        file,
    )


def _elsewhere(counted: tuple[str, int]) -> Finding:
    file, count = counted
    return RUNNING_ON_UNKNOWN_NODE(
        f"No file has the node of {count:,} of these tasks or pods, so they are not counted.",
        "List every node. In a nodes file, give each the `id` that its tasks name.",
        file,
    )
