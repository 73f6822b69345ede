"""What a cgroup's counters say, on cgroup v1 or v2. Each is `None` where its file or line is absent."""

from collections.abc import Mapping
from functools import lru_cache
from typing import NamedTuple

from msgspec import Struct

from auditor.kernel.cgroup import Files, number
from auditor.model.observation import Observation


class Memory(Struct, frozen=True):
    charged: int | None
    working_set: int | None
    peak: int | None
    # What the kernel cannot drop to make room: all but page cache, with what is in swap.
    held: int | None
    # The part of that which is tmpfs or shared memory.
    shared: int
    # Pages that were dropped, and then read back.
    refaults: int
    kills: int | None
    # The times that it came up against its own limit.
    limit_hits: int | None
    # The times that nothing could then be freed. Only cgroup v2 counts them.
    own_ooms: int | None
    hangs: bool


class Cpu(NamedTuple):
    nanoseconds: int | None
    # Only those in which it ran.
    periods: int
    throttled: int


class Pids(NamedTuple):
    current: int | None
    peak: int | None
    refused: int


def counters_of(seen: Observation) -> Files:
    return seen.kernel.files if seen.kernel else seen.stats.counters if seen.stats else {}


@lru_cache(maxsize=64)
def _lines(text: str) -> Mapping[str, int]:
    words = text.split()
    pairs = zip(words[::2], words[1::2], strict=False)
    # cgroup v1's `total_` lines count the cgroups below it too, as all of v2's do.
    return {
        key.removeprefix("total_"): int(value)
        for key, value in pairs
        if value.isdecimal() and len(value) < 21
    }


def memory_of(files: Files) -> Memory:
    stat = _lines(files.get("memory.stat", ""))
    events = _lines(files.get("memory.events") or files.get("memory.oom_control", ""))
    charged = number(files.get("memory.current") or files.get("memory.usage_in_bytes"))
    working_set = held = None
    shared = stat.get("shmem", 0)
    if charged is not None and "inactive_file" in stat:
        working_set = max(charged - stat["inactive_file"], 0)
    if charged is not None and "inactive_file" in stat and "active_file" in stat:
        droppable = stat["inactive_file"] + stat["active_file"]
        if "rss" in stat and "cache" in stat:
            # cgroup v1 does not say how much of the kernel's own memory is cache, so that is left out.
            held = max(stat["rss"] + stat["cache"] - droppable, 0) + stat.get("swap", 0)
            shared = stat.get("shmem", max(stat["cache"] - droppable, 0))
        elif "slab_reclaimable" in stat:
            swapped = number(files.get("memory.swap.current")) or 0
            held = max(charged - droppable - stat["slab_reclaimable"], 0) + swapped
    elif "rss" in stat:
        held = stat["rss"]
    refaults = stat.get("workingset_refault_file", stat.get("pgmajfault", 0))
    failures = number(files.get("memory.failcnt")), number(files.get("memory.memsw.failcnt"))
    return Memory(
        charged=charged,
        working_set=working_set,
        peak=number(files.get("memory.peak") or files.get("memory.max_usage_in_bytes")) or None,
        held=held,
        shared=shared,
        refaults=refaults + stat.get("workingset_refault_anon", 0),
        kills=events.get("oom_kill"),
        limit_hits=events.get("max") if failures[0] is None else sum(filter(None, failures)),
        own_ooms=events.get("oom"),
        hangs=bool(events.get("under_oom") and events.get("oom_kill_disable")),
    )


def cpu_of(files: Files) -> Cpu:
    stat = _lines(files.get("cpu.stat", ""))
    used = stat["usage_usec"] * 1000 if "usage_usec" in stat else number(files.get("cpuacct.usage"))
    return Cpu(used, stat.get("nr_periods", 0), stat.get("nr_throttled", 0))


def pids_of(files: Files) -> Pids:
    refused = _lines(files.get("pids.events", "")).get("max", 0)
    return Pids(number(files.get("pids.current")), number(files.get("pids.peak")), refused)
