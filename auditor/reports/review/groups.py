"""Identical replicas, folded into one row of the review."""

from collections.abc import Hashable
from functools import cached_property

from msgspec import Struct

from auditor.judge.policy import Evaluation, Ruling, evaluate
from auditor.model.host import Host
from auditor.model.record import Record, Replica
from auditor.reports.view import Tone, hurting

TONES_WORST_FIRST: tuple[Tone, ...] = ("bad", "warn", "good", "dim")


def tone_of(ruling: Ruling) -> Tone:
    """A lost limit looks lost, even where that was expected."""
    check, outcome = ruling.check, ruling.outcome
    if outcome == "failed" or "lost" in ruling.grounds:
        return "bad"
    if outcome == "held":
        return "good"
    return "dim" if outcome == "no-limit" and check.verdict != "undeclared" and not check.lost_at else "warn"


class Group(Struct, frozen=True, dict=True):
    # Which of several records this is from.
    source: str
    record: Record
    replicas: list[Replica]
    # With the probe of whichever replica was probed.
    rulings: list[Ruling]
    # The resources whose limits hurt it.
    hurt: frozenset[str]
    # Some other warning is about it.
    warned: bool
    # The same for groups whose limits were declared and read alike.
    likeness: Hashable

    @property
    def first(self) -> Replica:
        return self.replicas[0]

    @property
    def host(self) -> Host:
        return self.record.engines[self.first.engine]

    def tone_of(self, ruling: Ruling) -> Tone:
        tone = tone_of(ruling)
        return "warn" if tone != "bad" and ruling.check.resource in self.hurt else tone

    @cached_property
    def _tone_of_limits(self) -> Tone:
        return min(map(self.tone_of, self.rulings), key=TONES_WORST_FIRST.index, default="warn")

    @property
    def has_trouble(self) -> bool:
        """Its own rows show something wrong."""
        return self._tone_of_limits in ("bad", "warn")

    @property
    def only_hurts(self) -> bool:
        """Its limits are as declared, so a finding says all that is wrong."""
        return bool(self.hurt) and all(tone_of(ruling) in ("good", "dim") for ruling in self.rulings)

    @property
    def needs_attention(self) -> bool:
        return self.has_trouble or self.warned

    @property
    def tone(self) -> Tone:
        return "warn" if self.warned and not self.has_trouble else self._tone_of_limits

    @cached_property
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
    """What needs attention comes first, worst first. In a scan, the containers without limits come next."""
    groups = [group for source, record in records.items() for group in _fold(source, record)]
    return sorted(groups, key=_rank)


def _rank(group: Group) -> tuple[bool, bool, int, int]:
    scanned = group.record.kind == "scan"
    open_caps = sum(ruling.check.verdict == "unlimited" for ruling in group.rulings) if scanned else 0
    tone = TONES_WORST_FIRST.index(group.tone)
    bare = scanned and group.has_no_limits and not group.needs_attention
    return not group.has_trouble, not (group.warned or bare), tone, -open_caps


def _fold(source: str, record: Record) -> list[Group]:
    hurt: dict[str | None, set[str]] = {}
    for finding in hurting(record.findings):
        for container in finding.containers:
            hurt.setdefault(container, set()).add(finding.resource or "")
    warned = {one for each in record.findings if each.severity != "info" for one in each.containers}
    scanned = record.kind == "scan"
    alike: dict[tuple[Hashable, frozenset[str], bool, Hashable], Evaluation] = {}
    for replica, rulings in evaluate(record):
        name = replica.workload, replica.container, replica.namespace, replica.full_name
        resources = frozenset(hurt.get(replica.container_id, ()))
        # In a run, the replica that was probed stands for the rest.
        key = name, resources, scanned and replica.container_id in warned, _likeness(replica)
        alike.setdefault(key, []).append((replica, rulings))
    groups = []
    for (_, resources, _, likeness), own in alike.items():
        replicas = [each for each, _ in own]
        is_warned = any(each.container_id in warned for each in replicas)
        groups.append(Group(source, record, replicas, _of_probed(own), resources, is_warned, likeness))
    return groups


def _likeness(replica: Replica) -> Hashable:
    placement, seen = replica.placement, replica.observation
    return (
        (replica.path, replica.requests),
        (placement.strategy, placement.assumed, placement.reason, placement.node is None),
        (seen.state, seen.reason, seen.kernel_unread, *replica.host_config.items()),
        *(
            (check.resource, check.verdict, check.lost_at, check.shared_cap, *check.values.items())
            for check in replica.checks
        ),
    )


def _of_probed(alike: Evaluation) -> list[Ruling]:
    if len(alike) == 1:
        return alike[0][1]
    return [max(same, key=_probe_weight) for same in zip(*(rulings for _, rulings in alike), strict=True)]


def _probe_weight(ruling: Ruling) -> tuple[int, int]:
    probe = ruling.check.probe
    return ("held", "inconclusive", "exceeded").index(probe.result) if probe else -1, len(ruling.grounds)
