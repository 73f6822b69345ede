"""A container's use of each resource, and the thresholds at which that hurts."""

from auditor.kernel import cgroup
from auditor.kernel.usage import Cpu, Memory, counters_of, cpu_of, memory_of, pids_of
from auditor.model.observation import Check, Observation
from auditor.model.resources import DEFAULT_CPU_PERIOD, Resource
from auditor.model.usage import Usage

DAY = 86_400
MIB = 1 << 20
NEAR = 0.9
# Starting a container under a small quota takes a few throttled periods, however idle it then is.
FEW_PERIODS = 5


def usage_of(seen: Observation, resource: Resource) -> Usage | None:
    if seen.life is None or resource in seen.unverifiable:
        return None
    # The counters leave out a process that is outside the cgroup.
    if seen.kernel and cgroup.strays_from(seen.kernel, resource):
        return None
    files, current, peak = counters_of(seen), None, None
    if resource == "memory":
        memory = memory_of(files)
        current, peak = memory.working_set, memory.peak
    elif resource == "pids":
        current, peak, _ = pids_of(files)
    elif resource == "cpu" and seen.life.uptime and (used := cpu_of(files).nanoseconds) is not None:
        current = round(used / seen.life.uptime)
    # The files are read one after another.
    return None if current is None else Usage(current, peak and max(peak, current))


def limit_of(check: Check) -> int | None:
    """The container's own limit, as the last hop that was read has it."""
    # Where a cap above is tighter, the kernel's value is that cap.
    for hop, amount in reversed(check.values.items()):
        if hop != "kernel" or not check.shared_cap:
            return (
                amount if isinstance(amount, int) and check.verdict not in ("unlimited", "missing") else None
            )
    return None


def last_memory_limit(seen: Observation) -> int | None:
    """As the runtime has it."""
    return next(reversed(seen.hops.values())).memory_bytes if seen.hops else None


def swap_of(seen: Observation) -> int:
    return cgroup.usable_swap(seen.kernel) if seen.kernel else 0


def is_nearly_full(seen: Observation, memory: Memory, limit: int | None) -> bool:
    return bool(limit and memory.held and memory.held >= NEAR * (limit + swap_of(seen)))


def page_size_of(seen: Observation) -> int:
    return seen.kernel.page_size if seen.kernel else 4096


def may_thrash(seen: Observation, memory: Memory, limit: int | None) -> bool:
    """It is at its limit, and has read back twice as much as that holds."""
    read_back = memory.refaults * page_size_of(seen)
    return bool(limit and (memory.charged or 0) >= 0.8 * limit and read_back >= 2 * limit)


def throttled_share_of_life(seen: Observation, cpu: Cpu) -> float:
    """The kernel does not count idle periods, so its own share makes much of a short burst."""
    period = cgroup.cpu_bandwidth(seen.kernel.files)[1] if seen.kernel else DEFAULT_CPU_PERIOD
    uptime = seen.life and seen.life.uptime
    return cpu.throttled / max(cpu.periods, (uptime or 0) * 1e6 / period, 1)


def may_be_throttled(seen: Observation, cpu: Cpu) -> bool:
    """For more than its start explains: a twentieth of its life, or about a minute in all."""
    return cpu.throttled >= FEW_PERIODS and (
        cpu.throttled >= 600 or throttled_share_of_life(seen, cpu) >= 0.05
    )


def is_worth_watching(seen: Observation) -> bool:
    """Counters only ever rise, so only a second look tells whether it is hurting now."""
    files, limit = counters_of(seen), last_memory_limit(seen)
    if seen.state != "running" or not files:
        return False
    return may_be_throttled(seen, cpu_of(files)) or may_thrash(seen, memory_of(files), limit)


def duration_text(seconds: float) -> str:
    for unit, size in (("days", DAY), ("hours", 3600), ("minutes", 60)):
        if seconds >= 2 * size:
            return f"{seconds // size:,.0f} {unit}"
    return f"{max(seconds, 0):.0f} s"
