"""Identical replicas, folded into one row of the review."""

from collections.abc import Hashable
from typing import NamedTuple

from msgspec import Struct

from auditor.model.observation import Check
from auditor.model.record import Record, Replica
from auditor.reports.review.outcomes import Outcome, outcome_of, tone_of
from auditor.reports.view import Tone

_TONES_WORST_FIRST: tuple[Tone, ...] = ("bad", "warn", "good", "dim")


class Judged(NamedTuple):
    check: Check
    outcome: Outcome
    tone: Tone


class Group(Struct, frozen=True):
    # Which of several records this is from.
    source: str
    record: Record
    replicas: list[Replica]
    # With the probe of whichever replica was probed.
    checks: list[Judged]

    @property
    def first(self) -> Replica:
        return self.replicas[0]

    @property
    def tone(self) -> Tone:
        tones = {judged.tone for judged in self.checks}
        return next((tone for tone in _TONES_WORST_FIRST if tone in tones), "warn")

    @property
    def has_no_limits(self) -> bool:
        return bool(self.checks) and all(
            judged.check.verdict in ("unlimited", "soft") for judged in self.checks
        )


def deployer_of(record: Record, path: str) -> str:
    deployer = next((deployer for deployer in record.deployers if deployer.path == path), None)
    if deployer is None or path == "direct":
        return path
    return f"{deployer.name} (a model)" if deployer.model else deployer.name


def groups_of(records: dict[str, Record]) -> list[Group]:
    """What needs attention comes first. In a scan that starts with the containers without limits."""
    groups = [group for source, record in records.items() for group in _fold(source, record)]
    return sorted(groups, key=_rank)


def _rank(group: Group) -> tuple[bool, int, int]:
    scanned = group.record.kind == "scan"
    open_caps = sum(judged.check.verdict == "unlimited" for judged in group.checks) if scanned else 0
    return not (scanned and group.has_no_limits), _TONES_WORST_FIRST.index(group.tone), -open_caps


def _fold(source: str, record: Record) -> list[Group]:
    alike: dict[Hashable, list[Replica]] = {}
    for replica in record.replicas:
        alike.setdefault(_likeness(replica), []).append(replica)
    return [Group(source, record, replicas, _judge(record, replicas)) for replicas in alike.values()]


def _likeness(replica: Replica) -> Hashable:
    placement, seen = replica.placement, replica.observation
    return (
        (replica.workload, replica.container, replica.path, replica.requests),
        (placement.strategy, placement.assumed, placement.reason, placement.node is None),
        (seen.state, seen.reason, seen.kernel_unread, *replica.host_config.items()),
        *(
            (check.resource, check.verdict, check.lost_at, check.shared_cap, *check.values.items())
            for check in replica.checks
        ),
    )


def _judge(record: Record, replicas: list[Replica]) -> list[Judged]:
    judged = []
    for alike in zip(*(replica.checks for replica in replicas), strict=True):
        check = max(alike, key=_probe_weight)
        outcome = outcome_of(check, replicas[0].path, record.policy)
        judged.append(Judged(check, outcome, tone_of(check, outcome)))
    return judged


def _probe_weight(check: Check) -> int:
    return ("held", "inconclusive", "exceeded").index(check.probe.result) if check.probe else -1
