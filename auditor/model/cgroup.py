"""What the text of one cgroup's files says, on cgroup v1 or v2."""

from collections.abc import Mapping

from auditor.model.observation import KernelReading, SharedCap
from auditor.model.resources import DEFAULT_CPU_PERIOD, Resource, quota_nano_cpus

Files = Mapping[str, str]

# cgroup v1 spells "no limit" as the largest whole number of pages, which depends on the page size.
_NO_LIMIT = 1 << 62


def number(text: str | None) -> int | None:
    """`None` for an absent file, `max`, -1 and v1's endless number."""
    if text is None or not (digits := text.strip()).isdecimal() or len(digits) > 19:
        return None
    return value if (value := int(digits)) < _NO_LIMIT else None


def counter(files: Files, name: str, key: str) -> int | None:
    """One line of a file such as `cpu.stat`."""
    for line in files.get(name, "").splitlines():
        found, _, value = line.partition(" ")
        if found == key:
            return number(value)
    return None


def oom_kills(files: Files) -> int | None:
    return counter(files, "memory.events" if "memory.events" in files else "memory.oom_control", "oom_kill")


def cpu_bandwidth(files: Files) -> tuple[int | None, int]:
    """The quota and the period, in microseconds."""
    if "cpu.max" in files:
        quota, _, period = files["cpu.max"].partition(" ")
    else:
        quota, period = files.get("cpu.cfs_quota_us", ""), files.get("cpu.cfs_period_us", "")
    return number(quota), number(period) or DEFAULT_CPU_PERIOD


def cap(files: Files, resource: Resource) -> int | None:
    """One cgroup's cap on CPU, memory, pids or swap. Swap is memory plus swap, as Docker counts it."""
    if resource == "cpu":
        return quota_nano_cpus(*cpu_bandwidth(files))
    if resource == "pids":
        return number(files.get("pids.max"))
    memory = number(files.get("memory.max") or files.get("memory.limit_in_bytes"))
    if resource == "memory":
        return memory
    if "memory.swap.max" not in files:
        return number(files.get("memory.memsw.limit_in_bytes"))
    swap = number(files["memory.swap.max"])
    return None if memory is None or swap is None else memory + swap


def ancestors_cap(reading: KernelReading, resource: Resource) -> SharedCap | None:
    """The tightest cap above the container."""
    tightest = None
    for path, files in reading.ancestors.items():
        amount = cap(files, resource)
        if amount is not None and (tightest is None or amount < tightest.amount):
            tightest = SharedCap(amount, path)
    return tightest


def usable_swap(reading: KernelReading) -> int:
    """How far past its own memory limit swap lets a container grow."""
    memory = cap(reading.files, "memory")
    if memory is None:
        return 0
    allowances = [reading.host_swap_bytes]
    for files in (reading.files, *reading.ancestors.values()):
        if (swap := number(files.get("memory.swap.max"))) is not None:
            allowances.append(swap)
        elif (total := number(files.get("memory.memsw.limit_in_bytes"))) is not None:
            allowances.append(max(total - memory, 0))
    return min(allowances)
