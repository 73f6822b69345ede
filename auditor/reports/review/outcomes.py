"""What a verdict means under the options that its record was made with."""

from typing import Literal

from auditor.judge.policy import worst
from auditor.model.observation import Check
from auditor.model.record import Policy, Record
from auditor.model.result import Status
from auditor.reports.view import Tone

# `excused` is a limit that is not known to hold, which `--expect` or `--allow-unverified` lets by.
Outcome = Literal["failed", "unchecked", "excused", "held", "no-limit"]

LOST = ("missing", "different")
_NO_DECLARED_CAP = ("soft", "undeclared", "unlimited")


def is_limit(check: Check) -> bool:
    """Whether a cap was declared, so that there is something to hold."""
    return check.verdict not in _NO_DECLARED_CAP and check.values.get("declared") is not None


def is_inconclusive(check: Check) -> bool:
    return check.probe is not None and check.probe.result == "inconclusive"


def outcome_of(check: Check, path: str, policy: Policy) -> Outcome:
    verdict = check.verdict
    if verdict in _NO_DECLARED_CAP:
        return "failed" if verdict == "unlimited" and check.resource in policy.require else "no-limit"
    if verdict == "unchecked" or (verdict == "configured" and not policy.allow_unverified):
        return "unchecked"
    accepted = (policy.expect[path],) if path in policy.expect else ("enforced", "configured")
    if verdict not in accepted:
        return "failed"
    if is_inconclusive(check):
        return "unchecked"
    return "held" if verdict == "enforced" else "excused"


def tone_of(check: Check, outcome: Outcome) -> Tone:
    """A lost limit looks lost, even where that was expected."""
    if outcome == "failed" or check.verdict in (*LOST, "not-running"):
        return "bad"
    if outcome == "held":
        return "good"
    return "dim" if outcome == "no-limit" and check.verdict != "undeclared" and not check.lost_at else "warn"


def outcomes_in(record: Record) -> set[Outcome]:
    return {
        outcome_of(check, replica.path, record.policy)
        for replica in record.replicas
        for check in replica.checks
    }


def status_of_record(record: Record) -> Status:
    """The record's own status, unless it claims a pass that its contents do not bear out."""
    if record.exit_status is not Status.HOLDS:
        return record.exit_status
    outcomes = outcomes_in(record)
    cleanup = record.cleanup
    unfinished = record.status != "complete" or bool(record.errors)
    unverified = not cleanup.verified and (record.kind == "run" or bool(cleanup.objects))
    doubts = {
        Status.LEFT_BEHIND: any(owned.absent is False for owned in cleanup.objects),
        Status.FINDING: "failed" in outcomes,
        Status.COULD_NOT_CHECK: unfinished or unverified or "unchecked" in outcomes or not outcomes,
    }
    return worst(status for status, applies in doubts.items() if applies)
