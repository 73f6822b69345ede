"""A container as its runtime knows it, whether a scan listed it or a run deployed it."""

from typing import Any, Literal, NamedTuple

from msgspec import Struct
from msgspec.structs import replace

from auditor.model.observation import Check, Observation
from auditor.model.placement import Placement
from auditor.model.record import HostConfig, WantedLimits
from auditor.model.resources import Requests, Resources
from auditor.model.workload import Container, Workload

# As a listing has it. A `live` one runs, or is about to.
Phase = Literal["live", "stopped", "succeeded"]


class ServiceName(NamedTuple):
    """What a deployer calls a workload."""

    deployer: str
    # A Compose project, a stack or a namespace. Empty where there is none.
    project: str
    name: str


class CountScope(NamedTuple):
    """Where a declared count of replicas applies."""

    kind: Literal["host", "cluster", "fleet"]
    # The host, or the one that spoke for the cluster. Unset where none did.
    engine: int | None = None
    namespace: str = ""


class Expected(NamedTuple):
    """What a runtime knows of a declared container's replicas in one scope."""

    # Unset where any count is right, as under an autoscaler.
    replicas: int | None
    # Why one is absent, and what to do.
    reason: str = ""
    advice: str | None = None
    # How many its deployer wants. More than that are on their way out.
    deployed: int | None = None
    is_doubtful: bool = False


class CgroupRef(NamedTuple):
    """Where to look for a container's cgroup."""

    container_id: str
    # Its first process, as its host numbers it.
    pid: int = 0


class Command(NamedTuple):
    """It may hold secrets, and reaches no record."""

    words: tuple[str, ...]
    # Only the variables that bear on memory.
    environment: dict[str, str]
    # The file that runs, where that is known.
    executable: str = ""


class Launch(NamedTuple):
    """What a container was told to run, and what runs in it."""

    declared: Command
    # Its first process comes first. Empty where they are out of sight.
    running: tuple[Command, ...] = ()
    # Something hints at a program with a memory setting.
    is_promising: bool = False
    # It has stopped at least once.
    has_ended: bool = False


class Declaration(NamedTuple):
    workload: Workload
    container: Container


class Instance(Struct, frozen=True, kw_only=True):
    """Or the place where one should be. Its labels are for matching and filtering, and reach no record."""

    # What stands for its workload's name where no file declares one.
    workload: str
    placement: Placement
    # All but `declared`, which comes from `declaration`.
    observation: Observation
    declaration: Declaration | None = None
    # What the configuration says of it.
    wanted: WantedLimits | None = None
    path: str = "scan"
    # An index into its runtime's hosts.
    engine: int = 0
    id: str | None = None
    name: str | None = None
    cgroup: CgroupRef | None = None
    launch: Launch | None = None
    host_config: HostConfig = {}
    labels: dict[str, str] = {}
    service: ServiceName | None = None
    namespace: str | None = None
    pod: str | None = None
    # Its name within its pod.
    container: str | None = None
    # Its deployer's number for it, which outlasts the container.
    number: int | None = None
    # In seconds since 1970.
    created: float = 0
    phase: Phase = "live"
    # A rollout that is making progress will replace it, so it is held to its own spec and is not counted.
    outgoing: bool = False
    # Its orchestrator wants it running, so its absence is a finding even where no file declares it.
    meant_to_run: bool = False
    # It is starting, ending or changing as it should. It counts as a replica, and a scan does not judge it.
    passing: bool = False
    # Its platform added it to a pod, so no file is expected to declare it.
    injected: bool = False
    scope: CountScope = CountScope("fleet")
    # What its scheduler has booked for it.
    requests: Requests = Requests()
    # Kept by a runtime that had to judge it, so that it is not judged twice.
    checks: tuple[Check, ...] = ()

    @property
    def declared(self) -> Resources | None:
        """The configuration gives the amounts that no file does."""
        in_file = self.declaration.container.resources if self.declaration else None
        if in_file and self.namespace and self.declaration and (whole := self.declaration.workload.whole):
            # A pod's limits are copied to each container that has none.
            in_file = in_file.filled_from(whole.resources.limits)
        if self.outgoing:
            return None
        if self.wanted is None:
            return in_file
        return (in_file or self._unstated(self.wanted)).filled_from(self.wanted.limits)

    def _unstated(self, wanted: WantedLimits) -> Resources:
        """What the configuration is silent on is still held to its first hop, as with no declaration."""
        first = next(iter(self.observation.hops.values()), Resources()).without((*wanted.lines, "swap"))
        if self.observation.default_pids and first.pids == self.observation.default_pids.amount:
            first = first.without(("pids",))
        return first if first.nano_cpus else replace(first, cpu_quota=None, cpu_period=None)

    @property
    def full_name(self) -> str | None:
        if self.service and self.service.project:
            return f"{self.service.project}/{self.service.name}"
        return self.declaration.workload.full_name if self.declaration else None

    @property
    def is_running(self) -> bool:
        return self.observation.state in ("running", "paused")

    def seen(self, **changes: Any) -> "Instance":
        return replace(self, observation=replace(self.observation, **changes), checks=())
