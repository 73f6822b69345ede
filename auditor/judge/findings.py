"""A record's findings. They carry every rule of the exit status, which is `status_of` them."""

from collections import Counter
from collections.abc import Iterator, Sequence

from msgspec import structs

from auditor.judge.catalogue.limits import (
    EXPECTATION_UNMET,
    KERNEL_UNREAD,
    LIMIT_REQUIRED,
    LIMIT_UNTRIED,
    NOTHING_CHECKED,
    PROBE_INCONCLUSIVE,
    REPLICA_NOT_RUNNING,
    REPLICA_UNCHECKED,
)
from auditor.judge.host import cannot_enforce, host_fix
from auditor.judge.losses import Loss, loss_findings, loss_of
from auditor.judge.policy import status_of
from auditor.judge.verdicts import SOFT_RESOURCES
from auditor.judge.warnings import cautions, self_changeable
from auditor.judge.wording import NAMES, limits_text, setting
from auditor.model.host import Host
from auditor.model.observation import Check
from auditor.model.record import Policy, Record, Replica
from auditor.model.resources import CORE_RESOURCES
from auditor.model.result import SEVERITIES, Finding, Status
from auditor.naming import host_name, listed, name_of

_CONTROL_PATH = "direct"
_WHY_UNCHECKED = {
    "unsettled": (
        "it was restarting or still starting",
        "Check again when it is up; `docker logs` says why not.",
    ),
    "vanished": ("its container vanished before it was read", "Check again."),
}
_UNTRIED = (
    "this host could not try it",
    "Run it on an engine that answers and is large enough, with --host.",
)

# A finding whose message still lacks its subject, and the checks that it is about.
_Remark = tuple[Finding, Sequence[Check]]


def findings_of(record: Record) -> tuple[Finding, ...]:
    remarks = list(_remarks(record))
    findings = [*_nothing_checked(record), *_unread(record), *_unproved(record)]
    could_not_check = status_of([*findings, *(remark[0] for _, remark in remarks)]) == Status.COULD_NOT_CHECK
    if record.policy.expect:
        remarks = [(replica, _as_expected(replica, remark, record.policy)) for replica, remark in remarks]
        remarks += _unexpected(record, could_not_check)
    findings += _folded(record, remarks)
    return tuple(sorted(findings, key=lambda finding: SEVERITIES.index(finding.severity)))


def _limits(replica: Replica) -> list[Check]:
    """The checks of declared limits."""
    declared = (check for check in replica.checks if check.values["declared"] is not None)
    return [c for c in declared if c.resource not in SOFT_RESOURCES and c.verdict != "unlimited"]


def _lost(replica: Replica) -> list[Check]:
    return [check for check in replica.checks if check.verdict in ("missing", "different")]


def _remarks(record: Record) -> Iterator[tuple[Replica, _Remark]]:
    lost_by_control: dict[str, set[Loss]] = {}
    for replica in record.replicas:
        if replica.path == _CONTROL_PATH:
            lost_by_control.setdefault(name_of(replica), set()).update(map(loss_of, _lost(replica)))
    for replica in record.replicas:
        host, verdicts = record.engines[replica.engine], {check.verdict for check in replica.checks}
        if "not-running" in verdicts:
            yield replica, (_not_running(replica, host), replica.checks)
        elif verdicts != {"unchecked"} and (
            untried := [c for c in replica.checks if c.verdict == "unchecked"]
        ):
            message = f"{limits_text(untried)} could not be tried on this host, which has {host.cpus} CPUs."
            yield replica, (LIMIT_UNTRIED(message, _UNTRIED[1]), untried)
        elif "unchecked" in verdicts:
            why, fix = _WHY_UNCHECKED.get(replica.observation.state, _UNTRIED)
            message = f"nothing was checked: {_clause(replica.observation.reason or why)}."
            yield replica, (REPLICA_UNCHECKED(message, fix), replica.checks)
        for remark in loss_findings(
            replica, _lost(replica), host, lost_by_control.get(name_of(replica), set())
        ):
            yield replica, remark
        for check in replica.checks:
            for finding in cautions(replica, check, host):
                yield replica, (finding, (check,))
        for finding in self_changeable(replica):
            yield replica, (finding, ())
        if record.policy.require:
            for remark in _required(replica, record.policy):
                yield replica, remark


