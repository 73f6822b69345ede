"""What keeps a private cluster off the host: its own cgroups, and a read-only view of all other settings."""

from pathlib import Path

_ROOT = Path("/sys/fs/cgroup")
_NEEDED_BY_KUBELET = ("cpu", "cpuset", "hugetlb", "memory", "pids")

# It runs in the cluster's folder and mount namespace, before any daemon. The arguments are the cluster's
# cgroup in each v1 hierarchy. A kubelet insists on six sysctls, so it is shown files that hold them.
SCRIPT = """
mount --bind -o ro /proc/sys /proc/sys
mkdir sysctl
for setting in vm/overcommit_memory=1 vm/panic_on_oom=0 kernel/panic=10 kernel/panic_on_oops=1 \\
    kernel/keys/root_maxkeys=1000000 kernel/keys/root_maxbytes=25000000; do
    key=${setting%=*}
    echo "${setting#*=}" > "sysctl/${key##*/}"
    mount --bind "sysctl/${key##*/}" "/proc/sys/$key"
done
mount -o remount,bind,ro /sys
for own in "$@"; do
    mount --bind "$own" "$own"
    mount -o remount,bind,ro "${own%/*}"
done
# On cgroup v2 runc refuses to cross a mount, so only the one file of the root's that it writes is closed.
root_controls=/sys/fs/cgroup/cgroup.subtree_control
[ ! -e $root_controls ] || mount --bind -o ro $root_controls $root_controls
"""


def _is_unified() -> bool:
    return (_ROOT / "cgroup.controllers").exists()


def v1_hierarchies() -> list[Path]:
    if _is_unified():
        return []
    return sorted(each.parent for each in _ROOT.glob("*/cgroup.procs") if not each.parent.is_symlink())


def withheld_controllers() -> list[str]:
    """Those that a kubelet needs and the root of cgroup v2 does not pass on. It is not ours to change."""
    if not _is_unified():
        return []
    present = (_ROOT / "cgroup.controllers").read_text().split()
    passed_on = (_ROOT / "cgroup.subtree_control").read_text().split()
    return [
        each
        for each in _NEEDED_BY_KUBELET
        if each not in passed_on and (each in present or each != "hugetlb")
    ]


def make_cgroup(name: str) -> None:
    """In every hierarchy, and ready to have children."""
    for hierarchy in v1_hierarchies():
        cgroup = hierarchy / name
        cgroup.mkdir()
        # A new cpuset is empty, and takes no process until it is filled.
        if (cgroup / "cpuset.cpu_exclusive").exists():
            for file in ("cpuset.cpus", "cpuset.mems"):
                (cgroup / file).write_text((cgroup.parent / file).read_text())
    if _is_unified():
        cgroup = _ROOT / name
        cgroup.mkdir()
        controllers = (cgroup / "cgroup.controllers").read_text().split()
        (cgroup / "cgroup.subtree_control").write_text(" ".join(f"+{each}" for each in controllers))
