"""Which cgroup files are read, and which cgroup is a container's."""

import re
from collections.abc import Iterator

from auditor.model.observation import Observation
from auditor.model.resources import Resource

# cgroup v2's one tree. On v1, each tree goes by its controller's name.
UNIFIED = "unified"
# The v1 tree that counts CPU time. It limits nothing.
ACCOUNTING = "cpuacct"

TREES = (UNIFIED, "cpu", ACCOUNTING, "memory", "pids", "cpuset")

# Read for the container and for each of its ancestors.
CAP_FILES = {
    UNIFIED: ("cpu.max", "cpuset.cpus.effective", "memory.max", "memory.high", "memory.swap.max", "pids.max"),
    "cpu": ("cpu.cfs_quota_us", "cpu.cfs_period_us"),
    "memory": ("memory.limit_in_bytes", "memory.memsw.limit_in_bytes"),
    "pids": ("pids.max",),
    "cpuset": ("cpuset.effective_cpus",),
}
_PIDS_COUNTERS = ("pids.current", "pids.peak", "pids.events")
COUNTER_FILES = {
    UNIFIED: (
        *("cpu.stat", "memory.events", "memory.current", "memory.peak", "memory.swap.current", "memory.stat"),
        *_PIDS_COUNTERS,
    ),
    "cpu": ("cpu.stat",),
    ACCOUNTING: ("cpuacct.usage",),
    "memory": (
        *("memory.oom_control", "memory.usage_in_bytes", "memory.max_usage_in_bytes", "memory.stat"),
        *("memory.failcnt", "memory.memsw.failcnt"),
    ),
    "pids": _PIDS_COUNTERS,
}
# The lines of memory.stat that are kept, on cgroup v1 and then on v2. It has some 60.
_EITHER = "shmem|(in)?active_file|workingset_refault_(file|anon)|pgmajfault"
KEPT_STATS = f"(total_(rss|cache|swap|{_EITHER})|slab_reclaimable|{_EITHER}) "
_KEPT_STAT = re.compile(rf"\n({KEPT_STATS}\d+)")
# Read only where a hop has the setting.
SETTING_FILES: dict[Resource, dict[str, tuple[str, ...]]] = {
    "cpuset": {UNIFIED: ("cpuset.cpus",), "cpuset": ("cpuset.cpus",)},
    "cpu_shares": {UNIFIED: ("cpu.weight",), "cpu": ("cpu.shares",)},
    "memory_reservation": {UNIFIED: ("memory.low",), "memory": ("memory.soft_limit_in_bytes",)},
}

# ID, docker-ID.scope or libpod-ID, but not Podman's monitor. crun keeps the limits in its `container`.
_CONTAINER_CGROUP = re.compile(r"(?<!conmon)[/:-]([0-9a-f]{64})(?:\.scope(?:/container)?)?(?=/|$)")


class UnreadError(Exception):
    """Why a cgroup could not be read."""


def settings_of(observation: Observation) -> tuple[Resource, ...]:
    hops = observation.hops.values()
    return tuple(each for each in SETTING_FILES if any(hop.amount(each) is not None for hop in hops))


def own_files(tree: str, settings: tuple[Resource, ...]) -> tuple[str, ...]:
    extra = (name for setting in settings for name in SETTING_FILES[setting].get(tree, ()))
    return (*CAP_FILES.get(tree, ()), *COUNTER_FILES.get(tree, ()), *extra)


def kept_stats(text: str) -> str:
    """On cgroup v1, only the `total_` lines count what is below the cgroup too."""
    lines = [found[0] for found in _KEPT_STAT.findall(f"\n{text}")]
    return "".join(f"{line}\n" for line in [line for line in lines if line.startswith("total_")] or lines)


def containers_on(path: str) -> dict[str, str]:
    """The cgroup of each container that the path leads through, by the container's ID."""
    return {found[1]: path[: found.end()] for found in _CONTAINER_CGROUP.finditer(path)}


def ancestors_of(path: str) -> Iterator[str]:
    while path != "/":
        path = path.rpartition("/")[0] or "/"
        yield path
