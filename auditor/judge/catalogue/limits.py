"""Limits in effect: from `run`, `scan` and `doctor`."""

from auditor.judge.catalogue import Rule

# fmt: off
LIMIT_MISSING = Rule("limit-missing", "error", "A limit is missing",
    "A declared limit is not in effect. The message names the hop that lost it. `info` where `--expect`"
    " names this verdict.")
LIMIT_DIFFERENT = Rule("limit-different", "error", "A limit is not as declared",
    "A limit is in effect and is not the declared one, or a probe got past it. `info` where expected.")
PARENT_CGROUP_TIGHTER = Rule("parent-cgroup-tighter", "error", "A parent cgroup is tighter",
    "The container's own limit is right, and a parent cgroup's is tighter. `info` where expected, or where"
    " it cuts only the engine's default allowance of swap.")
HOST_CANNOT_ENFORCE = Rule("host-cannot-enforce", "error", "The host cannot enforce a limit",
    "The host lacks the controller, its kubelet is set not to apply the limit, or `direct` lost it too."
    " `info` where expected. Also from"
    " `doctor`.")
REPLICA_NOT_RUNNING = Rule("replica-not-running", "error", "A replica is not running",
    "The replica was rejected, is pending, has exited or is absent. `info` where expected.")
LIMIT_REQUIRED = Rule("limit-required", "error", "A required limit is not set",
    "`--require` names a resource on which the container has no limit of its own. Also from `validate`.")
EXPECTATION_UNMET = Rule("expectation-unmet", "error", "A verdict is not as expected",
    "A limit is in order where `--expect` named another verdict. `unchecked` where the status would"
    " otherwise be 3.")
NOTHING_CHECKED = Rule("nothing-checked", "unchecked", "Nothing was checked",
    "There is no replica, no declared limit, or none on a path that `--expect` names.")
REPLICA_UNCHECKED = Rule("replica-unchecked", "unchecked", "A replica was not checked",
    "The container vanished or was restarting, or the host could not try it.")
LIMIT_UNTRIED = Rule("limit-untried", "unchecked", "A limit could not be tried",
    "A CPU limit or cpuset asks for CPUs that this host does not have, or only Nomad can settle a limit."
    " The other limits were checked.")
KERNEL_UNREAD = Rule("kernel-unread", "unchecked", "The kernel was not read",
    "The engine has the value and the kernel's is unknown. `info` with `--allow-unverified`.")
PROBE_INCONCLUSIVE = Rule("probe-inconclusive", "unchecked", "A limit was not proved",
    "A probe was skipped or could not tell.")
SWAP_OPEN = Rule("swap-open", "warning", "Swap is left open",
    "The host has swap and the memory limit leaves it open. The message has the real ceiling. Also from"
    " `doctor`.")
LIMIT_ABOVE_HOST = Rule("limit-above-host", "warning", "A limit caps nothing",
    "A limit is all that the host has, or more.")
LIMIT_RAISED = Rule("limit-raised", "warning", "A CPU limit is below the least quota",
    "Kubernetes raises a CPU limit under 10m to 10m.")
LIMIT_ZERO = Rule("limit-zero", "warning", "A limit is zero",
    "A running pod has a limit of 0, which Kubernetes takes as none.")
UNIT_SLIP = Rule("unit-slip", "warning", "A unit was lost",
    "A value changes between hops by exactly a unit's ratio, or NanoCpus is too small for any quota.")
LIMIT_UNDECLARED = Rule("limit-undeclared", "warning", "A limit is not declared",
    "The container has a limit of its own that nothing declares.")
ENGINE_DISAGREES = Rule("engine-disagrees", "warning", "A restart will change a limit",
    "The kernel holds the declared value and the engine has another, which a restart will apply.")
SOFT_SETTING_LOST = Rule("soft-setting-lost", "warning", "A soft setting was lost",
    "CPU shares or a memory reservation did not arrive.")
HOST_LACKS_SETTING = Rule("host-lacks-setting", "warning", "The host lacks a setting",
    "`doctor`: the host cannot apply swap limits, cpusets, shares or reservations. `info` for swap limits"
    " on a host with no swap.")
SETTING_NOT_TRIED = Rule("setting-not-tried", "warning", "A setting was not tried",
    "A stand-in leaves out a setting that bears on limits, such as `cgroup_parent`. `info` for a limit"
    " under which no probe can run.")
LABELS_NOT_TRIED = Rule("labels-not-tried", "info", "Rules that select on labels were not tried",
    "A stand-in pod on your cluster has none of the workload's labels, so a rule that selects on them"
    " did not apply.")
PARENTS_UNREAD = Rule("parents-unread", "warning", "The cgroups above a container were not read",
    "The node's page could not be read, so a stand-in read its own cgroup. It cannot see its pod's or any"
    " above.")
CPUSET_TIGHTER = Rule("cpuset-tighter", "warning", "A cpuset is the real ceiling",
    "The container's own cpuset has fewer CPUs than its CPU limit allows.")
LIMIT_CHANGEABLE = Rule("limit-changeable", "warning", "A container can change its limits",
    "It is privileged, or has a writable mount of the cgroup files.")
PROCESS_OUTSIDE_CGROUP = Rule("process-outside-cgroup", "error", "A process escapes its limits",
    "A process of the container is outside its cgroup, and so not under its limit. `info` where expected.")
