"""The `diff` job: compare the limits in effect in two records."""

from collections import Counter
from collections.abc import Iterator

from msgspec.structs import replace

from auditor.jobs.diff.baseline import on_equal_terms
from auditor.jobs.diff.findings import change_findings, record_findings
from auditor.jobs.diff.limits import Outcome, check_of, outcome_of, outcome_of_new, side_of
from auditor.jobs.diff.news import new_failures, uncompared_failures, unexplained, without_limits
from auditor.jobs.diff.pairing import Pair, pairs_of, workload_of
from auditor.judge.acceptance import seen_subjects
from auditor.judge.policy import AcceptedFailures, in_force, judged, judged_record
from auditor.model.drift import Change, Compared, Drift
from auditor.model.observation import Check, Verdict
from auditor.model.record import Policy, Record, Replica
from auditor.model.resources import SOFT_RESOURCES, Resource
from auditor.model.result import SEVERITIES, Finding, UsageError
from auditor.record import read_record

# A replica of either record, one resource, and its check in each.
_Compared = tuple[Outcome, Replica, Resource, Check | None, Check | None]


def diff(old_path: str, new_path: str, policy: Policy) -> Drift:
    if old_path == new_path == "-":
        raise UsageError("Only one of the two records can come from standard input.")
    old, new = read_record(old_path), read_record(new_path)
    if also := in_force(policy.accept):
        new = judged_record(replace(new, policy=replace(new.policy, accept=(*new.policy.accept, *also))))
    old = on_equal_terms(old, new)
    pairs, reasons = pairs_of(old, new), AcceptedFailures(new)
    changes = []
    tally: Counter[Outcome] = Counter()
    for outcome, replica, resource, before, after in _compare(old, new, pairs):
        if outcome == "unverified" and not policy.allow_unverified:
            outcome = "unchecked"
        elif outcome == "unverified" and before is None:
            outcome = "added"
        # A limit that only one record speaks of was not compared.
        tally[outcome] += before is not None and after is not None
        if outcome not in ("unchanged", "unverified", "still-lost", "unset"):
            changes.append(
                Change(
                    kind=outcome,
                    workload=replica.workload,
                    container=replica.container,
                    path=replica.path,
                    replica=replica.replica,
                    node=replica.placement.node,
                    resource=resource,
                    old=side_of(before) if before else None,
                    new=side_of(after) if after else None,
                    accepted=reasons.of(replica, resource, "lost", "required")
                    if outcome in ("lost", "changed")
                    else None,
                )
            )
    compared = tally.total() - tally["unset"]
    fresh = new_failures(old, new)
    news = list(unexplained(fresh, changes))
    bare = [after for before, after in pairs if after and not before and _has_no_limits(after)]
    findings = [
        *change_findings(changes),
        *news,
        *without_limits(bare),
        *record_findings(old, new, new_path, compared),
    ]
    drift = Drift(
        findings=tuple(sorted(findings, key=lambda finding: SEVERITIES.index(finding.severity))),
        old=Compared(old_path, old.kind, old.run_id, old.started_at),
        new=Compared(new_path, new.kind, new.run_id, new.started_at),
        changes=tuple(changes),
        unchanged=tally["unchanged"] + tally["still-lost"] + tally["unverified"],
        still_lost=tally["still-lost"],
        unverified=tally["unverified"],
        new_errors=_errors(news),
        old_errors=_errors(uncompared_failures(new)) - _errors(fresh),
        new_without_limits=len(bare),
    )
    return judged(drift, policy, seen_subjects((*new.replicas, *old.replicas)))


def _errors(findings: list[Finding]) -> int:
    return sum(finding.severity == "error" for finding in findings)


def _has_no_limits(replica: Replica) -> bool:
    """An engine's default, such as Podman's for pids, is nobody's choice of a limit."""
    running = replica.observation.state in ("running", "paused")
    return running and all(
        check.values.get("declared") is None and (check.resource == "pids" or side_of(check).value is None)
        for check in _caps(replica)
    )


def _compare(old: Record, new: Record, pairs: list[Pair]) -> Iterator[_Compared]:
    always_limited = _always_limited(old)
    answering = [host for host in new.engines if host.error is None]
    seen_hosts = {mark for host in answering for mark in (host.identity, host.endpoint.url)} - {None}
    # These take the control only when they lose a limit, so its absence is no change.
    through_compose = {each.workload for each in new.replicas if each.path == "compose"}
    through_compose -= {each.workload for each in new.replicas if each.path == "direct"}
    for before, after in pairs:
        if before and after:
            yield from _of_pair(before, after)
        elif after:
            for check in _caps(after):
                had_it = always_limited.get((workload_of(after), check.resource), False)
                yield outcome_of_new(check, siblings_had_it=had_it), after, check.resource, None, check
        elif before and not (before.path == "direct" and before.workload in through_compose):
            host = old.engines[before.engine]
            # A run makes its own replicas, wherever it runs.
            looked = new.kind == "run" or not seen_hosts.isdisjoint((host.identity, host.endpoint.url))
            outcome: Outcome = "removed" if looked and new.status == "complete" else "unchecked"
            for check in _caps(before):
                if side_of(check).value is not None:
                    yield outcome, before, check.resource, check, None


def _of_pair(old: Replica, new: Replica) -> Iterator[_Compared]:
    for resource in dict.fromkeys(check.resource for check in (*_caps(new), *_caps(old))):
        before, after = _check(old, resource), _check(new, resource)
        outcome = outcome_of(before, after)
        # An engine's default is not checked against the kernel, and loses nothing by that.
        by_default = outcome == "unverified" and check_of(new, resource) is None
        if not by_default:
            yield outcome, new, resource, before, after


def _check(replica: Replica, resource: Resource) -> Check:
    """Swap and cpuset have a check only where they were set on purpose. Else the engine's value stands."""
    if check := check_of(replica, resource):
        return check
    seen = replica.observation
    if seen.state not in ("running", "paused") or not seen.hops:
        verdict: Verdict = "not-running" if seen.state == "not-running" else "unchecked"
        return Check(resource=resource, verdict=verdict, values={"declared": None})
    hop = next(reversed(seen.hops))
    amount = seen.hops[hop].amount(resource)
    if amount in (None, -1):
        return Check(resource=resource, verdict="unlimited", values={"declared": None, hop: None})
    return Check(resource=resource, verdict="undeclared", values={"declared": None, hop: amount})


def _caps(replica: Replica) -> list[Check]:
    return [check for check in replica.checks if check.resource not in SOFT_RESOURCES]


def _always_limited(record: Record) -> dict[object, bool]:
    limited: dict[object, bool] = {}
    for replica in record.replicas:
        for check in _caps(replica):
            key = workload_of(replica), check.resource
            limited[key] = limited.get(key, True) and side_of(check).value is not None
    return limited
