"""Ask an engine what it is."""

import hashlib

from msgspec import Struct, field

from auditor.lab.errors import EngineError, RefusedError
from auditor.model.host import Endpoint, Host
from auditor.model.resources import Resource
from auditor.privacy import without_credentials
from auditor.runtimes.docker.api import Api
from auditor.runtimes.docker.hops import HOPS, PODMAN_HOPS
from auditor.runtimes.docker.replies import Created, Reply

# A later API may drop or change a field, and a limit that is absent reads as none.
_NEWEST_API = "1.52"
# Its /info flag, for each resource that an engine may be unable to limit.
_ABILITIES: dict[Resource, str] = {
    "cpu": "cpu_cfs_quota",
    "memory": "memory_limit",
    "pids": "pids_limit",
    "swap": "swap_limit",
    "cpuset": "cpuset",
    "cpu_shares": "cpu_shares",
    "memory_reservation": "memory_limit",
}


class _Component(Reply, frozen=True):
    name: str = ""


class Version(Reply, frozen=True):
    api_version: str
    oldest_api_version: str = field(default="", name="MinAPIVersion")
    components: list[_Component] | None = None

    @property
    def agreed(self) -> str:
        """The newest API that both sides know. With none in common, it is the engine's oldest."""
        return max(min(self.api_version, _NEWEST_API, key=_numbers), self.oldest_api_version, key=_numbers)


def _numbers(version: str) -> list[int]:
    return [int(part) for part in version.split(".") if part.isdecimal()]


class _Swarm(Reply, frozen=True):
    node_id: str = field(default="", name="NodeID")
    control_available: bool = False
    nodes: int = 0


class _Runtime(Struct, frozen=True, rename="camel"):
    path: str = ""
    runtime_type: str = ""


class Info(Reply, frozen=True):
    id: str = field(default="", name="ID")
    name: str = ""
    docker_root_dir: str = ""
    server_version: str = ""
    operating_system: str = ""
    os_type: str = field(default="linux", name="OSType")
    kernel_version: str = ""
    architecture: str = ""
    cpus: int = field(default=0, name="NCPU")
    mem_total: int = 0
    cgroup_version: str = ""
    cgroup_driver: str = ""
    security_options: list[str] | None = None
    # Podman 4 says it only here.
    rootless: bool = False
    warnings: list[str] | None = None
    swarm: _Swarm | None = None
    runtimes: dict[str, _Runtime] | None = None
    memory_limit: bool = True
    swap_limit: bool = True
    pids_limit: bool = True
    cpu_cfs_quota: bool = True
    cpu_shares: bool = field(default=True, name="CPUShares")
    cpuset: bool = field(default=True, name="CPUSet")


def describe(api: Api) -> Host:
    """Agree on an API version with the engine, and describe it."""
    api.version = ""
    version = api.get("/version", Version)
    api.version = version.agreed
    info = api.get("/info", Info)
    if info.os_type != "linux":
        raise EngineError(
            f"The engine at {api.endpoint.url} runs {info.os_type} containers, which have no cgroups."
        )
    # Engines on one machine can share /info's ID. The `none` network gets its ID once for each data root.
    try:
        data_root_mark = api.get("/networks/none", Created).id
    except RefusedError as error:
        # Podman has no such network, and a proxy that allows only some calls may forbid this one.
        if error.http_status not in (403, 404):
            raise
        data_root_mark = ""
    return host_of(api.endpoint, version, info, data_root_mark)


def host_of(endpoint: Endpoint, version: Version, info: Info, data_root_mark: str = "") -> Host:
    podman = any("podman" in component.name.lower() for component in version.components or ())
    # Podman makes up a new ID on every call.
    marks = (info.name, info.docker_root_dir, data_root_mark or ("" if podman else info.id))
    swarm = info.swarm or _Swarm()
    rootless = info.rootless or "name=rootless" in (info.security_options or ())
    # Rootless, only systemd on cgroup v2 can make a cgroup. Docker then says `none`; Podman does not.
    powerless = rootless and (info.cgroup_driver != "systemd" or info.cgroup_version == "1")
    programs = {
        name: (each.path or each.runtime_type).rpartition("/")[2]
        for name, each in (info.runtimes or {}).items()
    }
    return Host(
        endpoint=endpoint,
        identity=hashlib.sha256("\0".join(marks).encode()).hexdigest()[:32],
        name=info.name,
        product="podman" if podman else "docker",
        version=info.server_version,
        api_version=version.agreed,
        operating_system=info.operating_system,
        kernel_version=info.kernel_version,
        architecture=info.architecture,
        cpus=info.cpus,
        memory_bytes=info.mem_total,
        cgroup_version=int(info.cgroup_version) if info.cgroup_version.isdecimal() else None,
        cgroup_driver="none" if powerless else info.cgroup_driver,
        rootless=rootless,
        # The snap sees its own base as the system, wherever its data root has been moved.
        snap=info.docker_root_dir.startswith("/var/snap/") or info.operating_system.startswith("Ubuntu Core"),
        runtimes={name: program for name, program in programs.items() if program not in name},
        cannot_limit=tuple(resource for resource, flag in _ABILITIES.items() if not getattr(info, flag)),
        warnings=tuple(without_credentials(warning) for warning in info.warnings or ()),
        swarm_node_id=swarm.node_id or None,
        swarm_manager=swarm.control_available,
        swarm_nodes=swarm.nodes,
        hops=PODMAN_HOPS if podman else HOPS,
    )
