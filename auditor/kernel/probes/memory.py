"""Allocate under the limit and then past it, and see whether the container's own limit kills the second."""

from collections.abc import Mapping

from auditor.kernel import cgroup
from auditor.kernel.probes.shell import Target, rise, skipped
from auditor.model.host import Host
from auditor.model.observation import Probe
from auditor.units.display import rough_bytes_text

_CEILING = 16 << 30
# The kernel charges in batches and huge pages, so the peak at a kill may fall this short of the limit.
_PEAK_SLACK = 2 << 20
_LEAST_SPILL = 2 * _PEAK_SLACK
_SWAP_IS_FULL = "the host's swap is all but full (a memswap_limit equal to the memory limit needs none)"

# The fill is program text: zeros cost nothing in swap, and random bytes are slow. At the deadline the
# feed stops, and dd reports a partial record.
_SCRIPT = """
echo "probe memory $available"
[ $available -ge $3 ] || exit
text=/proc/self/exe
text="$text $text $text $text"
text="$text $text $text $text"
fill() {
  while in_time && cat $text $text; do :; done 2>/dev/null |
    dd of=/dev/null bs=$2 count=1 iflag=fullblock 2>&1 |
    while read -r records _; do echo "probe $1 $records"; done
}
counters="memory.events memory.oom_control memory.peak memory.max_usage_in_bytes memory.failcnt"
fill under $1
show before $counters
fill past $2
show after $counters
"""
_FREE_SWAP = """
echo "probe swap $(($(awk '/^SwapFree/ {print $2}' /proc/meminfo) * 1024))"
"""
_WHOLE_RECORD = "1+0\n"


def demand(target: Target) -> int:
    """The size of the allocation that must not survive."""
    return (target.limit + cgroup.usable_swap(target.kernel)) * 5 // 4


def capacity(host: Host) -> int:
    return min(host.memory_bytes // 16, 1 << 30)


def probe(target: Target) -> Probe:
    """Where a load large enough to be killed has no room, a smaller one must be pushed into swap."""
    limit, swap = target.limit, cgroup.usable_swap(target.kernel)
    free_swap = (cgroup.number(target.run(_FREE_SWAP)["probe"].get("swap")) or 0) if swap else 0
    # The load must not use up the host's swap.
    shown = _load(target, demand(target)) if free_swap >= 2 * swap else _SWAP_IS_FULL
    if not isinstance(shown, str):
        return interpret(target, shown["probe"], shown["before"], shown["after"])
    if swap and free_swap // 4 >= _LEAST_SPILL:
        past = limit + max(min(limit, free_swap) // 4, _LEAST_SPILL)
        if not isinstance(shown := _load(target, past), str):
            return interpret(target, shown["probe"], shown["before"], shown["after"], spilling=past)
    return skipped(limit, shown)


def _load(target: Target, past: int) -> dict[str, dict[str, str]] | str:
    """What the script showed, or why there is no room for it."""
    if past > _CEILING:
        return f"it would take {rough_bytes_text(past)}, above the ceiling of {_CEILING >> 30}Gi"
    # Probes that run side by side take at most `capacity` between them.
    headroom = past + max(past, capacity(target.host))
    parent = target.neighbours_cap("memory")
    if parent and parent.amount < headroom:
        return f"{parent.set_by} has only {rough_bytes_text(parent.amount)} for all under it"
    shown = target.run(_SCRIPT, target.limit // 2, past, headroom)
    free = cgroup.number(shown["probe"].get("memory"))
    if free is not None and free < headroom:
        return (
            f"it needs {rough_bytes_text(headroom)} of free memory and the host has {rough_bytes_text(free)}"
        )
    return shown


def _times_at_limit(files: Mapping[str, str]) -> int | None:
    hits = cgroup.counter(files, "memory.events", "max")
    return cgroup.number(files.get("memory.failcnt")) if hits is None else hits


def interpret(
    target: Target,
    fills: Mapping[str, str],
    before: Mapping[str, str],
    after: Mapping[str, str],
    spilling: int | None = None,
) -> Probe:
    """`spilling` is the size of an allocation that swap may let survive."""
    limit, past = target.limit, spilling or demand(target)
    own = cgroup.cap(target.kernel.files, "memory")
    peak = cgroup.number(after.get("memory.peak") or after.get("memory.max_usage_in_bytes"))
    kills = rise(cgroup.oom_kills(before), cgroup.oom_kills(after))
    counters = {"under_bytes": limit // 2, "past_bytes": past, "oom_kills": kills}
    under_text, past_text = rough_bytes_text(limit // 2), rough_bytes_text(past)
    survived = fills.get("past", "").startswith(_WHOLE_RECORD)
    if survived and not spilling:
        reason = f"an allocation of {past_text} survived"
        return Probe("exceeded", reason, limit, max(peak or 0, past), counters)
    if peak and peak > limit + _PEAK_SLACK and (own is None or own > limit):
        return Probe("exceeded", f"the load reached {rough_bytes_text(peak)}", limit, peak, counters)
    # A kill is counted here whoever ran out: the host, a parent cgroup or this one.
    own_ooms = rise(*(cgroup.counter(files, "memory.events", "oom") for files in (before, after)))
    ran_out = own_ooms > 0 or (peak is not None and peak >= limit - _PEAK_SLACK)
    if "killed" in fills:
        # Its counters went with it. The host and its parents were seen to have room before it began.
        kills = counters["oom_kills"] = 1
        ran_out = bool(before)
    as_declared = own is not None and 0 <= limit - own < target.kernel.page_size
    if not fills.get("under", "").startswith(_WHOLE_RECORD):
        reason = f"even an allocation of {under_text} did not finish"
    elif survived:
        # A host or a parent that is short of memory swaps too, but without this count.
        counters["times_at_limit"] = rise(_times_at_limit(before), _times_at_limit(after))
        if as_declared and counters["times_at_limit"] and (peak or 0) <= limit + _PEAK_SLACK:
            reason = f"an allocation of {past_text} was held at the limit, and the rest went to swap"
            return Probe("held", reason, limit, peak, counters)
        reason = f"an allocation of {past_text} survived, and the declared limit is not what sent it to swap"
    elif not kills:
        reason = f"an allocation of {past_text} neither finished nor was killed for its memory"
    elif not ran_out or not as_declared:
        reason = f"an allocation of {past_text} was killed, but not by the declared limit"
    else:
        reason = f"an allocation of {under_text} survived, and one of {past_text} was killed"
        return Probe("held", reason, limit, peak, counters)
    return Probe("inconclusive", reason, limit, peak, counters)
