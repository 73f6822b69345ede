"""What the text of one cgroup's files says, on cgroup v1 or v2."""

from collections.abc import Iterable, Mapping
from functools import lru_cache

from auditor.model.observation import KernelReading, SharedCap, Stray
from auditor.model.resources import DEFAULT_CPU_PERIOD, Resource, quota_nano_cpus
from auditor.units.display import NANO

Files = Mapping[str, str]

CONTROLLERS: dict[Resource, str] = {
    "cpu": "cpu",
    "memory": "memory",
    "pids": "pids",
    "swap": "memory",
    "cpuset": "cpuset",
    "cpu_shares": "cpu",
    "memory_reservation": "memory",
}
# cgroup v1 spells "no limit" as the largest whole number of pages, which depends on the page size.
_NO_LIMIT = 1 << 62


@lru_cache(maxsize=4096)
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


def cpu_ranges(cpuset: str) -> list[tuple[int, int]] | None:
    """A cpuset in one form, so that `0,1,2` equals `0-2`. `None` if it is not one."""
    try:
        ends = [[int(end) for end in part.split("-", 1)] for part in cpuset.split(",")]
    except ValueError:
        return None
    ranges: list[tuple[int, int]] = []
    for first, last in sorted((part[0], part[-1]) for part in ends):
        if ranges and first <= ranges[-1][1] + 1:
            ranges[-1] = (ranges[-1][0], max(last, ranges[-1][1]))
        else:
            ranges.append((first, last))
    return ranges


@lru_cache(maxsize=256)
def cpuset_size(cpuset: str) -> int | None:
    """As a CPU cap."""
    ranges = cpu_ranges(cpuset)
    return sum(last - first + 1 for first, last in ranges) * NANO if ranges else None


def usable_cpus(files: Files) -> int | None:
    return cpuset_size(files.get("cpuset.cpus.effective") or files.get("cpuset.effective_cpus", ""))


def ancestors_cap(reading: KernelReading, resource: Resource) -> SharedCap | None:
    """The tightest limit of the same kind above the container."""
    return _tightest((cap(files, resource), path) for path, files in reading.ancestors.items())


def other_cap(reading: KernelReading, resource: Resource, host_cpus: int | None) -> SharedCap | None:
    """The tightest of all that holds a container back, apart from its own limit."""
    caps = [(cap(files, resource), path) for path, files in reading.ancestors.items()]
    if reading.sampled:
        # It has nothing else.
        return _tightest(caps)
    # From the top, since a cpuset shows again in every cgroup below the one that sets it.
    for path, files in reversed(reading.ancestors.items()):
        if resource == "cpu" and (cpus := usable_cpus(files)) and cpus < (host_cpus or 0):
            caps.append((cpus, f"the cpuset of {path}"))
        elif resource == "swap" and (swap := number(files.get("memory.swap.max"))) is not None:
            memory = cap(reading.files, "memory")
            caps.append((memory and memory + swap, f"the memory.swap.max of {path}"))
    if resource == "memory":
        cgroups = {reading.cgroup: reading.files, **reading.ancestors}.items()
        caps += [(number(files.get("memory.high")), f"the memory.high of {path}") for path, files in cgroups]
    return _tightest(caps)


def _tightest(caps: Iterable[tuple[int | None, str]]) -> SharedCap | None:
    found = None
    for amount, set_by in caps:
        if amount is not None and (found is None or amount < found.amount):
            found = SharedCap(amount, set_by)
    return found


def strays_from(reading: KernelReading, resource: Resource) -> list[Stray]:
    """The processes to which the container's limit on this resource does not apply."""
    if not reading.strays:
        return []
    controller = CONTROLLERS[resource]
    return [each for each in reading.strays if not each.controllers or controller in each.controllers]


def is_deserted(reading: KernelReading | None) -> bool:
    """Whether it holds no process. A sampled reading has no other way to show that they are elsewhere."""
    return reading is not None and reading.sampled and reading.files.get("pids.current") == "0"


def usable_swap(reading: KernelReading) -> int:
    """How far past its own memory limit swap lets a container grow."""
    memory = cap(reading.files, "memory")
    if memory is None or not reading.host_swap_bytes:
        return 0
    allowances = [reading.host_swap_bytes]
    for files in (reading.files, *reading.ancestors.values()):
        if (swap := number(files.get("memory.swap.max"))) is not None:
            allowances.append(swap)
        elif (total := number(files.get("memory.memsw.limit_in_bytes"))) is not None:
            allowances.append(max(total - memory, 0))
    return min(allowances)
