"""Identical replicas, folded into one row of the review."""

from collections.abc import Hashable

from msgspec import Struct

from auditor.judge.policy import Evaluation, Ruling, evaluate
from auditor.model.host import Host
from auditor.model.record import Record, Replica
from auditor.reports.view import Tone, hurting

_TONES_WORST_FIRST: tuple[Tone, ...] = ("bad", "warn", "good", "dim")


def tone_of(ruling: Ruling) -> Tone:
    """A lost limit looks lost, even where that was expected."""
    check, outcome = ruling.check, ruling.outcome
    if outcome == "failed" or "lost" in ruling.grounds:
        return "bad"
    if outcome == "held":
        return "good"
    return "dim" if outcome == "no-limit" and check.verdict != "undeclared" and not check.lost_at else "warn"


class Group(Struct, frozen=True):
    # Which of several records this is from.
    source: str
    record: Record
    replicas: list[Replica]
    # With the probe of whichever replica was probed.
    rulings: list[Ruling]
    # The resources whose limits hurt it.
    hurt: frozenset[str] = frozenset()

    @property
    def first(self) -> Replica:
        return self.replicas[0]

    @property
    def host(self) -> Host:
        return self.record.engines[self.first.engine]

    def tone_of(self, ruling: Ruling) -> Tone:
        tone = tone_of(ruling)
        return "warn" if tone != "bad" and ruling.check.resource in self.hurt else tone

    @property
    def tone(self) -> Tone:
        tones = set(map(self.tone_of, self.rulings))
        return next((tone for tone in _TONES_WORST_FIRST if tone in tones), "warn")

    @property
    def has_no_limits(self) -> bool:
        return bool(self.rulings) and all(
            ruling.check.verdict in ("unlimited", "soft") for ruling in self.rulings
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
    open_caps = sum(ruling.check.verdict == "unlimited" for ruling in group.rulings) if scanned else 0
    return not (scanned and group.has_no_limits), _TONES_WORST_FIRST.index(group.tone), -open_caps


def _fold(source: str, record: Record) -> list[Group]:
    hurt: dict[str | None, set[str]] = {}
    for finding in hurting(record.findings):
        for container in finding.containers:
            hurt.setdefault(container, set()).add(finding.resource or "")
    alike: dict[tuple[Hashable, frozenset[str]], Evaluation] = {}
    for replica, rulings in evaluate(record):
        alike.setdefault((_likeness(replica), frozenset(hurt.get(replica.container_id, ()))), []).append(
            (replica, rulings)
        )
    return [
        Group(source, record, [each for each, _ in own], _of_probed(own), resources)
        for (_, resources), own in alike.items()
    ]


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


def _of_probed(alike: Evaluation) -> list[Ruling]:
    return [max(same, key=_probe_weight) for same in zip(*(rulings for _, rulings in alike), strict=True)]


def _probe_weight(ruling: Ruling) -> tuple[int, int]:
    probe = ruling.check.probe
    return ("held", "inconclusive", "exceeded").index(probe.result) if probe else -1, len(ruling.grounds)
