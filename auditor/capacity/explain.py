"""A placement's reasons and findings in words, folded so that they do not grow with the plan."""

from collections.abc import Iterator, Sequence

from auditor.capacity.node_bookings import TOO_FEW_CPUS
from auditor.capacity.strategies import Outcome
from auditor.judge.catalogue import Rule
from auditor.judge.catalogue.placement import (
    ALREADY_RUNNING,
    AUTOSCALER_MAX_UNPLACED,
    NO_NODE_QUALIFIES,
    REPLICA_UNPLACED,
    ROUND_ROBIN_IGNORES_LABELS,
    ROUND_ROBIN_OVERBOOKS,
    ROUND_ROBIN_PORT_CLASH,
    RULE_NOT_MODELLED,
)
from auditor.model.placement import Assignment, Refusal
from auditor.model.result import Finding, Severity
from auditor.model.workload import Workload
from auditor.naming import listed

_MOST_NAMED = 8

_REQUESTS = {
    "orch": "`resources`",
    "compose": "`deploy.resources.reservations`",
    "kubernetes": "`resources.requests`",
    "nomad": "`resources.memory`",
}
_RULES = {
    "orch": "`placement.labels`",
    "compose": "`deploy.placement`",
    "kubernetes": "`nodeSelector`, `affinity` and `tolerations`",
    "nomad": "`constraint`",
}
_ANY_PORT = {
    "orch": "set `public: 0` for a dynamic port",
    "compose": "leave out the published port",
    "kubernetes": "replace `hostPort` with a Service",
}


def reason_text(refusals: Sequence[Refusal]) -> str:
    groups = (
        f"{listed(refusal.nodes, _MOST_NAMED, ', ', total=refusal.count)}: {refusal.reason}"
        for refusal in refusals
    )
    return listed(groups, _MOST_NAMED, "; ") or "no nodes"


def unplaced_finding(outcome: Outcome, reason: str) -> Finding:
    workload = outcome.workload
    wanted = len(outcome.placed) + outcome.unplaced
    remedies = ["add a node"]
    if "not enough" in reason:
        remedies.append(f"lower {_REQUESTS[workload.dialect]}")
    if TOO_FEW_CPUS in reason:
        remedies = ["add a larger node", *remedies[1:], "lower the CPU limit"]
    if " port " in reason:
        remedies.append(_ANY_PORT[workload.dialect])
    if not outcome.placed and any(word in reason for word in ("does not match", "taint", "named node")):
        remedies.append(f"check {_RULES[workload.dialect]} against the nodes")
    return _about(
        workload,
        REPLICA_UNPLACED,
        f"{workload.name} has no node for {outcome.unplaced:,} of {wanted:,} "
        f"{'replica' if wanted == 1 else 'replicas'} ({reason}).",
        ", or ".join(remedies).replace("a", "A", 1) + ".",
    )


def growth_finding(workload: Workload, fitting: int, reason: str | None) -> Finding:
    """With no `reason`, the plan's own size limit stopped the count."""
    return _about(
        workload,
        AUTOSCALER_MAX_UNPLACED,
        f"{workload.name} has a node for {fitting:,} of the {workload.max_replicas:,} replicas "
        f"that its autoscaler may ask for ({reason or 'a plan tries no more'}).",
        f"Lower the autoscaler's maximum to {fitting:,}, or add a node.",
    )


def fault_findings(outcome: Outcome, severity: Severity) -> Iterator[Finding]:
    """What round-robin broke: as errors where it was asked for, and as warnings beside the planner."""
    workload = outcome.workload
    subject = "Round-robin puts" if severity == "error" else "An ordinary deploy (round-robin) would put"
    for kind, by_reason in outcome.faults.items():
        cases = [f"{_where(assignments)} ({reason})" for reason, assignments in by_reason.items()]
        message = f"{subject} {listed(cases, _MOST_NAMED, '; ')}."
        if kind == "rule":
            fix = "That path ignores labels: keep only matching nodes ready while you deploy or scale."
            yield _about(workload, ROUND_ROBIN_IGNORES_LABELS, message, fix, severity)
        elif kind == "capacity":
            fix = (
                f"That path ignores capacity: lower {_REQUESTS[workload.dialect]}, or make room on the node."
            )
            if any(TOO_FEW_CPUS in reason for reason in by_reason):
                fix = "That path ignores capacity: lower the CPU limit, or use larger nodes."
            yield _about(workload, ROUND_ROBIN_OVERBOOKS, message, fix, severity)
        else:
            fix = f"Give each replica a node where the port is free, or {_ANY_PORT[workload.dialect]}."
            yield _about(workload, ROUND_ROBIN_PORT_CLASH, message, fix, severity)


def caveats(outcome: Outcome, already_running: int, *, others_known: bool) -> Iterator[Finding]:
    workload = outcome.workload
    left_out = workload.placement.not_modelled
    if not others_known:
        left_out += tuple(f"resources.requests.{name}" for name, _ in workload.placement.other_requests)
    if left_out:
        yield _about(
            workload,
            RULE_NOT_MODELLED,
            f"The plan for {workload.name} leaves out {', '.join(left_out)}, "
            "so the real scheduler may choose another node, or none.",
            "Check these rules against the nodes yourself.",
        )
    if workload.placement.every_node and not outcome.placed and not outcome.unplaced:
        yield _about(
            workload,
            NO_NODE_QUALIFIES,
            f"{workload.name} runs on every node that qualifies, and none does.",
            f"Check that a node is ready, and check {_RULES[workload.dialect]} against the nodes.",
        )
    if already_running:
        yield _about(
            workload,
            ALREADY_RUNNING,
            f"The plan adds replicas of {workload.name} to the {already_running:,} now running.",
            "To plan a replacement, leave its tasks or pods out of `--nodes`.",
        )


def _where(assignments: Sequence[Assignment]) -> str:
    replicas = listed((str(assignment.replica) for assignment in assignments), _MOST_NAMED, ", ")
    nodes = listed((str(assignment.placement.node) for assignment in assignments), _MOST_NAMED, ", ")
    return f"replica{'s' * (len(assignments) > 1)} {replicas} of {assignments[0].workload} on {nodes}"


def _about(
    workload: Workload, rule: Rule, message: str, fix: str, severity: Severity | None = None
) -> Finding:
    return rule(message, fix, workload.origin.file, workload.origin.line, workload.name, severity=severity)
