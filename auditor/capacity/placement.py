"""Put replicas on nodes. This is a model of a scheduler: it asks no cluster."""

from collections import Counter
from collections.abc import Sequence

from msgspec import structs

from auditor.capacity import explain
from auditor.capacity.node_bookings import Ledger
from auditor.capacity.strategies import RoundRobin, scheduler_for
from auditor.model.host import Host
from auditor.model.placement import Assignment, Node, Placed, Placement, Shortfall, Strategy
from auditor.model.result import Finding, InputError, Problem
from auditor.model.workload import Workload
from auditor.units.display import NANO

# Kubernetes is built for at most 150,000 pods in a cluster.
MAX_REPLICAS = 200_000
MAX_PORTS = 1_000_000


def place(workloads: Sequence[Workload], nodes: Sequence[Node], strategy: Strategy) -> Placed:
    """Workloads take their turns in order, and each replica counts against those after it."""
    _check_size(workloads, len(nodes))
    ledger = Ledger(nodes)
    scheduler = scheduler_for(strategy, ledger)
    running = Counter(occupant.workload for node in nodes for occupant in node.occupants)
    others_known = all(node.other_resources is not None for node in nodes)
    assignments: list[Assignment] = []
    findings: list[Finding] = []
    shortfalls = []
    for workload in workloads:
        outcome = scheduler.place(workload)
        assignments += outcome.placed
        if outcome.unplaced:
            refusals = ledger.refusals(outcome.refused)
            reason = explain.reason_text(refusals)
            nowhere = Placement(strategy=strategy, node=None, reason=reason)
            first = len(outcome.placed) + 1
            assignments += (Assignment(workload.name, first + n, nowhere) for n in range(outcome.unplaced))
            shortfalls.append(Shortfall(workload.name, outcome.unplaced, refusals))
            findings.append(explain.unplaced_finding(outcome, reason))
        findings += explain.fault_findings(outcome, "error")
        findings += explain.caveats(outcome, running[workload.name], others_known=others_known)
    use = sorted((account.use() for account in ledger.accounts), key=lambda node: node.name)
    return Placed(tuple(assignments), tuple(findings), tuple(shortfalls), tuple(use))


def place_on_host(workloads: Sequence[Workload], host: Host, strategy: Strategy) -> Placed:
    """The engine is the one node, and is taken to have whatever labels are asked for."""
    name = host.name or "engine"
    node = Node(name=name, id=name, nano_cpus=host.cpus * NANO, memory_bytes=host.memory_bytes)
    unbound = [
        structs.replace(
            workload,
            placement=structs.replace(
                workload.placement, constraints=(), any_of=(), node_name=None, apart_by=()
            ),
        )
        for workload in workloads
    ]
    assumed = {asked.name for asked, given in zip(workloads, unbound, strict=True) if asked != given}
    # A run reports a CPU limit that this host cannot take as untried, and still tries the others.
    placed = place([structs.replace(workload, containers=()) for workload in unbound], [node], strategy)
    assignments = tuple(
        structs.replace(assignment, placement=structs.replace(assignment.placement, assumed=True))
        if assignment.workload in assumed
        else assignment
        for assignment in placed.assignments
    )
    return structs.replace(placed, assignments=assignments)


def round_robin_warnings(workloads: Sequence[Workload], nodes: Sequence[Node]) -> list[Finding]:
    """orch sends a create or a scale down its immediate path, where the planner's rules do not apply."""
    from_orch = [workload for workload in workloads if workload.dialect == "orch"]
    if not from_orch:
        return []
    scheduler = RoundRobin(Ledger(nodes))
    return [
        finding
        for workload in from_orch
        for finding in explain.fault_findings(scheduler.place(workload), "warning")
    ]


def _check_size(workloads: Sequence[Workload], nodes: int) -> None:
    replicas = ports = 0
    for workload in workloads:
        count = nodes if workload.placement.every_node else workload.replicas
        replicas += count
        ports += count * len(workload.ports)
        if replicas > MAX_REPLICAS or ports > MAX_PORTS:
            message = (
                f"{workload.name} takes the plan past its limit of {MAX_REPLICAS:,} replicas "
                f"or {MAX_PORTS:,} published ports."
            )
            raise InputError(Problem("limit", message, workload.origin.file, workload.origin.line))
