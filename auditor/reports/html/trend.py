"""Memory over a series of scans, as lines in a box of 100 by 100."""

from collections.abc import Hashable, Iterable, Sequence
from contextlib import suppress
from datetime import UTC, datetime
from typing import NamedTuple

from auditor.judge.usage import limit_of
from auditor.model.record import Record
from auditor.naming import name_of
from auditor.reports.review import hosts
from auditor.reports.review.capacity import node_loads
from auditor.reports.review.groups import Group
from auditor.reports.review.wording import sum_text

# Seconds since the epoch, to an amount.
_Series = dict[float, float]
_MOST_CHARTS = 6


class Line(NamedTuple):
    label: str
    points: str
    # Its first and last amounts.
    text: str


class Chart(NamedTuple):
    title: str
    top: str
    lines: list[Line]


class Trends(NamedTuple):
    times: list[float]
    # The fullest hosts, of `host_count`.
    charts: list[Chart]
    host_count: int
    # The share of its limit that each workload's busiest replica used.
    shares: dict[Hashable, _Series]

    @property
    def ends(self) -> list[str]:
        ends = self.times[0], self.times[-1]
        return [f"{datetime.fromtimestamp(each, UTC):%Y-%m-%d %H:%M} UTC" for each in ends]

    def line_of(self, group: Group) -> str:
        series = self.shares and self.shares.get((name_of(group.first), group.first.placement.node))
        return _points(series, self.times, max(1, *series.values())) if series and len(series) > 1 else ""


def trends_of(records: Iterable[Record]) -> Trends:
    scans = _timed(records)
    by_host: dict[str, dict[str, _Series]] = {}
    shares: dict[Hashable, _Series] = {}
    for time, scan in scans:
        for load in node_loads({"": scan}):
            if hosts.error_of(load) is None:
                amounts = {
                    "capacity": hosts.capacity_of(load, "memory"),
                    "enforced": load.sums["memory"].in_kernel,
                    "used": load.sums["memory"].used,
                }
                for label, amount in amounts.items():
                    if amount is not None:
                        by_host.setdefault(load.node, {}).setdefault(label, {})[time] = amount
        for replica in scan.replicas:
            for check in replica.checks:
                if check.resource == "memory" and check.usage and (limit := limit_of(check)):
                    series = shares.setdefault((name_of(replica), replica.placement.node), {})
                    series[time] = max(series.get(time, 0), check.usage.current / limit)
    times = [time for time, _ in scans]
    seen_again = sorted(
        (each for each in by_host.items() if len(each[1]["enforced"]) > 1),
        key=lambda each: -_fullness(each[1]),
    )
    charts = [_chart(name, lines, times) for name, lines in seen_again[:_MOST_CHARTS]]
    return Trends(times, charts, len(seen_again), shares)


def _timed(records: Iterable[Record]) -> list[tuple[float, Record]]:
    scans = []
    for record in records:
        # A scan that broke off would look like a fall in use.
        if record.kind == "scan" and record.status == "complete":
            with suppress(ValueError):
                scans.append((datetime.fromisoformat(record.started_at).timestamp(), record))
    return sorted(scans, key=lambda scan: scan[0])


def _fullness(lines: dict[str, _Series]) -> float:
    used, capacity = (max(lines.get(label, {}).values(), default=0) for label in ("used", "capacity"))
    return used / capacity if capacity else 0


def _chart(name: str, lines: dict[str, _Series], times: Sequence[float]) -> Chart:
    top = max(amount for series in lines.values() for amount in series.values())
    drawn = []
    for label, series in lines.items():
        ends = dict.fromkeys(sum_text("memory", int(series[end(series)])) for end in (min, max))
        drawn.append(Line(label, _points(series, times, top or 1), " to ".join(ends)))
    return Chart(name, sum_text("memory", int(top)), drawn)


def _points(series: _Series, times: Sequence[float], top: float) -> str:
    """Where several scans fall on one point, it is the highest, so that no peak is smoothed away."""
    highest: dict[int, float] = {}
    for time, amount in series.items():
        x = round(100 * (time - times[0]) / (times[-1] - times[0]))
        highest[x] = max(highest.get(x, 0), amount)
    return " ".join(f"{x},{100 - 100 * amount / top:.0f}" for x, amount in highest.items())
