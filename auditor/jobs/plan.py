"""The `plan` job: read workloads and nodes, and place the one on the other."""

from collections.abc import Iterator, Sequence

from msgspec.structs import replace

from auditor.capacity.headroom import growth_warnings, overcommit_warnings
from auditor.capacity.placement import place, round_robin_warnings
from auditor.judge.acceptance import declared_subjects
from auditor.judge.policy import judged
from auditor.model.placement import Assignment, Cluster, Strategy
from auditor.model.plan import Plan, PlannedReplica
from auditor.model.record import Policy
from auditor.model.resources import Requests
from auditor.model.result import UsageError
from auditor.model.workload import Workload
from auditor.naming import listed
from auditor.runtimes import read_node_item
from auditor.sources import ReadOptions, lint, load
from auditor.sources.nodes import load_nodes


def plan(
    files: Sequence[str],
    reading: ReadOptions,
    node_files: Sequence[str],
    strategy: Strategy,
    policy: Policy,
) -> Plan:
    if "-" in files and "-" in node_files:
        raise UsageError("Standard input can give the workloads or the nodes, but not both.")
    declared = load(files, replace(reading, needed="limits and ports"))
    workloads = declared.workloads
    cluster = load_nodes(node_files, workloads, read_node_item)
    if cluster.is_swarm:
        workloads = tuple(workload.as_stack() for workload in workloads)
    placed = place(workloads, cluster.nodes, strategy)
    warnings = round_robin_warnings(workloads, cluster.nodes) if strategy == "planner" else []
    warnings += (*overcommit_warnings(placed.nodes), *growth_warnings(workloads, cluster.nodes, strategy))
    findings = (*placed.findings, *warnings, *cluster.findings, *declared.findings)
    findings += tuple(lint.nothing_declared(workloads))
    result = Plan(
        findings=findings,
        strategy=strategy,
        inputs=declared.inputs + cluster.inputs,
        replicas=tuple(map(_row, placed.assignments)),
        unplaced=placed.shortfalls,
        nodes=placed.nodes,
        notes=tuple(_notes(workloads, cluster)),
    )
    return judged(result, policy, declared_subjects((*workloads, *declared.overlaid)), "plan")


def _row(assignment: Assignment) -> PlannedReplica:
    placement = assignment.placement
    reason = placement.reason or "; ".join(assignment.faults) or None
    return PlannedReplica(assignment.workload, assignment.replica, placement.node, placement.ports, reason)


def _notes(workloads: Sequence[Workload], cluster: Cluster) -> Iterator[str]:
    yield "A plan is a model of a scheduler. It does not show that a limit is enforced: `auditor run` does."
    yield "It knows nothing of ports that other processes hold, unless the nodes file marks them as taken."
    if not any(node.occupants for node in cluster.nodes):
        yield "Nothing is counted as already running. To count tasks or pods, give them in another --nodes."
    if any(workload.dialect != "orch" for workload in workloads):
        yield "Ties and dynamic ports follow orch's rules, so Swarm or Kubernetes may choose other nodes."
    if any(port.ingress and port.public for workload in workloads for port in workload.ports):
        yield "Replicas share an ingress port only in Swarm. Under `docker compose up` they clash."
    elif not cluster.is_swarm and any(each.dialect == "compose" and each.ports for each in workloads):
        yield "A Compose file has ingress ports only if it has a Swarm setting, such as `mode: ingress`."
    if unbooked := [workload.name for workload in workloads if workload.requests == Requests()]:
        yield f"With no CPU or memory request, these fit on any node however full: {listed(unbooked)}."
