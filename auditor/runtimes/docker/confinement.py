"""What an inspection says of how far a container's cgroup can be believed."""

import re

from auditor.model.host import Host
from auditor.model.observation import SharedCap
from auditor.model.resources import RESOURCES, Resource
from auditor.runtimes.docker.replies import Inspection

_PODMAN_PIDS = 2048
_GVISOR = re.compile("runsc|gvisor")
_VIRTUAL_MACHINE = re.compile("kata|firecracker|krun")
_WRITABLE_OPTION = re.compile(r"writable-cgroups(?:[=:]true)?$|unmask=(?:ALL|all|.*/sys/fs/cgroup)")
_CGROUPS = "/sys/fs/cgroup"
# Before this, a read-only bind left the mounts under it writable.
_RECURSIVE_READ_ONLY = "1.44"


def unverifiable(inspection: Inspection, host: Host) -> dict[Resource, str]:
    name = inspection.host_config.runtime or ""
    program = host.runtimes.get(name, name)
    if _GVISOR.search(program):
        return {"pids": f"it runs in gVisor ({name}), whose cgroup counts the sandbox's threads instead"}
    if _VIRTUAL_MACHINE.search(program):
        return dict.fromkeys(RESOURCES, f"it runs in a virtual machine ({name}), with a kernel of its own")
    return {}


def default_pids(inspection: Inspection, host: Host) -> SharedCap | None:
    if host.product == "podman" and inspection.host_config.pids_limit == _PODMAN_PIDS:
        return SharedCap(_PODMAN_PIDS, "Podman's default")
    return None


def writable_by(inspection: Inspection, host: Host) -> str | None:
    if inspection.host_config.privileged:
        return "it is privileged"
    for mount in inspection.mounts or ():
        source = mount.source.rstrip("/")
        reaches = f"{source}/".startswith(f"{_CGROUPS}/") or _CGROUPS.startswith(f"{source}/")
        only_top = source == _CGROUPS and host.cgroup_version == 1 and host.api_version < _RECURSIVE_READ_ONLY
        if mount.type == "bind" and reaches and (mount.writable or only_top):
            return f"its mount of the host's {source or '/'} leaves the cgroup files writable"
    if any(map(_WRITABLE_OPTION.match, inspection.host_config.security_opt or ())):
        return "a security option makes its cgroup writable"
    return None
