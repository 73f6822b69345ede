"""Changes in words, and the reasons why two records cannot be compared in full."""

from collections.abc import Iterator, Sequence

from auditor.judge.catalogue import Rule
from auditor.judge.catalogue.drift import (
    DRIFT_CHANGED,
    DRIFT_INCOMPLETE,
    DRIFT_LOST,
    DRIFT_REMOVED,
    DRIFT_REVERSED,
    DRIFT_UNCHECKED,
    NOTHING_COMPARED,
)
from auditor.judge.catalogue.scans import (
    FILTER_MATCHES_NOTHING,
    HOST_UNREACHABLE,
    SWARM_NODE_DOWN,
    SWARM_UNREAD,
    WORKLOAD_UNMATCHABLE,
)
from auditor.judge.policy import accepted_for
from auditor.judge.wording import NAMES
from auditor.model.drift import Change, ChangeKind
from auditor.model.record import Record
from auditor.model.result import Finding
from auditor.naming import listed, name_of, only

_MEANINGS: dict[ChangeKind, tuple[Rule, str, str]] = {
    "lost": (DRIFT_LOST, "lost", "`auditor report` on the new record says where, and how to fix it."),
    "changed": (
        DRIFT_CHANGED,
        "changed",
        "If that was meant, keep the new record as the baseline. If not, deploy it again from its file.",
    ),
    "unchecked": (
        DRIFT_UNCHECKED,
        "not read from the kernel in one of the records, so a change would not show",
        "Scan the same hosts again, with --agent where they are remote. To trust the engine instead, pass"
        " --allow-unverified.",
    ),
    "removed": (
        DRIFT_REMOVED,
        "in the old record only, as is the replica",
        "Check that it was meant to go, and that both scans had the same files and filters.",
    ),
}
# The new record says that it skipped something, and has no replica to show for it.
GAPS = {
    rule.code
    for rule in (
        HOST_UNREACHABLE,
        SWARM_UNREAD,
        SWARM_NODE_DOWN,
        WORKLOAD_UNMATCHABLE,
        FILTER_MATCHES_NOTHING,
    )
}


def change_findings(changes: Sequence[Change]) -> Iterator[Finding]:
    """One finding for all the replicas of a workload that changed in the same resources."""
    by_replica: dict[tuple[ChangeKind, str, str, str | None, int, str | None], list[Change]] = {}
    for change in changes:
        if change.kind in _MEANINGS:
            key = change.kind, name_of(change), change.path, change.accepted, change.replica, change.node
            by_replica.setdefault(key, []).append(change)
    groups: dict[tuple[ChangeKind, str, str, str | None, tuple[str, ...]], list[list[Change]]] = {}
    for (kind, name, path, reason, _, _), own in by_replica.items():
        groups.setdefault((kind, name, path, reason, tuple(each.resource for each in own)), []).append(own)
    for (kind, name, path, reason, resources), replicas in groups.items():
        rule, words, fix = _MEANINGS[kind]
        numbers = sorted({own[0].replica for own in replicas})
        subject = f"{name} replica{'s' if len(numbers) > 1 else ''} {listed(map(str, numbers))}"
        if path != "scan":
            subject += f" through {path}"
        elif nodes := [own[0].node for own in replicas if own[0].node]:
            subject += f" on {listed(nodes)}"
        names = list(dict.fromkeys(NAMES[change.resource] for change in replicas[0]))
        limits = f"the {listed(names)} {'limits are' if len(names) > 1 else 'limit is'}"
        finding = rule(
            f"{subject}: {limits} {words}.",
            fix,
            workload=replicas[0][0].workload,
            path=path,
            resource=",".join(resources),
            node=only(own[0].node for own in replicas),
            container=replicas[0][0].container,
        )
        yield accepted_for(reason, finding) if reason else finding


def record_findings(old: Record, new: Record, new_path: str, compared: int) -> Iterator[Finding]:
    gaps = [finding.message for finding in new.findings if finding.code in GAPS]
    if new.status != "complete":
        gaps.append(f"The {new.kind} {'was interrupted' if new.status == 'interrupted' else 'failed'}.")
    for gap in gaps:
        fix = "Make the new record again, once all of it can be checked."
        yield DRIFT_INCOMPLETE(f"The new record is incomplete. {gap}", fix, new_path)
    if not compared:
        yield NOTHING_COMPARED(
            "Nothing was compared: no replica with a limit is in both records.",
            "Compare two scans with the same files, or two runs of the same files.",
        )
    if old.started_at > new.started_at:
        yield DRIFT_REVERSED(
            f"The old record ({old.started_at}) was made after the new one ({new.started_at}).",
            "Name the earlier record first.",
        )
