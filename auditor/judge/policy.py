"""The only place that says what passes: each check's outcome under a policy, and the exit status."""

from collections.abc import Iterable, Iterator, Sequence
from datetime import UTC, datetime
from typing import Literal, NamedTuple, TypeVar

from msgspec.structs import replace

from auditor.judge import acceptance
from auditor.judge.acceptance import Entries, Subject
from auditor.judge.catalogue import codes_in, rules
from auditor.judge.catalogue.limits import EXPECTATION_UNMET, LIMIT_REQUIRED
from auditor.judge.kernel import is_capped_by_pod
from auditor.judge.wording import has_setting
from auditor.model.observation import Check
from auditor.model.record import Acceptance, Policy, Record, Replica
from auditor.model.resources import CORE_RESOURCES, SOFT_RESOURCES, Resource
from auditor.model.result import Finding, Result, Severity, Status
from auditor.model.workload import Container, Workload
from auditor.naming import name_of, names_of_replica

R = TypeVar("R", bound=Result)

# `excused` is a limit that is not known to hold, which `--expect` or `--allow-unverified` lets by.
# `accepted` is one that fails, and whose finding the configuration accepts.
Outcome = Literal["failed", "unchecked", "accepted", "excused", "held", "no-limit"]
# Why a check does not simply hold. Each becomes a finding.
Ground = Literal["lost", "untried", "required", "unread", "unexpected", "unproved"]

LOST = ("missing", "different")

_PRECEDENCE = (Status.LEFT_BEHIND, Status.BAD_INPUT, Status.FINDING, Status.COULD_NOT_CHECK)
_STATUS_OF = {"error": Status.FINDING, "unchecked": Status.COULD_NOT_CHECK}
# Worst first.
_SEVERITY_OF: dict[Outcome, Severity] = {
    "failed": "error",
    "unchecked": "unchecked",
    "accepted": "info",
    "excused": "info",
}
_GROUND_OF: dict[str, Ground] = {LIMIT_REQUIRED.code: "required", EXPECTATION_UNMET.code: "unexpected"}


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


def judged(
    result: R, policy: Policy, subjects: Iterable[Subject] = (), command: str | None = None, day: str = ""
) -> R:
    """The result with its accepted findings marked, and its status.

    `command` is given by a job that saw all that it was asked about, and so can tell that an entry is unused.
    """
    findings = result.findings
    if policy.accept:
        findings = _accepted(findings, policy, list(subjects), command, day or _today())
    status = status_of(findings, fail_on_warning=policy.fail_on_warning)
    return replace(result, findings=findings, exit_status=status, config=policy.config)


def judged_record(record: Record, *, is_whole: bool = False) -> Record:
    """As on the day that it was made, so that a true record stays true."""
    command = "scan FILE" if record.kind == "scan" and record.inputs else record.kind
    subjects = acceptance.seen_subjects(record.replicas)
    return judged(record, record.policy, subjects, command if is_whole else None, record.started_at[:10])


def _today() -> str:
    return datetime.now(UTC).date().isoformat()


def in_force(entries: Iterable[Acceptance], day: str = "") -> list[Acceptance]:
    return [each for each in entries if each.until is None or (day or _today()) <= each.until.isoformat()]


def _accepted(
    findings: Iterable[Finding], policy: Policy, subjects: list[Subject], command: str | None, day: str
) -> tuple[Finding, ...]:
    live = dict.fromkeys(in_force(policy.accept, day))
    entries = Entries(list(live), subjects)
    marked, used = [], set()
    for finding in findings:
        covering = entries.covering(finding) if _can_be_accepted(finding) else []
        used.update(covering)
        reasons = "; ".join(dict.fromkeys(entry.reason for entry in covering))
        marked.append(accepted_for(reasons, finding) if covering and finding.severity != "info" else finding)
    remarks = [acceptance.expired(each, policy) for each in policy.accept if each not in live]
    for entry in live:
        remarks += acceptance.unused(entry, policy, command) if command and entry not in used else ()
    # A record may be judged a second time.
    return (*marked, *(each for each in remarks if each not in marked))


def _can_be_accepted(finding: Finding) -> bool:
    return finding.severity != "unchecked" and finding.code not in codes_in("cleanup", "configuration")


def accepted_for(reason: str, finding: Finding) -> Finding:
    return replace(finding, severity="info", accepted=reason, message=f"{finding.message} Accepted: {reason}")


def wrongly_accepted(record: Record) -> list[Finding]:
    """The findings that a record marks as accepted, and that its own policy does not accept."""
    entries = in_force(record.policy.accept, record.started_at[:10])
    matching = Entries(entries, acceptance.seen_subjects(record.replicas))
    return [each for each in record.findings if each.accepted and not matching.covering(each)]