def _clause(text: str) -> str:
    return text.strip().rstrip(".")


def _not_running(replica: Replica, host: Host) -> Finding:
    reason = replica.observation.reason or replica.placement.reason
    message = f"not running, so no limit is in effect{f': {_clause(reason)}' if reason else ''}"
    beyond_host = [check for check in _limits(replica) if cannot_enforce(host, check.resource)]
    if beyond_host and replica.placement.node is not None:
        message += f"; the host {host_name(host)} cannot enforce {limits_text(beyond_host[:1])}"
        fix = host_fix(host, beyond_host[0].resource)
    else:
        fix = "Remove that cause, or change what the workload asks for, and deploy it again."
    return REPLICA_NOT_RUNNING(f"{message}.", fix)


def _required(replica: Replica, policy: Policy) -> Iterator[_Remark]:
    checks = {check.resource: check for check in replica.checks}
    if replica.observation.state not in ("running", "paused"):
        return
    absent = [r for r in policy.require if r not in checks or checks[r].verdict == "unlimited"]
    if absent:
        message = f"it has no {listed(NAMES[r] for r in absent)} limit of its own, which --require asks for."
        fix = f"Set {listed(setting(resource, replica.dialect) for resource in absent)}."
        yield LIMIT_REQUIRED(message, fix, resource=",".join(absent)), ()


def _as_expected(replica: Replica, remark: _Remark, policy: Policy) -> _Remark:
    finding, checks = remark
    expected = policy.expect.get(replica.path)
    if finding.severity == "error" and checks and all(check.verdict == expected for check in checks):
        return structs.replace(finding, severity="info", message=f"as expected, {finding.message}"), checks
    return remark


def _unexpected(record: Record, could_not_check: bool) -> Iterator[tuple[Replica, _Remark]]:
    """The limits that are in order and were expected not to be. A lost one already has its finding."""
    in_order = ("enforced", "configured") if record.policy.allow_unverified else ("enforced",)
    for replica in record.replicas:
        expected = record.policy.expect.get(replica.path)
        for verdict in in_order:
            checks = [check for check in _limits(replica) if check.verdict == verdict]
            if checks and expected not in (None, verdict):
                finding = EXPECTATION_UNMET(
                    f"--expect says {expected}, but the verdict on {limits_text(checks)} is {verdict}.",
                    f"If that is now right, pass --expect {replica.path}={verdict}.",
                    severity="unchecked" if could_not_check else "error",
                )
                yield replica, (finding, checks)


def _folded(record: Record, remarks: Sequence[tuple[Replica, _Remark]]) -> Iterator[Finding]:
    """One finding for all the replicas of a workload that have the same thing to say."""
    totals = Counter((name_of(replica), replica.path) for replica in record.replicas)
    groups: dict[tuple[str, str, int, Finding], tuple[list[Replica], Sequence[Check]]] = {}
    for replica, (finding, checks) in remarks:
        groups.setdefault((name_of(replica), replica.path, replica.engine, finding), ([], checks))[0].append(
            replica
        )
    models = {deployer.path for deployer in record.deployers if deployer.model}
    for (name, path, engine, finding), (replicas, checks) in groups.items():
        subject = name
        if len(replicas) < totals[name, path]:
            numbers = listed(str(replica.replica) for replica in replicas)
            subject += f" replica{'s' if len(replicas) > 1 else ''} {numbers}"
        if record.kind == "run":
            subject += f" through {path}{' (a model)' if path in models else ''}"
        if len(record.engines) > 1:
            subject += f" on {host_name(record.engines[engine])}"
        origin = replicas[0].origin
        yield structs.replace(
            finding,
            message=f"{subject}: {finding.message}",
            file=origin.file if origin else None,
            line=origin.line if origin else None,
            workload=replicas[0].workload,
            path=path,
            resource=finding.resource or ",".join(check.resource for check in checks),
        )


