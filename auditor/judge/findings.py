"""A record's findings: the words for what `policy` rules, and the warnings."""

import shlex
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence

from msgspec import structs

from auditor.judge.catalogue.limits import (
    EXPECTATION_UNMET,
    HOST_CANNOT_ENFORCE,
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
from auditor.judge.policy import (
    LOST,
    Evaluation,
    Ground,
    Ruling,
    accepted_apart,
    asked_about,
    checked_paths,
    entries_about,
    evaluate,
    is_limit,
    severity_on,
)
from auditor.judge.symptoms import symptoms
from auditor.judge.unlimited import required_text, why_no_limit
from auditor.judge.warnings import self_changeable, warnings_on
from auditor.judge.wording import NAMES, limits_text
from auditor.model.host import Host
from auditor.model.observation import Check
from auditor.model.record import Policy, Record, Replica
from auditor.model.result import SEVERITIES, Finding
from auditor.naming import container_ids, host_name, listed, name_of, only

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
    # Nothing is accepted yet.
    evaluation = evaluate(structs.replace(record, findings=()))
    findings = (
        *_nothing_checked(record),
        *_unread(record, evaluation),
        *_unproved(evaluation),
        *_folded(record, _remarks(record, evaluation)),
        *(
            _located(finding, [replica], [check])
            for replica in (*record.replicas, *record.ended)
            for finding, check in symptoms(replica)
        ),
    )
    return tuple(sorted(findings, key=lambda finding: SEVERITIES.index(finding.severity)))


def _on(ground: Ground, rulings: Iterable[Ruling]) -> list[Ruling]:
    return [ruling for ruling in rulings if ground in ruling.grounds]


def _lost(replica: Replica) -> list[Check]:
    return [check for check in replica.checks if check.verdict in LOST]


def _remarks(record: Record, evaluation: Evaluation) -> Iterator[tuple[Replica, _Remark]]:
    lost_by_control: dict[str, set[Loss]] = {}
    for replica in record.replicas:
        if replica.path == _CONTROL_PATH:
            lost_by_control.setdefault(name_of(replica), set()).update(map(loss_of, _lost(replica)))
    for replica, rulings in evaluation:
        host = record.engines[replica.engine]
        if not any(ruling.grounds for ruling in rulings):
            yield from ((replica, remark) for remark in _warnings(replica, host))
            continue
        losses = [
            loss
            for lost in accepted_apart(replica, _lost(replica), record.policy)
            for loss in loss_findings(replica, lost, host, lost_by_control.get(name_of(replica), set()))
        ]
        if any(check.verdict == "not-running" for check in replica.checks):
            losses.append((_not_running(replica, host), replica.checks))
        remarks = (
            *_untried(replica, _on("untried", rulings), host),
            *(_as_ruled(remark, _on("lost", rulings)) for remark in losses),
            *_warnings(replica, host),
            *_required(replica, _on("required", rulings), record.policy, host),
            *_unexpected(replica, _on("unexpected", rulings), record.policy),
        )
        yield from ((replica, remark) for remark in remarks)


def _warnings(replica: Replica, host: Host) -> Iterator[_Remark]:
    for check in replica.checks:
        for finding in warnings_on(replica, check, host):
            yield finding, (check,)
    for finding in self_changeable(replica):
        yield finding, ()


def _untried(replica: Replica, rulings: Sequence[Ruling], host: Host) -> Iterator[_Remark]:
    checks = [ruling.check for ruling in rulings]
    if 0 < len(checks) < len(replica.checks):
        message = f"{limits_text(checks)} could not be tried on this host, which has {host.cpus} CPUs."
        yield LIMIT_UNTRIED(message, _UNTRIED[1]), checks
    elif checks:
        why, fix = _WHY_UNCHECKED.get(replica.observation.state, _UNTRIED)
        message = f"nothing was checked: {_clause(replica.observation.reason or why)}."
        yield REPLICA_UNCHECKED(message, replica.observation.advice or fix), checks


def _clause(text: str) -> str:
    return text.strip().rstrip(".")


def _not_running(replica: Replica, host: Host) -> Finding:
    reason = replica.observation.reason or replica.placement.reason
    message = f"not running, so no limit is in effect{f': {_clause(reason)}' if reason else ''}"
    beyond_host = [
        check for check in replica.checks if is_limit(check) and cannot_enforce(host, check.resource)
    ]
    if beyond_host and replica.placement.node is not None:
        message += f"; the host {host_name(host)} cannot enforce {limits_text(beyond_host[:1])}"
        fix = host_fix(host, beyond_host[0].resource)
    else:
        fix = "Remove that cause, or change what the workload asks for, and deploy it again."
    return REPLICA_NOT_RUNNING(f"{message}.", replica.observation.advice or fix)


def _required(replica: Replica, rulings: Sequence[Ruling], policy: Policy, host: Host) -> Iterator[_Remark]:
    for checks in accepted_apart(replica, [ruling.check for ruling in rulings], policy):
        yield LIMIT_REQUIRED(*required_text(replica, [check.resource for check in checks], host)), checks


def _as_ruled(remark: _Remark, lost: Sequence[Ruling]) -> _Remark:
    finding, checks = remark
    if severity_on("lost", (ruling for ruling in lost if ruling.check in checks)) == "info":
        return structs.replace(finding, severity="info", message=f"as expected, {finding.message}"), checks
    return remark


def _unexpected(replica: Replica, rulings: Sequence[Ruling], policy: Policy) -> Iterator[_Remark]:
    for verdict in dict.fromkeys(ruling.check.verdict for ruling in rulings):
        checks = [ruling.check for ruling in rulings if ruling.check.verdict == verdict]
        finding = EXPECTATION_UNMET(
            f"--expect says {policy.expect[replica.path]}, but the verdict on {limits_text(checks)} is"
            f" {verdict}.",
            f"If that is now right, pass --expect {replica.path}={verdict}.",
            severity=severity_on("unexpected", rulings),
        )
        yield finding, checks


def _located(finding: Finding, replicas: Sequence[Replica], checks: Sequence[Check]) -> Finding:
    """Says what it is about. It points at the first limit's line, unless it is about a whole replica."""
    first, origin = replicas[0], None
    if only(map(name_of, replicas)):
        ran = first.observation.state in ("running", "paused")
        written = (
            first.origins[check.resource] for check in checks if ran and check.resource in first.origins
        )
        origin = next(written, first.origin)
    return structs.replace(
        finding,
        file=origin.file if origin else None,
        line=origin.line if origin else None,
        workload=only(replica.workload for replica in replicas),
        path=only(replica.path for replica in replicas),
        resource=finding.resource or ",".join(dict.fromkeys(check.resource for check in checks)) or None,
        node=only(replica.placement.node for replica in replicas),
        containers=container_ids(replicas),
        container=only(replica.container for replica in replicas),
    )


def _site(record: Record, replica: Replica) -> str | int:
    return record.engines[replica.engine].cluster or replica.engine


def _where(record: Record, replicas: Sequence[Replica], *, with_cluster: bool) -> str:
    host = record.engines[replicas[0].engine]
    if host.cluster is None:
        return f" on {host_name(host)}"
    nodes = listed((each.placement.node for each in replicas if each.placement.node), 3)
    return (f" on {nodes}" if nodes else "") + (f" in {host.cluster}" if with_cluster else "")


def _folded(record: Record, remarks: Iterable[tuple[Replica, _Remark]]) -> Iterator[Finding]:
    """One finding for all the replicas of a workload that have the same thing to say."""
    totals = Counter((name_of(replica), replica.path) for replica in record.replicas)
    groups: dict[tuple[str, str, str | int, Finding, object], tuple[list[Replica], Sequence[Check]]] = {}
    for replica, (finding, checks) in remarks:
        entries = entries_about(replica, checks[0].resource if checks else None, record.policy)
        alike = name_of(replica), replica.path, _site(record, replica), finding, entries
        if record.engines[replica.engine].cluster and finding.code == HOST_CANNOT_ENFORCE.code:
            # A node's fault is one finding, whatever runs there.
            alike = "", replica.path, replica.engine, finding, entries
        groups.setdefault(alike, ([], checks))[0].append(replica)
    models = {deployer.path for deployer in record.deployers if deployer.model}
    clusters = {host.cluster for host in record.engines}
    for (name, path, _, finding, _), (replicas, checks) in groups.items():
        subject = name or listed(map(name_of, replicas))
        if len(replicas) < totals[name, path]:
            numbers = listed(str(replica.replica) for replica in replicas)
            subject += f" replica{'s' if len(replicas) > 1 else ''} {numbers}"
        if record.kind == "run":
            subject += f" through {path}{' (a model)' if path in models else ''}"
        if len(record.engines) > 1 or not name:
            subject += _where(record, replicas, with_cluster=len(clusters) > 1)
        yield _located(structs.replace(finding, message=f"{subject}: {finding.message}"), replicas, checks)


def _nothing_checked(record: Record) -> Iterator[Finding]:
    asked, checked = asked_about(record), checked_paths(record)
    nothing = "Nothing" if len(asked) == len(record.replicas) else "Nothing in the files"
    if not asked:
        message = f"{nothing} was checked: there are no replicas."
        fix = "Check the files, the replica counts and any filter."
        yield NOTHING_CHECKED(message, fix)
    elif not checked:
        why, fix = why_no_limit(asked, record.engines)
        yield NOTHING_CHECKED(f"{nothing} was checked: {why}.", fix)
    else:
        for path in sorted(record.policy.expect.keys() - checked):
            message = f"--expect names {path}, but no limit was checked on that path."
            yield NOTHING_CHECKED(message, f"Add --path {path}.", path=path)


def _unread(record: Record, evaluation: Evaluation) -> Iterator[Finding]:
    """One finding for each engine and reason, however many containers it has."""
    groups: dict[tuple[str | int, str], list[tuple[Replica, Ruling]]] = {}
    for replica, rulings in evaluation:
        for ruling in _on("unread", rulings):
            seen = replica.observation
            reason = seen.unverifiable.get(ruling.check.resource) or seen.kernel_unread or "it was not read"
            groups.setdefault((_site(record, replica), reason), []).append((replica, ruling))
    allow = "" if record.policy.allow_unverified else " To trust the engine instead, pass --allow-unverified."
    for (site, reason), unread in groups.items():
        replicas, checks = [replica for replica, _ in unread], [ruling.check for _, ruling in unread]
        seen = replicas[0].observation
        fix, command = (seen.advice, None) if seen.advice else _way_to_kernel(record)
        if checks[0].resource in seen.unverifiable:
            by_agent = seen.pinned and record.kind == "scan"
            fix = (
                "Read its cpuset with --agent." if by_agent else "Check that limit from inside the container."
            )
            command = command if by_agent else None
        where = _where(record, replicas, with_cluster=True)
        holder = "engine" if isinstance(site, int) else "pod"
        finding = KERNEL_UNREAD(
            f"{listed(map(name_of, replicas))}: the {holder}{where} has the"
            f" {listed(NAMES[check.resource] for check in checks)} limit, but the kernel's value is"
            f" unknown: {_clause(reason)}.",
            fix + allow.replace("engine", holder),
            severity=severity_on("unread", (ruling for _, ruling in unread)),
        )
        yield _located(structs.replace(finding, command=command), replicas, checks)


def _way_to_kernel(record: Record) -> tuple[str, str | None]:
    """The fix, and the user's own command with what it lacks."""
    if record.kind != "scan" or "--agent" in record.command:
        return f"To read the kernel, {record.kind} on that host itself.", None
    fix = (
        "Add --agent --pull, to read it from a read-only container that is then removed."
        " That downloads busybox only if there is none."
    )
    program, options = record.command[:2], [each for each in record.command[2:] if each != "--pull"]
    return fix, shlex.join([*program, "--agent", "--pull", *options]) if program else None


def _unproved(evaluation: Evaluation) -> Iterator[Finding]:
    for replica, rulings in evaluation:
        for check, _ in _on("unproved", rulings):
            finding = PROBE_INCONCLUSIVE(
                f"{name_of(replica)} through {replica.path}: {limits_text([check])} was not proved under"
                f" load: {_clause(check.probe.reason) if check.probe else 'no probe ran'}.",
                "Run it again on a quieter or larger host, or without --prove.",
            )
            yield _located(finding, [replica], [check])
