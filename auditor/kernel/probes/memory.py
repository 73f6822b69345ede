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

# The fill is program text: zeros cost nothing in swap, and random bytes are slow. At the deadline the
# feed stops, and dd reports a partial record.
_SCRIPT = """
free_swap=$(($(awk '/^SwapFree/ {print $2}' /proc/meminfo) * 1024))
echo "probe memory $available"
echo "probe swap $free_swap"
[ $available -ge $3 ] && [ $free_swap -ge $4 ] || exit
text=/proc/self/exe
text="$text $text $text $text"
text="$text $text $text $text"
fill() {
  while in_time && cat $text $text; do :; done 2>/dev/null |
    dd of=/dev/null bs=$2 count=1 iflag=fullblock 2>&1 |
    while read -r records _; do echo "probe $1 $records"; done
}
counters="memory.events memory.oom_control memory.peak memory.max_usage_in_bytes"
fill under $1
show before $counters
fill past $2
show after $counters
"""
_WHOLE_RECORD = "1+0\n"


def demand(target: Target) -> int:
    """The size of the allocation that must not survive."""
    return (target.limit + cgroup.usable_swap(target.kernel)) * 5 // 4


def capacity(host: Host) -> int:
    return min(host.memory_bytes // 16, 1 << 30)


def probe(target: Target) -> Probe:
    limit, past = target.limit, demand(target)
    if past > _CEILING:
        return skipped(
            limit, f"it would take {rough_bytes_text(past)}, above the ceiling of {_CEILING >> 30}Gi"
        )
    # Probes that run side by side take at most `capacity` between them.
    headroom = past + max(past, capacity(target.host))
    parent = target.neighbours_cap("memory")
    if parent and parent.amount < headroom:
        return skipped(limit, f"{parent.set_by} has only {rough_bytes_text(parent.amount)} for all under it")
    # The load must not use up the host's swap either.
    needs = {"memory": headroom, "swap": 2 * cgroup.usable_swap(target.kernel)}
    shown = target.run(_SCRIPT, limit // 2, past, *needs.values())
    for kind, need in needs.items():
        free = cgroup.number(shown["probe"].get(kind))
        if free is not None and free < need:
            why = (
                f"it needs {rough_bytes_text(need)} of free {kind} and the host has {rough_bytes_text(free)}"
            )
            return skipped(limit, why)
    return interpret(target, shown["probe"], shown["before"], shown["after"])


def interpret(
    target: Target, fills: Mapping[str, str], before: Mapping[str, str], after: Mapping[str, str]
) -> Probe:
    limit, past = target.limit, demand(target)
    own = cgroup.cap(target.kernel.files, "memory")
    peak = cgroup.number(after.get("memory.peak") or after.get("memory.max_usage_in_bytes"))
    kills = rise(cgroup.oom_kills(before), cgroup.oom_kills(after))
    counters = {"under_bytes": limit // 2, "past_bytes": past, "oom_kills": kills}
    under_text, past_text = rough_bytes_text(limit // 2), rough_bytes_text(past)
    if fills.get("past", "").startswith(_WHOLE_RECORD):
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
    if not fills.get("under", "").startswith(_WHOLE_RECORD):
        reason = f"even an allocation of {under_text} did not finish"
    elif not kills:
        reason = f"an allocation of {past_text} neither finished nor was killed for its memory"
    elif not ran_out or own is None or not 0 <= limit - own < target.kernel.page_size:
        reason = f"an allocation of {past_text} was killed, but not by the declared limit"
    else:
        reason = f"an allocation of {under_text} survived, and one of {past_text} was killed"
        return Probe("held", reason, limit, peak, counters)
    return Probe("inconclusive", reason, limit, peak, counters)
