"""The cgroup that holds a private engine: its daemons and its containers. Emptying it ends them all."""

import os
import signal
import time
from contextlib import suppress
from pathlib import Path

_ROOT = Path("/sys/fs/cgroup")
_PATIENCE = 20.0


def daemon_cgroup(name: str) -> Path:
    unified = (_ROOT / "cgroup.controllers").exists()
    return (_ROOT if unified else _ROOT / "pids") / name / "daemon"


def trees(name: str) -> list[Path]:
    """One for each hierarchy that has it."""
    parents = [_ROOT] if (_ROOT / "cgroup.controllers").exists() else _ROOT.glob("*")
    return [parent / name for parent in parents if not parent.is_symlink() and (parent / name).is_dir()]


def kill_members(cgroup: Path) -> None:
    with suppress(OSError):
        for pid in map(int, (cgroup / "cgroup.procs").read_text().split()):
            # 0 stands for a process in another PID namespace, and would mean our own group to kill().
            if pid > 0:
                with suppress(ProcessLookupError):
                    os.kill(pid, signal.SIGKILL)


def destroy(name: str) -> bool:
    """Kill every process under the cgroup and remove it. Says whether it is gone."""
    deadline = time.monotonic() + _PATIENCE
    while (roots := trees(name)) and time.monotonic() < deadline:
        # First, or the daemon would make cgroups as we remove them.
        kill_members(daemon_cgroup(name))
        for root in roots:
            for folder, _, files in os.walk(root, topdown=False):
                cgroup = Path(folder)
                kill_members(cgroup)
                with suppress(OSError):
                    if "freezer.state" in files:
                        # On cgroup v1 a paused process does not die until it is thawed.
                        (cgroup / "freezer.state").write_text("THAWED")
                    cgroup.rmdir()
        time.sleep(0.01)
    return not roots
