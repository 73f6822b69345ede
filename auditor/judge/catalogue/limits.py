"""Limits in effect."""

from auditor.judge.catalogue import Rule

LIMIT_MISSING = Rule(
    "limit-missing",
    "error",
    "",
    "A declared limit is not in effect. The message names the hop that lost it. `info` where `--expect` "
    "names this verdict.",
)
LIMIT_DIFFERENT = Rule(
    "limit-different",
    "error",
    "",
    "A limit is in effect and is not the declared one, or a probe got past it. `info` where expected.",
)
PARENT_CGROUP_TIGHTER = Rule(
    "parent-cgroup-tighter",
    "error",
    "",
    "The container's own limit is right, and a parent cgroup's is tighter.",
)
HOST_CANNOT_ENFORCE = Rule(
    "host-cannot-enforce",
    "error",
    "",
    "The host lacks the controller, or `direct` lost the limit too. Also from `doctor`.",
)
REPLICA_NOT_RUNNING = Rule(
    "replica-not-running",
    "error",
    "",
    "The replica was rejected, is pending, has exited or is absent. `info` where expected.",
)
LIMIT_REQUIRED = Rule(
    "limit-required",
    "error",
    "",
    "`--require` names a resource on which the container has no limit of its own.",
)
EXPECTATION_UNMET = Rule(
    "expectation-unmet",
    "error",
    "",
    "A limit is in order where `--expect` named another verdict. `unchecked` where the status would "
    "otherwise be 3.",
)
NOTHING_CHECKED = Rule(
    "nothing-checked",
    "unchecked",
    "",
    "There is no replica, no declared limit, or none on a path that `--expect` names.",
)
REPLICA_UNCHECKED = Rule(
    "replica-unchecked",
    "unchecked",
    "",
    "The container vanished or was restarting, or the host could not try it.",
)
LIMIT_UNTRIED = Rule(
    "limit-untried",
    "unchecked",
    "",
    "A CPU limit or cpuset asks for CPUs that this host does not have. The other limits were checked.",
)
KERNEL_UNREAD = Rule(
    "kernel-unread",
    "unchecked",
    "",
    "The engine has the value and the kernel's is unknown. `info` with `--allow-unverified`.",
)
PROBE_INCONCLUSIVE = Rule("probe-inconclusive", "unchecked", "", "A probe was skipped or could not tell.")
SWAP_OPEN = Rule(
    "swap-open",
    "warning",
    "",
    "The host has swap and the memory limit leaves it open. The message has the real ceiling. Also from "
    "`doctor`.",
)
LIMIT_ABOVE_HOST = Rule(
    "limit-above-host", "warning", "", "A limit is above the host's size, so it caps nothing."
)
UNIT_SLIP = Rule(
    "unit-slip",
    "warning",
    "",
    "A value changes between hops by exactly a unit's ratio, or NanoCpus is too small for any quota.",
)
LIMIT_UNDECLARED = Rule(
    "limit-undeclared", "warning", "", "The container has a limit of its own that nothing declares."
)
ENGINE_DISAGREES = Rule(
    "engine-disagrees",
    "warning",
    "",
    "The kernel holds the declared value and HostConfig has another, which a restart will apply.",
)
SOFT_SETTING_LOST = Rule(
    "soft-setting-lost", "warning", "", "CPU shares or a memory reservation did not arrive."
)
HOST_LACKS_SETTING = Rule(
    "host-lacks-setting",
    "warning",
    "",
    "`doctor`: the host cannot apply swap limits, cpusets, shares or reservations. `info` for swap limits"
    " on a host with no swap.",
)
SETTING_NOT_TRIED = Rule(
    "setting-not-tried",
    "warning",
    "",
    "A stand-in leaves out a setting that bears on limits, such as `cgroup_parent` or a pod-level limit.",
)
CPUSET_TIGHTER = Rule("cpuset-tighter", "warning", "", "")
LIMIT_CHANGEABLE = Rule("limit-changeable", "warning", "", "")
PROCESS_OUTSIDE_CGROUP = Rule("process-outside-cgroup", "error", "", "")
