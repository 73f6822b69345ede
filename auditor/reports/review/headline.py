"""The verdict in one sentence, with the deployer that it is about."""

from collections import Counter
from collections.abc import Iterable

from auditor.judge.policy import LOST, failures, is_inconclusive, is_limit, outcomes_in
from auditor.judge.wording import in_hop
from auditor.model.record import Record
from auditor.model.result import Status
from auditor.naming import listed
from auditor.reports.review.groups import Group, deployer_of
from auditor.reports.review.overlap import current_findings, is_unfiltered
from auditor.reports.text import counted, one_line
from auditor.reports.view import distinct


def headline(records: dict[str, Record], groups: list[Group], overcommit: str) -> str:
    parts = [clause for source, record in records.items() for clause in _mishaps(source, record)]
    parts += _runs(records.values(), [group for group in groups if group.record.kind == "run"])
    if any(record.kind == "scan" for record in records.values()):
        parts.append(_scans([group for group in groups if group.record.kind == "scan"]))
    parts += _warnings(records.values())
    parts += [overcommit] if overcommit else []
    if not groups and all(record.kind == "run" for record in records.values()):
        parts.append("nothing was checked")
    prefix = f"{len(records)} records: " if len(records) > 1 else ""
    return one_line(f"{prefix}{'; '.join(dict.fromkeys(parts))}.")


def caveat(groups: list[Group]) -> str | None:
    excused = [ruling for group in groups for ruling in group.rulings if ruling.outcome == "excused"]
    if not excused:
        return None
    return "UNVERIFIED" if all("unread" in ruling.grounds for ruling in excused) else "AS EXPECTED"


def _mishaps(source: str, record: Record) -> list[str]:
    subject = source or f"the {record.kind}"
    silent = sum(host.error is not None for host in record.engines)
    left = sum(owned.absent is False for owned in record.cleanup.objects)
    # An erased limit or an extra replica fails a record whose every check holds.
    gaps = [each.code for each in record.findings if each.severity == "unchecked"]
    codes = [each.code for each in failures(record) if each.severity == "error"]
    outcomes = outcomes_in(record) if gaps or codes else set()
    unexplained = record.exit_status is Status.FINDING and "failed" not in outcomes
    mishaps = {
        f"{subject} was interrupted": record.status == "interrupted",
        f"{subject} failed": record.status == "failed",
        f"{subject} could not remove {counted(left, 'object')}": left,
        f"{counted(silent, 'host')} could not be read": silent,
        f"{subject} found {listed(codes, 3)}": unexplained and codes,
        f"{subject} is incomplete ({listed(gaps, 3)})": (
            gaps and not silent and outcomes - {"no-limit"} == {"held"}
        ),
    }
    return [clause for clause, applies in mishaps.items() if applies]


def _warnings(records: Iterable[Record]) -> list[str]:
    codes = [each.code for each in distinct(current_findings(records)) if each.severity == "warning"]
    return [f"{counted(len(codes), 'warning')} ({listed(codes, 3)})"] if codes else []


def _runs(records: Iterable[Record], groups: list[Group]) -> list[str]:
    if not groups:
        return []
    by_deployer: dict[str, list[Group]] = {}
    for group in groups:
        by_deployer.setdefault(deployer_of(group.record, group.first.path), []).append(group)
    paths = {group.first.path for group in groups if group.first.dialect == "kubernetes"}
    no_kubelet = (
        ["no kubelet was tested: use --path kubernetes"] if paths and "kubernetes" not in paths else []
    )
    if list(by_deployer) == ["direct"]:
        return [f"direct: {_tally(groups)}", *(no_kubelet or ["your deployer was not tested"])]
    for record in records:
        for deployer in record.deployers if record.kind == "run" else ():
            by_deployer.setdefault(deployer_of(record, deployer.path), [])
    control_last = sorted(by_deployer, key="direct".__eq__)
    return [
        f"{name}: {_tally(by_deployer[name], '' if index else ' limits')}"
        for index, name in enumerate(control_last)
    ] + no_kubelet


def _scans(groups: list[Group]) -> str:
    hosts = {replica.placement.node for group in groups for replica in group.replicas} - {None}
    containers = sum(replica.container_id is not None for group in groups for replica in group.replicas)
    where = f" on {next(iter(hosts)) if len(hosts) == 1 else counted(len(hosts), 'host')}" if hosts else ""
    bare = sum(len(group.replicas) for group in groups if group.has_no_limits)
    if groups and all(group.has_no_limits for group in groups):
        scans = {id(group.record): group.record for group in groups}.values()
        saw_all = all(is_unfiltered(each) and not (each.inputs or each.policy.exclude) for each in scans)
        scanned = "" if saw_all else " that was scanned"
        return f"scan of {counted(containers, 'container')}: nothing{scanned}{where} has a limit"
    without = f"; {counted(bare, 'container')} without limits" if bare else ""
    return f"scan of {counted(containers, 'container')}{where}: {_tally(groups)}{without}"


def _tally(groups: list[Group], noun: str = " limits") -> str:
    kinds: Counter[str] = Counter()
    hops: dict[str, None] = {}
    required = inconclusive = 0
    for group in groups:
        for check, grounds in group.rulings:
            inconclusive += is_inconclusive(check)
            if is_limit(check):
                kinds["lost" if check.verdict in LOST else check.verdict] += len(group.replicas)
                hops |= {check.lost_at: None} if check.lost_at and check.verdict in LOST else {}
            elif "required" in grounds:
                required += len(group.replicas)
    wording = {
        "lost": f"lost {listed(map(in_hop, hops))}" if hops else "lost",
        "not-running": "not running",
        "unchecked": "not checked",
        "configured": "configured but not verified",
        "enforced": "enforced",
    }
    counts = [(kinds[kind], words) for kind, words in wording.items() if kinds[kind]]
    parts = [
        f"{count:,} {words}" if index else f"{count:,}/{kinds.total():,}{noun} {words}"
        for index, (count, words) in enumerate(counts)
    ] or ["no declared limit was checked"]
    if required:
        parts.insert(0, f"{counted(required, 'required limit')} not set")
    if inconclusive:
        parts.append(f"{counted(inconclusive, 'probe')} inconclusive")
    return ", ".join(parts)
