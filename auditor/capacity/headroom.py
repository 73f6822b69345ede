"""Warnings about a plan that fits today: limits that memory cannot honour, and no room to scale up."""

from collections.abc import Iterator, Sequence

from msgspec import structs

from auditor.capacity import explain
from auditor.capacity.node_bookings import Ledger
from auditor.capacity.placement import MAX_REPLICAS
from auditor.capacity.strategies import Planner, scheduler_for
from auditor.judge.catalogue.placement import MEMORY_OVERCOMMITTED
from auditor.model.placement import Node, NodeUse, Strategy
from auditor.model.result import Finding
from auditor.model.workload import Workload
from auditor.naming import listed
from auditor.units.display import rough_bytes_text


def overcommit_warnings(nodes: Sequence[NodeUse]) -> Iterator[Finding]:
    """Only memory, since a node that is short of CPU slows its replicas and kills none."""
    cases = [
        f"{node.name} ({rough_bytes_text(memory.limits)} of {rough_bytes_text(memory.capacity)})"
        for node in sorted(nodes, key=lambda node: -(node.memory_bytes.overcommit or 0))
        if node.planned and (memory := node.memory_bytes).limits > memory.capacity
    ]
    if cases:
        yield MEMORY_OVERCOMMITTED(
            f"Memory limits add up to more than the node has on {listed(cases)}, "
            "so a replica can be killed below its own limit.",
            "Lower the memory limits, or raise the requests to match them so that fewer share a node.",
            resource="memory",
        )


def growth_warnings(
    workloads: Sequence[Workload], nodes: Sequence[Node], strategy: Strategy
) -> Iterator[Finding]:
    """Every workload is placed first. Then the autoscaled ones grow to their maximum, in order."""
    if not any(workload.max_replicas for workload in workloads):
        return
    ledger = Ledger(nodes)
    scheduler = scheduler_for(strategy, ledger)
    whole = [workload for workload in workloads if not scheduler.place(workload).unplaced]
    planner = Planner(ledger)
    allowance = MAX_REPLICAS
    for workload in whole:
        if (extra := (workload.max_replicas or 0) - workload.replicas) > 0:
            outcome = planner.place(structs.replace(workload, replicas=min(extra, allowance)))
            allowance -= len(outcome.placed)
            if len(outcome.placed) < extra:
                reason = explain.reason_text(ledger.refusals(outcome.refused)) if outcome.unplaced else None
                yield explain.growth_finding(workload, workload.replicas + len(outcome.placed), reason)
