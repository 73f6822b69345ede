"""Fork a few processes more than the limit, and see whether the container's own cap refuses them."""

from collections.abc import Mapping

from auditor.kernel import cgroup
from auditor.kernel.probes.shell import DEADLINE_SECONDS, Target, rise, skipped
from auditor.model.host import Host
from auditor.model.observation import Probe

_CEILING = 4096
_BEYOND_THE_LIMIT = 4
# Generous, for one sleeping busybox and the kernel's share of it.
_BYTES_PER_PROCESS = 512 << 10

# A refused fork ends the shell, so the counters are read on the way out.
_SCRIPT = f"""
most=$(cat /proc/sys/kernel/pid_max) threads=$(cat /proc/sys/kernel/threads-max)
[ $threads -lt $most ] && most=$threads
read -r _ _ _ tasks _ </proc/loadavg
if [ $((most - ${{tasks#*/}})) -lt $2 ] || [ $((available / {_BYTES_PER_PROCESS})) -lt $2 ]; then
  echo probe cramped; exit
fi
show before pids.events
forks=0 children=
trap 'echo "probe forks $forks"; show after pids.events pids.current; kill $children; wait' EXIT
while [ $forks -lt $1 ] && in_time; do
  sleep {DEADLINE_SECONDS + 5} >/dev/null 2>&1 &
  children="$children $!" forks=$((forks + 1))
done
"""


def demand(target: Target) -> int:
    return target.limit + _BEYOND_THE_LIMIT


def capacity(host: Host) -> int:
    return 256


def probe(target: Target) -> Probe:
    limit, forks = target.limit, demand(target)
    if limit > _CEILING:
        return skipped(limit, f"the limit is above the ceiling of {_CEILING} processes")
    # Probes that run side by side take at most `capacity` between them.
    headroom = forks + max(forks, capacity(target.host))
    parent = target.neighbours_cap("pids")
    if parent and parent.amount < headroom:
        return skipped(limit, f"{parent.set_by} has only {parent.amount} processes for all under it")
    shown = target.run(_SCRIPT, forks, headroom)
    if "cramped" in shown["probe"]:
        return skipped(limit, f"the host has no room for {headroom} more processes")
    return interpret(target, cgroup.number(shown["probe"].get("forks")) or 0, shown["before"], shown["after"])


def interpret(target: Target, forks: int, before: Mapping[str, str], after: Mapping[str, str]) -> Probe:
    limit = target.limit
    # Without the controller there is no counter, and then nothing but the forks to go by.
    current = cgroup.number(after.get("pids.current")) or forks
    refused = rise(*(cgroup.counter(files, "pids.events", "max") for files in (before, after)))
    counters = {"forks": forks, "refused_forks": refused}
    if min(current, forks + 2) > limit:
        return Probe("exceeded", f"{current} processes ran at once", limit, current, counters)
    if refused and current == limit == cgroup.cap(target.kernel.files, "pids"):
        return Probe("held", f"forks stopped at {current} processes", limit, current, counters)
    reason = f"the load ended at {current} processes, and not because of the declared limit"
    return Probe("inconclusive", reason, limit, current, counters)