def entries_about(replica: Replica, resource: Resource | None, policy: Policy) -> tuple[Acceptance, ...]:
    if not policy.accept:
        return ()
    names = names_of_replica(replica)
    return tuple(each for each in policy.accept if acceptance.is_about(each, names, resource))


def accepted_apart(replica: Replica, checks: Sequence[Check], policy: Policy) -> list[list[Check]]:
    """Checks that may share a finding, since no entry accepts one of them without the others."""
    groups: dict[tuple[Acceptance, ...], list[Check]] = {}
    for check in checks:
        groups.setdefault(entries_about(replica, check.resource, policy), []).append(check)
    return list(groups.values())


def required_but_unset(workload: Workload, container: Container, policy: Policy) -> list[Resource]:
    """For a declaration alone. Not every dialect has a field for pids."""
    return [
        resource
        for resource in policy.require
        if container.resources.amount(resource) is None
        and (resource != "pids" or has_setting("pids", workload.dialect))
        and resource not in container.settled_later
        and not (workload.whole and workload.whole.resources.amount(resource))
        and not workload.is_test
    ]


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
            [Ruling(check, _grounds(check, replica, policy)) for check in _checks(replica, policy)],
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
    if policy.accept:
        _accept_failures(record, evaluation)
    return evaluation


def _accept_failures(record: Record, evaluation: Evaluation) -> None:
    reasons = AcceptedFailures(record)
    for replica, rulings in evaluation:
        for ruling in rulings:
            for ground, outcome in ruling.grounds.items():
                if outcome == "failed" and reasons.of(replica, ruling.check.resource, ground):
                    ruling.grounds[ground] = "accepted"


class AcceptedFailures:
    """A failure is accepted where its finding is, since only the finding knows which code it has."""

    def __init__(self, record: Record) -> None:
        self._policy = record.policy
        self._findings = {
            (each.workload, each.path, container, resource, _ground_of(each.code)): each
            for each in record.findings
            if each.accepted
            for container in (None, *each.containers)
            for resource in (each.resource or "").split(",")
        }

    def of(self, replica: Replica, resource: Resource, *grounds: Ground) -> str | None:
        """The reason, if it is accepted on any of these grounds."""
        for ground in grounds:
            finding = self._findings.get(
                (replica.workload, replica.path, replica.container_id, resource, ground)
            )
            if finding and any(
                each.code == finding.code for each in entries_about(replica, resource, self._policy)
            ):
                return finding.accepted
        return None


def _ground_of(code: str) -> Ground | None:
    is_error = code in rules() and rules()[code].severity == "error"
    return _GROUND_OF.get(code, "lost") if is_error else None


def _checks(replica: Replica, policy: Policy) -> Iterator[Check]:
    """A resource that nothing set may have no check, and can still be required."""
    yield from replica.checks
    if (
        policy.require
        and replica.observation.state in ("running", "paused")
        and not replica.observation.is_whole_pod
    ):
        checked = {check.resource for check in replica.checks}
        for resource in policy.require:
            if resource not in checked:
                yield Check(resource=resource, verdict="unlimited", values={"declared": None})


def _grounds(check: Check, replica: Replica, policy: Policy) -> dict[Ground, Outcome]:
    path, seen = replica.path, replica.observation
    verdict, expected, required = check.verdict, policy.expect.get(path), check.resource in policy.require
    grounds: dict[Ground, Outcome] = {}
    if verdict in (*LOST, "not-running"):
        grounds["lost"] = "excused" if verdict == expected else "failed"
    elif verdict == "unchecked":
        grounds["untried"] = "unchecked"
    elif verdict == "unlimited" and required and replica.pod and check.resource == "pids" and not seen.kernel:
        # Only the kernel shows a pod's cap.
        grounds["unread"] = "unchecked"
    elif verdict == "unlimited" and required:
        if not is_capped_by_pod(seen, check.resource):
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
            provable = replica.observation.takes_load and _can_be_proved(ruling.check)
            if provable and (ruling.check.probe or key not in standing):
                standing[key] = ruling
    return [ruling for ruling in standing.values() if ruling.check.probe is None]


def _is_in_doubt(record: Record, evaluation: Evaluation) -> bool:
    """Whether the status would be 3 without --expect, which must not turn that into a finding."""
    grounds = {each for _, rulings in evaluation for ruling in rulings for each in ruling.grounds.items()}
    if any(ground in ("lost", "required") for ground, _ in grounds):
        return False
    unchecked = any(outcome == "unchecked" for _, outcome in grounds)
    return unchecked or bool(record.policy.expect.keys() - checked_paths(record))
