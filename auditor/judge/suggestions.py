"""A limit for a workload, from all that was seen of its replicas. The worst of them decides."""

import math
from collections.abc import Iterable, Iterator, Sequence
from datetime import UTC, datetime
from itertools import pairwise

from msgspec import Struct
from msgspec.structs import replace

from auditor.judge import usage
from auditor.judge.usage import DAY, MIB, NEAR, duration_text, limit_of
from auditor.kernel.usage import Memory, counters_of, cpu_of, memory_of, pids_of
from auditor.model.observation import Check, Observation
from auditor.model.record import Record, Replica
from auditor.model.resources import Resource
from auditor.model.usage import Advised, Life, Suggestion
from auditor.naming import name_of
from auditor.units.display import rough_amount_text, rough_bytes_text

# The scans that make a series, over a day or more.
SERIES = 100
# Below these, the runtime's own start and a `docker exec` may not fit.
_LEAST = {"memory": 16 * MIB, "pids": 32}
_TOO_SHORT = "less than a day of its life was seen"
_CUT_OFF = "a kill or a limit cut it off, so its demand is not known"


class Sample(Struct, frozen=True):
    # Its record's place in the series.
    scan: int
    seen: Observation
    life: Life
    check: Check
    container_id: str | None


def with_suggestions(replicas: Sequence[Replica], ended: Sequence[Replica]) -> tuple[Replica, ...]:
    found: dict[tuple[str, Resource], Suggestion] = {
        (each.workload, each.resource): each.suggested
        for each in _advice([(*replicas, *ended)])
        if each.suggested and each.resource != "cpu"
    }
    names = {name for name, _ in found}
    return tuple(
        replace(each, checks=tuple(replace(c, suggested=found.get((name, c.resource))) for c in each.checks))
        if (name := name_of(each)) in names or any(check.suggested for check in each.checks)
        else each
        for each in replicas
    )


def advice_over(records: Iterable[Record]) -> list[Advised]:
    """For each workload that has no limit, is hurting, or has far more than it uses."""
    in_order = sorted(records, key=lambda record: record.started_at)
    return list(_advice((*record.replicas, *record.ended) for record in in_order))


def _advice(scans: Iterable[Sequence[Replica]]) -> Iterator[Advised]:
    samples: dict[tuple[str, Resource], list[Sample]] = {}
    for scan, replicas in enumerate(scans):
        for replica in replicas:
            seen, name = replica.observation, name_of(replica)
            if seen.life and (seen.state in ("running", "paused") or seen.life.killed_at):
                for check in replica.checks:
                    sample = Sample(scan, seen, seen.life, check, replica.container_id)
                    samples.setdefault((name, check.resource), []).append(sample)
    for (name, resource), own in samples.items():
        if resource not in _SUGGESTERS or not any(each.check.usage for each in own):
            continue
        latest = [each for each in own if each.scan == own[-1].scan]
        limits = [limit_of(each.check) for each in latest]
        limit = min(filter(None, limits)) if all(limits) else None
        if isinstance(answer := _SUGGESTERS[resource](own, latest, limit), Suggestion):
            yield Advised(name, resource, limit, answer)
        elif answer:
            yield Advised(name, resource, limit, None, answer)


def _covered(samples: Sequence[Sample]) -> float:
    """The seconds of which some sample's counters tell."""
    total = until = 0.0
    for start, end in sorted(
        (each.life.started_at or each.life.seen_at, each.life.seen_at) for each in samples
    ):
        total += max(end - max(start, until), 0)
        until = max(until, end)
    return total


def _scans(samples: Sequence[Sample]) -> int:
    return len({each.scan for each in samples})


def _is_series(samples: Sequence[Sample]) -> bool:
    return _scans(samples) >= SERIES and samples[-1].life.seen_at - samples[0].life.seen_at >= DAY


def _evidence(samples: Sequence[Sample]) -> str:
    if (scans := _scans(samples)) == 1:
        return f"in {duration_text(_covered(samples))} of uptime"
    first, last = (datetime.fromtimestamp(each.life.seen_at, UTC) for each in (samples[0], samples[-1]))
    return f"in {scans:,} scans from {first:%Y-%m-%d %H:%M} to {last:%Y-%m-%d %H:%M} UTC"


