"""Nodes, and the decision to put a replica on one."""

from msgspec import Struct

from auditor.model.resources import Requests
from auditor.model.workload import Port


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
