"""The parts of the engine's replies that we read. Of a command and an environment, only sizes get further."""

from datetime import datetime

from msgspec import Struct, ValidationError, convert, field, structs

from auditor.model.observation import State
from auditor.model.record import HostConfig
from auditor.model.resources import Resources, quota_nano_cpus
from auditor.model.workload import Port


class Reply(Struct, frozen=True, rename="pascal"):
    pass


class Created(Reply, frozen=True):
    id: str
    warnings: list[str] | None = None


class ResourceFields(Reply, frozen=True):
    """HostConfig's resource fields. The engine spells "not set" as null, 0 or -1."""

    memory: int | None = None
    nano_cpus: int | None = None
    pids_limit: int | None = None
    memory_swap: int | None = None
    memory_reservation: int | None = None
    cpu_quota: int | None = None
    cpu_period: int | None = None
    cpu_shares: int | None = None
    cpuset_cpus: str | None = None
    cgroup_parent: str | None = None
    oom_kill_disable: bool | None = None

    def as_given(self) -> HostConfig:
        return dict(zip(ResourceFields.__struct_encode_fields__, structs.astuple(self), strict=False))

    def resources(self) -> Resources:
        quota, period = _positive(self.cpu_quota), _positive(self.cpu_period)
        return Resources(
            nano_cpus=_positive(self.nano_cpus) or quota_nano_cpus(quota, period),
            memory_bytes=_positive(self.memory),
            pids=_positive(self.pids_limit),
            memory_swap_bytes=self.memory_swap or None,
            cpuset=self.cpuset_cpus or None,
            cpu_shares=_positive(self.cpu_shares),
            memory_reservation_bytes=_positive(self.memory_reservation),
            cpu_quota=quota,
            cpu_period=period,
        )


class _TmpfsOptions(Reply, frozen=True):
    size_bytes: int = 0


class _AskedMount(Reply, frozen=True):
    tmpfs_options: _TmpfsOptions | None = None


class _HostConfig(ResourceFields, frozen=True):
    runtime: str | None = None
    privileged: bool = False
    security_opt: list[str] | None = None
    ipc_mode: str | None = None
    shm_size: int | None = None
    tmpfs: dict[str, str] | None = None
    mounts: list[_AskedMount] | None = None


def _positive(value: int | None) -> int | None:
    return value if value is not None and value > 0 else None


class ContainerState(Reply, frozen=True):
    status: str = ""
    pid: int = 0
    exit_code: int = 0
    error: str = ""
    started_at: str = ""
    finished_at: str = ""
    oom_killed: bool = field(default=False, name="OOMKilled")

    @property
    def command_unrunnable(self) -> bool:
        """The engine gives these codes for any "permission denied" too, so the runtime's words decide."""
        return self.exit_code in (126, 127) and "exec" in self.error


class _Config(Reply, frozen=True):
    env: list[str] | None = None
    labels: dict[str, str] | None = None


class _Binding(Reply, frozen=True):
    host_port: str = ""


class _NetworkSettings(Reply, frozen=True):
    ports: dict[str, list[_Binding] | None] | None = None


class Mount(Reply, frozen=True):
    type: str = ""
    name: str = ""
    source: str = ""
    writable: bool = field(default=False, name="RW")


class Inspection(Reply, frozen=True):
    id: str
    name: str
    state: ContainerState
    host_config: _HostConfig
    path: str = ""
    args: list[str] | None = None
    restart_count: int = 0
    mounts: list[Mount] | None = None
    created: str = ""
    config: _Config = _Config()
    network_settings: _NetworkSettings | None = None

    @property
    def labels(self) -> dict[str, str]:
        return self.config.labels or {}

    @property
    def created_at(self) -> float | None:
        try:
            return datetime.fromisoformat(self.created).timestamp()
        except ValueError:
            return None

    @property
    def phase(self) -> State:
        status = self.state.status
        if status in ("running", "paused") and self.state.pid:
            return "paused" if status == "paused" else "running"
        if status in ("running", "restarting") or (status == "created" and not self.state.error):
            return "unsettled"
        return "vanished" if status == "removing" else "not-running"

    @property
    def ports(self) -> tuple[Port, ...]:
        """The published ports, each once although the engine lists IPv4 and IPv6 apart."""
        published = (self.network_settings and self.network_settings.ports) or {}
        found = {
            Port(key.partition("/")[2], int(key.partition("/")[0]), int(binding.host_port)): None
            for key, bindings in published.items()
            for binding in bindings or ()
            if binding.host_port
        }
        return tuple(found)


class ListedContainer(Reply, frozen=True):
    id: str
    names: list[str] | None = None
    labels: dict[str, str] | None = None
    state: str = ""
    mounts: list[Mount] | None = None
    image_id: str = field(default="", name="ImageID")

    @property
    def name(self) -> str:
        # A legacy link adds names of the form /other/alias.
        return min(self.names or [""], key=lambda name: name.count("/")).lstrip("/")


class Image(Reply, frozen=True):
    id: str
    repo_tags: list[str] | None = None
    labels: dict[str, str] | None = None


def limits_in(host_config: HostConfig) -> Resources | None:
    try:
        return convert(host_config, ResourceFields).resources()
    except ValidationError:
        return None
