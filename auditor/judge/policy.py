"""The only place that says what passes: each check's outcome under a policy, and the exit status."""

from collections.abc import Iterable, Iterator
from typing import Literal, NamedTuple

from msgspec.structs import replace

from auditor.model.observation import Check
from auditor.model.record import Policy, Record, Replica
from auditor.model.resources import CORE_RESOURCES, SOFT_RESOURCES
from auditor.model.result import Finding, Severity, Status
from auditor.naming import name_of

# `excused` is a limit that is not known to hold, which `--expect` or `--allow-unverified` lets by.
Outcome = Literal["failed", "unchecked", "excused", "held", "no-limit"]
# Why a check does not simply hold. Each becomes a finding.
Ground = Literal["lost", "untried", "required", "unread", "unexpected", "unproved"]

LOST = ("missing", "different")

_PRECEDENCE = (Status.LEFT_BEHIND, Status.BAD_INPUT, Status.FINDING, Status.COULD_NOT_CHECK)
_STATUS_OF = {"error": Status.FINDING, "unchecked": Status.COULD_NOT_CHECK}
# Worst first.
_SEVERITY_OF: dict[Outcome, Severity] = {"failed": "error", "unchecked": "unchecked", "excused": "info"}


class Ruling(NamedTuple):
    check: Check
    grounds: dict[Ground, Outcome]

    @property
    def outcome(self) -> Outcome:
        if self.grounds:
            return _worst_outcome(self.grounds.values())
        return "held" if self.check.verdict == "enforced" else "no-limit"


Evaluation = list[tuple[Replica, list[Ruling]]]


def _worst_outcome(outcomes: Iterable[Outcome]) -> Outcome:
    return min(outcomes, key=list(_SEVERITY_OF).index, default="failed")


def severity_on(ground: Ground, rulings: Iterable[Ruling]) -> Severity:
    """That of the finding which tells of this ground."""
    return _SEVERITY_OF[_worst_outcome(ruling.grounds[ground] for ruling in rulings)]


def worst(statuses: Iterable[Status]) -> Status:
    present = set(statuses)
    return next((status for status in _PRECEDENCE if status in present), Status.HOLDS)


def status_of(findings: Iterable[Finding], *, fail_on_warning: bool = False) -> Status:
    policy = Policy(fail_on_warning=fail_on_warning)
    return worst(_STATUS_OF.get(_severity_under(each, policy), Status.HOLDS) for each in findings)


def _severity_under(finding: Finding, policy: Policy) -> Severity:
    return "error" if policy.fail_on_warning and finding.severity == "warning" else finding.severity


def failures(record: Record) -> list[Finding]:
    """The findings that keep a record from passing. A warning is an error where it was made to fail."""
    found = (replace(each, severity=_severity_under(each, record.policy)) for each in record.findings)
    return [each for each in found if each.severity in _STATUS_OF]


def status_of_record(record: Record) -> Status:
    """The record's own status, unless it claims a pass that its contents do not bear out."""
    if record.exit_status is not Status.HOLDS:
        return record.exit_status
    outcomes = outcomes_in(record)
    unfinished = record.status != "complete" or bool(record.errors) or not record.cleanup.verified
    doubts = {
        Status.LEFT_BEHIND: any(owned.absent is False for owned in record.cleanup.objects),
        Status.FINDING: "failed" in outcomes,
        Status.COULD_NOT_CHECK: unfinished or "unchecked" in outcomes or not outcomes,
    }
    return worst([status_of(failures(record)), *(status for status, applies in doubts.items() if applies)])


def is_limit(check: Check) -> bool:
    """Whether a cap was declared, so that there is something to hold."""
    declared = check.values.get("declared") is not None
    return declared and check.resource not in SOFT_RESOURCES and check.verdict != "unlimited"


def is_inconclusive(check: Check) -> bool:
    return check.probe is not None and check.probe.result == "inconclusive"


def asked_about(record: Record) -> list[Replica]:
    """Where files were named, a stranger's limit must not stand in for theirs."""
    return [each for each in record.replicas if each.observation.declared is not None or not record.inputs]


def checked_paths(record: Record) -> set[str]:
    return {replica.path for replica in asked_about(record) if any(map(is_limit, replica.checks))}


def outcomes_in(record: Record) -> set[Outcome]:
    return {ruling.outcome for _, rulings in evaluate(record) for ruling in rulings}


def evaluate(record: Record) -> Evaluation:
    policy = record.policy
    evaluation = [
        (
            replica,
            [Ruling(check, _grounds(check, replica.path, policy)) for check in _checks(replica, policy)],
        )
        for replica in record.replicas
    ]
    if policy.prove:
        for ruling in _never_probed(evaluation):
            ruling.grounds["unproved"] = "unchecked"
    if policy.expect and _is_in_doubt(record, evaluation):
        for _, rulings in evaluation:
            for ruling in rulings:
                if "unexpected" in ruling.grounds:
                    ruling.grounds["unexpected"] = "unchecked"
    return evaluation


def _checks(replica: Replica, policy: Policy) -> Iterator[Check]:
    """A resource that nothing set may have no check, and can still be required."""
    yield from replica.checks
    if policy.require and replica.observation.state in ("running", "paused"):
        checked = {check.resource for check in replica.checks}
        for resource in policy.require:
            if resource not in checked:
                yield Check(resource=resource, verdict="unlimited", values={"declared": None})


def _grounds(check: Check, path: str, policy: Policy) -> dict[Ground, Outcome]:
    verdict, expected, required = check.verdict, policy.expect.get(path), check.resource in policy.require
    grounds: dict[Ground, Outcome] = {}
    if verdict in (*LOST, "not-running"):
        grounds["lost"] = "excused" if verdict == expected else "failed"
    elif verdict == "unchecked":
        grounds["untried"] = "unchecked"
    elif verdict == "unlimited" and required:
        grounds["required"] = "failed"
    elif verdict == "configured" or (verdict == "undeclared" and required and "kernel" not in check.values):
        grounds["unread"] = "excused" if policy.allow_unverified else "unchecked"
    in_order = verdict == "enforced" or (verdict == "configured" and policy.allow_unverified)
    if in_order and expected not in (None, verdict):
        grounds["unexpected"] = "failed"
    if is_inconclusive(check) and _can_be_proved(check):
        grounds["unproved"] = "unchecked"
    return grounds


def _can_be_proved(check: Check) -> bool:
    ran = check.verdict not in ("not-running", "unchecked")
    return ran and check.resource in CORE_RESOURCES and is_limit(check)


def _never_probed(evaluation: Evaluation) -> list[Ruling]:
    """One replica stands for its workload on each path."""
    standing: dict[tuple[str, str, str], Ruling] = {}
    for replica, rulings in evaluation:
        for ruling in rulings:
            key = name_of(replica), replica.path, ruling.check.resource
            if _can_be_proved(ruling.check) and (ruling.check.probe or key not in standing):
                standing[key] = ruling
    return [ruling for ruling in standing.values() if ruling.check.probe is None]


def _is_in_doubt(record: Record, evaluation: Evaluation) -> bool:
    """Whether the status would be 3 without --expect, which must not turn that into a finding."""
    grounds = {each for _, rulings in evaluation for ruling in rulings for each in ruling.grounds.items()}
    if any(ground in ("lost", "required") for ground, _ in grounds):
        return False
    unchecked = any(outcome == "unchecked" for _, outcome in grounds)
    return unchecked or bool(record.policy.expect.keys() - checked_paths(record))
