"""The evidence that a run or a scan leaves."""

from datetime import date
from typing import Literal

from msgspec import Struct

from auditor.model.host import Host
from auditor.model.observation import Check, Observation, Verdict
from auditor.model.placement import Placement
from auditor.model.resources import Limits, Requests, Resource
from auditor.model.result import Result
from auditor.model.workload import Dialect, Input, Origin

FORMAT = 2

HostConfig = dict[str, int | str | bool | None]


class Replica(Struct, frozen=True, kw_only=True):
    """One container, or the place where one should be."""

    workload: str
    # The container's name within a Kubernetes pod.
    container: str | None = None
    # With its project, stack or namespace in front, whether or not a file declares it.
    full_name: str | None = None
    # `scan` in a scan.
    path: str
    # Counted from 1.
    replica: int
    dialect: Dialect | None = None
    origin: Origin | None = None
    # Where each of its limits was written.
    origins: dict[Resource, Origin] = {}
    requests: Requests = Requests()
    placement: Placement
    # An index into the record's `engines`.
    engine: int = 0
    container_id: str | None = None
    container_name: str | None = None
    namespace: str | None = None
    pod: str | None = None
    # The resource fields of the engine's HostConfig, as it gave them.
    host_config: HostConfig = {}
    checks: tuple[Check, ...] = ()
    observation: Observation


class Deployer(Struct, frozen=True):
    """What one path put to the test."""

    path: str
    name: str
    # A model of a pipeline around a real engine, and not that pipeline itself.
    model: bool = False


class NodeSize(Struct, frozen=True):
    """A node that a nodes file describes."""

    name: str
    nano_cpus: int
    memory_bytes: int


class StandInImage(Struct, frozen=True):
    reference: str
    id: str
    source: Literal["named", "cached", "imported", "pulled"]


class Acceptance(Struct, frozen=True):
    """An entry of the configuration's `accept`."""

    code: str
    # A glob.
    workload: str
    reason: str
    resource: Resource | None = None
    # The last day, in UTC, on which it applies.
    until: date | None = None
    line: int | None = None


class WantedLimits(Struct, frozen=True):
    """An entry of the configuration's `limits`."""

    pattern: str
    limits: Limits
    line: int
    # That of each amount.
    lines: dict[Resource, int]


class Policy(Struct, frozen=True):
    """The options and the configuration that turn verdicts into an exit status."""

    require: tuple[Resource, ...] = ()
    # Path to verdict.
    expect: dict[str, Verdict] = {}
    allow_unverified: bool = False
    fail_on_warning: bool = False
    prove: bool = False
    # The file that the rest come from.
    config: str | None = None
    accept: tuple[Acceptance, ...] = ()
    limits: tuple[WantedLimits, ...] = ()
    exclude: tuple[str, ...] = ()


ObjectKind = Literal[
    "container",
    "service",
    "task",
    "network",
    "volume",
    "image",
    "folder",
    "process",
    "deployment",
    "engine",
    "pod",
    "priority-class",
]


class OwnedObject(Struct, frozen=True):
    kind: ObjectKind
    id: str
    # Unset where the engine could not be asked.
    absent: bool | None
    name: str | None = None
    # An index into the record's `engines`, for an object that lives in one.
    engine: int | None = None
    # Why it is still there, or could not be asked about.
    detail: str | None = None


class Cleanup(Struct, frozen=True):
    verified: bool = False
    objects: tuple[OwnedObject, ...] = ()


class Record(Result, frozen=True, kw_only=True):
    format: int
    kind: Literal["run", "scan"]
    run_id: str
    status: Literal["complete", "interrupted", "failed"]
    tool_version: str
    command: tuple[str, ...]
    # A hash that tells the machine that `auditor` ran on from any other.
    machine: str = ""
    started_at: str
    finished_at: str | None = None
    policy: Policy = Policy()
    inputs: tuple[Input, ...] = ()
    # The files that a scan found by itself.
    discovered: tuple[Input, ...] = ()
    engines: tuple[Host, ...] = ()
    nodes: tuple[NodeSize, ...] = ()
    deployers: tuple[Deployer, ...] = ()
    image: StandInImage | None = None
    replicas: tuple[Replica, ...] = ()
    # Containers that an OOM kill left stopped, and that nothing says should run. They count in no verdict.
    ended: tuple[Replica, ...] = ()
    cleanup: Cleanup = Cleanup()


class CleanupResult(Result, frozen=True, kw_only=True):
    """The answer of `verify` and of `cleanup`."""

    verified: bool
    objects: tuple[OwnedObject, ...] = ()
    dry_run: bool = False


class PlannedObject(Struct, frozen=True):
    kind: ObjectKind
    description: str
    path: str | None = None


class DryRun(Result, frozen=True, kw_only=True):
    """What a run would make."""

    engine: str
    would_make: tuple[PlannedObject, ...]
    # By namespace, in a ResourceQuota's own names and units.
    quota: dict[str, dict[str, str]] = {}  # noqa: RUF012 - msgspec copies it