def _nothing_checked(record: Record) -> Iterator[Finding]:
    # Where files were named, a stranger's limit must not stand in for theirs.
    asked = [each for each in record.replicas if each.observation.declared is not None or not record.inputs]
    nothing = "Nothing" if len(asked) == len(record.replicas) else "Nothing in the files"
    checked_paths = {replica.path for replica in asked if _limits(replica)}
    if not asked:
        message = f"{nothing} was checked: there are no replicas."
        fix = "Check the files, the replica counts and any filter."
        yield NOTHING_CHECKED(message, fix)
    elif not checked_paths:
        dialect = asked[0].dialect
        fix = f"Set a limit, with {setting('cpu', dialect)} or {setting('memory', dialect)}."
        useless = any(check.values["declared"] and check.verdict == "unlimited" for check in asked[0].checks)
        why = "no limit that caps anything is declared" if useless else "no limit is declared"
        yield NOTHING_CHECKED(f"{nothing} was checked: {why}.", fix)
    else:
        for path in sorted(record.policy.expect.keys() - checked_paths):
            message = f"--expect names {path}, but no limit was checked on that path."
            yield NOTHING_CHECKED(message, f"Add --path {path}.", path=path)


def _unread(record: Record) -> Iterator[Finding]:
    """One finding for each engine and reason, however many containers it has."""
    groups: dict[tuple[int, str], list[tuple[Replica, Check]]] = {}
    for replica in record.replicas:
        for check in replica.checks:
            relied_on = check.verdict == "undeclared" and check.resource in record.policy.require
            if check.verdict == "configured" or (relied_on and "kernel" not in check.values):
                seen = replica.observation
                reason = seen.unverifiable.get(check.resource) or seen.kernel_unread or "it was not read"
                groups.setdefault((replica.engine, reason), []).append((replica, check))
    elsewhere = (
        "scan on that host itself or with --agent" if record.kind == "scan" else "run on that host itself"
    )
    allow = "" if record.policy.allow_unverified else " To take the engine's word, pass --allow-unverified."
    for (engine, reason), unread in groups.items():
        yield KERNEL_UNREAD(
            f"{listed(name_of(replica) for replica, _ in unread)}: the engine on"
            f" {host_name(record.engines[engine])} has the"
            f" {listed(NAMES[check.resource] for _, check in unread)} limit, but the kernel's value is"
            f" unknown: {_clause(reason)}.",
            f"To read the kernel, {elsewhere}.{allow}"
            if unread[0][1].resource not in unread[0][0].observation.unverifiable
            else f"Check that limit from inside the container.{allow}",
            severity="info" if record.policy.allow_unverified else "unchecked",
        )


def _unproved(record: Record) -> Iterator[Finding]:
    if not record.policy.prove:
        return
    # One replica stands for its workload on each path.
    standing: dict[tuple[str, str, str], tuple[Replica, Check]] = {}
    for replica in record.replicas:
        for check in _limits(replica):
            key = (name_of(replica), replica.path, check.resource)
            to_prove = check.resource in CORE_RESOURCES and check.verdict not in ("not-running", "unchecked")
            if to_prove and (check.probe or key not in standing):
                standing[key] = (replica, check)
    for replica, check in standing.values():
        if check.probe is None or check.probe.result == "inconclusive":
            finding = PROBE_INCONCLUSIVE(
                f"{name_of(replica)} through {replica.path}: {limits_text([check])} was not proved under"
                f" load: {_clause(check.probe.reason) if check.probe else 'no probe ran'}.",
                "Run it again on a quieter or larger host, or without --prove.",
            )
            yield structs.replace(
                finding, workload=replica.workload, path=replica.path, resource=check.resource
            )
