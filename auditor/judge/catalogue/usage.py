"""Usage: from `scan`, where a limit holds and still hurts."""

from auditor.judge.catalogue import Rule

# fmt: off
OUT_OF_MEMORY = Rule("out-of-memory", "warning", "A container ran out of memory",
    "The container, or a process in it, was OOM-killed, also before a restart or so that it stays stopped;"
    " or it hangs at its limit. It is `info` where that was long ago.")
KILLED_FROM_ABOVE = Rule("killed-from-above", "warning", "A container was killed below its own limit",
    "A parent cgroup or the host ran out of memory, so a higher limit would not help. It is `info` where"
    " that was long ago.")
NEAR_LIMIT = Rule("near-limit", "warning", "A container is near its limit",
    "Its pids, or memory that cannot be reclaimed, are at 90% of the limit or more.")
MEMORY_THRASHING = Rule("memory-thrashing", "warning", "A container is thrashing",
    "It is at its memory limit, and reads the same pages back again and again.")
FORKS_REFUSED = Rule("forks-refused", "warning", "A fork was refused",
    "A pids limit has refused it a process or a thread. It is `info` where that is rarer than once a week.")
CPU_THROTTLED = Rule("cpu-throttled", "warning", "A container is throttled",
    "It is being throttled now, or was in a fifth of its periods since it started. It is `info` where a"
    " smaller total is all that is known.")
SETTING_ABOVE_LIMIT = Rule("setting-above-limit", "warning", "A setting permits more than the limit",
    "A heap, buffer or tmpfs may grow past the memory limit. `validate` gives it too. It is `info` for a"
    " variable whose program is not known to run.")
# fmt: on

HURTING = frozenset(each.code for each in tuple(vars().values()) if isinstance(each, Rule))
