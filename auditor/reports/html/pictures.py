"""The geometry of the page's pictures: hops, probes and a host's bars."""

from typing import Literal, NamedTuple

from auditor.model.host import Host
from auditor.model.observation import Check
from auditor.model.resources import Resource
from auditor.reports.review.capacity import Load
from auditor.reports.review.hosts import capacity_of
from auditor.reports.review.wording import hop_texts, runtime_hop, sum_text

HopState = Literal["carried", "broken", "after", "unread", "unset"]

# Room beyond the longer of a limit and a measurement, so that neither ends at the edge.
_MARGIN = 1.12


class Hop(NamedTuple):
    name: str
    text: str
    state: HopState


class Bar(NamedTuple):
    label: str
    text: str
    # In percent of the picture's width.
    length: float
    # A CSS class.
    kind: str


def hops(check: Check, host: Host) -> list[Hop]:
    texts = hop_texts(check)
    drawn = []
    broken = False
    for name in dict.fromkeys([*texts, runtime_hop(host), "kernel"]):
        state: HopState = "after" if broken else "unset" if check.values.get(name) is None else "carried"
        if name == check.lost_at:
            state, broken = "broken", True
        elif name not in texts:
            state = "unread"
        drawn.append(Hop(name, texts.get(name, "not read"), state))
    if probe := check.probe:
        state = "broken" if check.lost_at == "load" else "after" if broken else "carried"
        drawn.append(Hop("load", probe.result, "unread" if probe.result == "inconclusive" else state))
    return drawn


def probe_bars(check: Check) -> tuple[Bar, Bar] | None:
    probe = check.probe
    if probe is None or not probe.limit or probe.measured is None:
        return None
    scale = max(probe.limit, probe.measured) * _MARGIN
    return (
        _bar("measured", check.resource, probe.measured, scale, probe.result),
        _bar("limit", check.resource, probe.limit, scale, "limit"),
    )


def host_bars(load: Load, resource: Resource) -> list[Bar]:
    sums, capacity = load.sums[resource], capacity_of(load, resource)
    amounts = {
        "capacity": capacity,
        "requested": sums.requested or None,
        "declared": sums.declared,
        "enforced": sums.in_kernel,
        "unverified": sums.unverified or None,
        "used": sums.used,
    }
    scale = max(amount or 1 for amount in amounts.values())
    return [
        Bar(label, "not known", 0, label)
        if amount is None
        else _bar(label, resource, amount, scale, "over" if capacity and amount > capacity else label)
        for label, amount in amounts.items()
        if amount is not None or (label in ("capacity", "used") and load.path == "scan")
    ]


def _bar(label: str, resource: Resource, amount: int, scale: float, kind: str) -> Bar:
    # A small amount must not look like none.
    length = max(round(100 * amount / scale, 1), 0.6) if amount > 0 else 0
    return Bar(label, sum_text(resource, amount), length, kind)
