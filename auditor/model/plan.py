"""The result of `auditor plan`."""

from msgspec import Struct

from auditor.model.placement import NodeUse, Shortfall, Strategy
from auditor.model.result import Result
from auditor.model.workload import Input, Port


class PlannedReplica(Struct, frozen=True):
    workload: str
    replica: int
    node: str | None
    ports: tuple[Port, ...]
    # Why it has no node, or else the rules that round-robin broke to give it one.
    reason: str | None


class Plan(Result, frozen=True, kw_only=True):
    strategy: Strategy
    inputs: tuple[Input, ...]
    replicas: tuple[PlannedReplica, ...]
    unplaced: tuple[Shortfall, ...]
    nodes: tuple[NodeUse, ...]
    # What a plan cannot know.
    notes: tuple[str, ...]
