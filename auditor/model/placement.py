"""Nodes, and the decision to put a replica on one."""

from typing import Literal

from msgspec import Struct

from auditor.model.resources import Limits, Requests
from auditor.model.result import Finding
from auditor.model.workload import Input, Port

Strategy = Literal["planner", "round-robin"]


class Taint(Struct, frozen=True):
    key: str
    value: str = ""
    effect: str = "NoSchedule"

    def __str__(self) -> str:
        return f"{self.key}{'=' if self.value else ''}{self.value}:{self.effect}"


class Occupant(Struct, frozen=True):
    """A task or pod that is on a node before the plan starts."""

    # The name of its service or controller, where that is known.
    workload: str | None
    requests: Requests = Requests()
    limits: Limits = Limits()
    ports: tuple[Port, ...] = ()
    other_requests: tuple[tuple[str, int], ...] = ()


class Node(Struct, frozen=True, kw_only=True):
    name: str
    # Breaks the last tie, and gives round-robin its order.
    id: str
    # What may be booked, before anything that runs is taken off.
    nano_cpus: int
    memory_bytes: int
    # All its CPU, where that is known to be more than may be booked.
    installed_nano_cpus: int = 0
    # What may be booked besides CPU and memory. Only Kubernetes' nodes say.
    other_resources: dict[str, int] | None = None
    max_replicas: int | None = None
    # Anything but `ready` takes no replica, and is the orchestrator's own word for why.
    status: str = "ready"
    # Swarm's built-in attributes are here too, under the names that `Constraint` gives them.
    labels: dict[str, str] = {}
    taints: tuple[Taint, ...] = ()
    # Host ports that something other than an occupant holds.
    taken_ports: tuple[Port, ...] = ()
    occupants: tuple[Occupant, ...] = ()


class Cluster(Struct, frozen=True):
    """What a set of nodes files describes. No two nodes share a name."""

    nodes: tuple[Node, ...]
    findings: tuple[Finding, ...] = ()
    inputs: tuple[Input, ...] = ()
    is_swarm: bool = False


class Placement(Struct, frozen=True, kw_only=True):
    # `planner` or `round-robin`, which are models; `swarm`, a real decision; or `observed`, in a scan.
    strategy: str
    node: str | None
    # The node was taken to carry the labels asked for.
    assumed: bool = False
    # What the node already had booked.
    reserved: Requests = Requests()
    ports: tuple[Port, ...] = ()
    # Why there is no node.
    reason: str | None = None


class Assignment(Struct, frozen=True):
    workload: str
    # Counted from 1.
    replica: int
    placement: Placement
    # The rules that round-robin broke to put it there.
    faults: tuple[str, ...] = ()


class Refusal(Struct, frozen=True):
    """One reason, the first nodes that gave it, and how many did."""

    reason: str
    nodes: tuple[str, ...]
    count: int


class Shortfall(Struct, frozen=True):
    """Why some of a workload's replicas have no node. All of them met the same refusals."""

    workload: str
    replicas: int
    refusals: tuple[Refusal, ...]


class Booking(Struct, frozen=True):
    """One resource of one node, with what already ran and what the plan added."""

    capacity: int
    requests: int
    headroom: int
    limits: int
    # Limits as a multiple of capacity, which is unset on a node that has none.
    overcommit: float | None
    # Replicas with no limit, which `limits` cannot count.
    unlimited: int


class NodeUse(Struct, frozen=True):
    name: str
    status: str
    running: int
    planned: int
    nano_cpus: Booking
    memory_bytes: Booking


class Placed(Struct, frozen=True):
    assignments: tuple[Assignment, ...]
    findings: tuple[Finding, ...]
    shortfalls: tuple[Shortfall, ...]
    nodes: tuple[NodeUse, ...]