def _rounded_up(amount: float, resource: Resource) -> int:
    """To a sixteenth of its size or so, in whole Mi."""
    whole = max(math.ceil(amount), _LEAST[resource])
    step = 1 << whole.bit_length() - 4
    return -(-whole // step) * step


def _memory(
    samples: Sequence[Sample], latest: Sequence[Sample], limit: int | None
) -> Suggestion | str | None:
    counted = [(each, memory_of(counters_of(each.seen))) for each in samples]
    newest = counted[-len(latest) :]

    def was_cut_off(some: Sequence[tuple[Sample, Memory]]) -> bool:
        return any(
            memory.kills
            or memory.hangs
            or each.life.killed_at
            or each.life.out_of_memory_at
            or usage.may_thrash(each.seen, memory, limit_of(each.check))
            for each, memory in some
        )

    if was_cut_off(newest):
        return _CUT_OFF
    used = [each.check.usage for each in samples if each.check.usage]
    working_set = max((each.current for each in used), default=0)
    peak = max((each.peak or 0 for each in used), default=0)
    if any(usage.is_nearly_full(each.seen, memory, limit_of(each.check)) for each, memory in newest):
        full = max(peak, limit or 0, *(memory.held or 0 for _, memory in newest))
        basis = f"It is nearly full, so this is 50% above the {rough_bytes_text(full)} that it has."
        return _within_host(Suggestion(_rounded_up(full * 1.5, "memory"), basis), latest)
    if was_cut_off(counted):
        return None if limit else _CUT_OFF
    if not all(each.check.usage for each in latest):
        return None if limit else "the use of some of its replicas was not read"
    if limit and working_set * 2 > limit:
        return None
    if _covered(samples) < DAY:
        return None if limit else _TOO_SHORT
    # Samples miss bursts. The kernel's peak does not, but page cache can carry it up to the limit.
    peak_tells = all(
        each.check.usage and each.check.usage.peak and peak < NEAR * (limit_of(each.check) or math.inf)
        for each in samples
    )
    if peak_tells:
        most = peak * 1.25
        basis = f"Its peak of {rough_bytes_text(peak)} {_evidence(samples)}, plus 25%."
        if peak > 2 * working_set:
            basis += f" All above {rough_bytes_text(working_set)} of that was a burst, or page cache."
    elif _is_series(samples):
        most = working_set * 1.15
        basis = f"Its highest working set of {rough_bytes_text(working_set)} {_evidence(samples)}, plus 15%."
        if peak > most:
            basis += f" Take care: page cache, or a burst between scans, took it to {rough_bytes_text(peak)}."
    else:
        return None if limit else f"its peak is not known, and there are fewer than {SERIES} scans"
    for setting in (setting for each in latest for setting in each.seen.settings if setting.needs_room):
        if setting.amount is None:
            return None if limit else f"a limit would also shrink its heap: set {setting.name} first"
        if setting.amount * 1.25 > most:
            most = setting.amount * 1.25
            basis = (
                f"Its {setting.name} of {rough_bytes_text(setting.amount)} plus 25%, which is above its use."
            )
    amount = _rounded_up(most, "memory")
    if limit and (amount * 2 > limit or any(each.life.restarts for each in samples)):
        # A restart of which the runtime has forgotten the cause may have been a kill.
        return None
    return _within_host(Suggestion(amount, basis), latest)


def _within_host(suggestion: Suggestion, latest: Sequence[Sample]) -> Suggestion | str:
    sizes = (each.seen.host_size.memory_bytes for each in latest if each.seen.host_size)
    if suggestion.amount >= min(filter(None, sizes), default=math.inf):
        return "what would hold its peak is more than its host has"
    return suggestion


def _pids(samples: Sequence[Sample], latest: Sequence[Sample], limit: int | None) -> Suggestion | str | None:
    counted = [pids_of(counters_of(each.seen)) for each in samples]
    if any(each.refused for each in counted[-len(latest) :]):
        return _CUT_OFF
    most = max(max(each.peak or 0, each.current or 0) for each in counted)
    if limit:
        if limit == 1 or max(each.current or 0 for each in counted[-len(latest) :]) < NEAR * limit:
            return None
    elif (
        any(each.refused for each in counted)
        or _covered(samples) < DAY
        or not all(each.check.usage for each in latest)
        or not (all(each.peak for each in counted) or _is_series(samples))
    ):
        return None
    basis = f"Twice the {most:,} processes and threads that it had at most, {_evidence(samples)}."
    return Suggestion(_rounded_up(2 * most, "pids"), basis)


def _cpu_request(
    samples: Sequence[Sample], _: Sequence[Sample], limit: int | None
) -> Suggestion | str | None:
    """Means hide the bursts that a limit would throttle, so they can size only a request."""
    if not _is_series(samples):
        return None
    lives: dict[tuple[str | None, float | None], list[tuple[float, int]]] = {}
    for each in samples:
        cpu = cpu_of(counters_of(each.seen))
        if usage.may_be_throttled(each.seen, cpu):
            return "it was throttled, so its demand is not known"
        if cpu.nanoseconds is not None:
            key = each.container_id, each.life.started_at
            lives.setdefault(key, []).append((each.life.seen_at, cpu.nanoseconds))
    busiest: dict[float, float] = {}
    for readings in lives.values():
        for (start, before), (end, after) in pairwise(readings):
            if end > start:
                busiest[end] = max(busiest.get(end, 0), (after - before) / (end - start))
    if len(rates := sorted(busiest.values())) < SERIES / 2:
        return None
    rate = rates[math.ceil(0.95 * len(rates)) - 1]
    amount = max(math.ceil(rate / 10_000_000), 1) * 10_000_000
    if limit and amount * 2 > limit:
        return None
    return Suggestion(
        amount,
        f"As a request, not a limit: the 95th percentile of its use ({rough_amount_text('cpu', round(rate))})"
        f" {_evidence(samples)}.",
    )


_SUGGESTERS = {"cpu": _cpu_request, "memory": _memory, "pids": _pids}
