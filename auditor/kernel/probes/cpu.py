"""Spin, and see whether the kernel throttles the container at its limit.

Usage alone proves nothing: on a busy host, a container with no limit gets just as little.
"""

from collections.abc import Mapping

from auditor.kernel import cgroup
from auditor.kernel.probes.shell import Target, rise, skipped
from auditor.model.host import Host
from auditor.model.observation import Probe
from auditor.units.display import NANO, cpu_text

# The longer window is tried only if the shorter one cannot tell.
_WINDOWS_SECONDS = (0.5, 1.5)
_NANOSECONDS_PER_TICK = 10_000_000
# systemd may round a cap up by this much.
_WHOLE_PERCENT = NANO // 100
_CLEARLY_ABOVE = 1.1
_NEAR = 0.75

# The script is throttled too, so each reading of the counters stands between two readings of the clock.
_SCRIPT = """
spinners=
trap 'kill $spinners; wait' EXIT
for _ in $(seq $1); do
  while in_time; do :; done &
  spinners="$spinners $!"
done
sleep 0.1
clock before early; show before cpu.stat cpuacct.usage; clock before late
sleep $2
clock after early; show after cpu.stat cpuacct.usage; clock after late
"""


def demand(target: Target) -> int:
    """The number of spinners: enough to get well past the limit."""
    return min(target.limit * 3 // 2 // NANO + 1, target.host.cpus)


def capacity(host: Host) -> int:
    return host.cpus


def probe(target: Target) -> Probe:
    if target.limit >= target.host.cpus * NANO:
        return skipped(target.limit, f"no load can get past it on a host with {target.host.cpus} CPU")
    for window in _WINDOWS_SECONDS:
        shown = target.run(_SCRIPT, demand(target), window)
        outcome = interpret(target, shown["before"], shown["after"])
        if outcome.result != "inconclusive":
            break
    return outcome


def _used_nanoseconds(files: Mapping[str, str]) -> int | None:
    microseconds = cgroup.counter(files, "cpu.stat", "usage_usec")
    return cgroup.number(files.get("cpuacct.usage")) if microseconds is None else microseconds * 1000


def interpret(target: Target, before: Mapping[str, str], after: Mapping[str, str]) -> Probe:
    limit = target.limit
    used = rise(_used_nanoseconds(before), _used_nanoseconds(after))
    longest = (
        rise(cgroup.number(before.get("early")), cgroup.number(after.get("late"))) * _NANOSECONDS_PER_TICK
    )
    shortest = (
        rise(cgroup.number(before.get("late")), cgroup.number(after.get("early"))) * _NANOSECONDS_PER_TICK
    )
    if not (used and longest and shortest):
        return Probe("inconclusive", "the load did not run, or its counters cannot be read", limit)
    periods, throttled = (
        rise(cgroup.counter(before, "cpu.stat", key), cgroup.counter(after, "cpu.stat", key))
        for key in ("nr_periods", "nr_throttled")
    )
    counters = {"used_ns": used, "window_ns": longest, "periods": periods, "throttled_periods": throttled}
    measured = round(used * NANO // longest, -6)
    # A window may cut into a period at each end, and each spinner may overrun by a scheduler tick or two.
    period = cgroup.cpu_bandwidth(target.kernel.files)[1] * 1000
    allowed = (limit + _WHOLE_PERCENT) * (longest + 2 * period) // NANO + 2 * demand(
        target
    ) * _NANOSECONDS_PER_TICK
    if used > allowed * _CLEARLY_ABOVE:
        return Probe("exceeded", f"the load used {cpu_text(measured)}", limit, measured, counters)
    own = cgroup.cap(target.kernel.files, "cpu")
    if throttled and (own is None or abs(own - limit) > _WHOLE_PERCENT):
        reason = f"the load was throttled at {cpu_text(measured)}, by a quota that is not the declared one"
    elif throttled and used >= _NEAR * limit * shortest / NANO:
        reason = f"the load was throttled at {cpu_text(measured)}, in {throttled} of {periods} periods"
        return Probe("held", reason, limit, measured, counters)
    else:
        reason = f"the load got {cpu_text(measured)}, and a busy host or another cap may be what held it back"
    return Probe("inconclusive", reason, limit, measured, counters)
