"""This machine's controllers, delegation and swap, where the engine runs on it."""

import os
from pathlib import Path

from auditor.kernel.layout import UNIFIED
from auditor.kernel.local import LocalKernel, read_text
from auditor.model.diagnosis import Machine
from auditor.model.host import Host

_BOOT_OPTIONS = ("cgroup_", "swapaccount", "systemd.unified_cgroup_hierarchy")


def machine_of(host: Host) -> Machine | None:
    here = os.uname()
    # Docker Desktop has a local socket, and another name and kernel.
    if host.endpoint.is_remote or (host.name, host.kernel_version) != (here.nodename, here.release):
        return None
    kernel = LocalKernel()
    try:
        unified = kernel.mounts.get(UNIFIED)
        controllers = _controllers(unified.point) if unified else tuple(sorted(kernel.mounts))
        return (
            Machine(
                controllers=controllers,
                delegated=_delegated(host, unified.point) if host.rootless and unified else None,
                boot_options=tuple(
                    word for word in read_text("/proc/cmdline").split() if word.startswith(_BOOT_OPTIONS)
                ),
                swap_bytes=kernel.swap_bytes,
            )
            if controllers
            else None
        )
    except OSError:
        return None


def _controllers(cgroup: str) -> tuple[str, ...]:
    return tuple(read_text(f"{cgroup}/cgroup.controllers").split())


def _delegated(host: Host, root: str) -> tuple[str, ...]:
    user = Path(host.endpoint.url.removeprefix("unix://")).stat().st_uid
    try:
        return _controllers(f"{root}/user.slice/user-{user}.slice/user@{user}.service")
    except FileNotFoundError:
        return ()
