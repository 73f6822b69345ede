"""What was seen of one container, and the verdicts that follow from it."""

from typing import Literal

from msgspec import Struct

from auditor.model.resources import Amount, Limits, Resource, Resources
from auditor.model.usage import Life, MemorySetting, Suggestion, Usage, Window
from auditor.model.workload import Style

Verdict = Literal[
    "enforced",
    "missing",
    "different",
    "not-running",
    "configured",
    "unchecked",
    "soft",
    "undeclared",
    "unlimited",
]

State = Literal[
    "running",
    "paused",
    # Restarting, or still starting: it has no cgroup to read yet.
    "unsettled",
    # Rejected, pending, exited or absent.
    "not-running",
    "vanished",
    # This host cannot try it, or the engine failed before it was seen.
    "untried",
]


class Stray(Struct, frozen=True):
    """Processes of a container that are not in its cgroup."""

    # The first of them, as its host numbers it.
    pid: int
    count: int
    # Where they are instead.
    cgroup: str
    # The cgroup v1 controllers under which that is so. Empty on cgroup v2, where it holds for all.
    controllers: tuple[str, ...] = ()


class KernelReading(Struct, frozen=True, kw_only=True, omit_defaults=True):
    """A container's cgroup files and its ancestors', as they were read."""

    # On cgroup v1 each controller has a tree of its own. Their files are merged here, as no names clash.
    cgroup: str
    # Name to contents. A file that does not exist has no key.
    files: dict[str, str]
    # By cgroup path, nearest first.
    ancestors: dict[str, dict[str, str]] = {}
    page_size: int
    host_swap_bytes: int
    strays: tuple[Stray, ...] = ()
    # From a kubelet's page or a pod's log. Neither shows processes, and reading again at once tells nothing.
    sampled: bool = False


class StatsReading(Struct, frozen=True, kw_only=True, omit_defaults=True):
    """The little that the engine's stats API tells of a cgroup. It has no CPU quota."""

    # Clamped to the host's memory. Unset without a memory controller.
    memory_limit: int | None = None
    # On cgroup v1 only: the tightest of its own limit and its ancestors'.
    hierarchical_memory_limit: int | None = None
    pids_limit: int | None = None
    # What it uses, spelt as the cgroup files that the engine read it from.
    counters: dict[str, str] = {}
    # The processes in its cgroup. Unset without a pids controller.
    processes: int | None = None
    periods: int = 0
    throttled_periods: int = 0
    # Only in format 1: the container asked for a parent cgroup, whose caps the stats may hide.
    has_cgroup_parent: bool = False


class Probe(Struct, frozen=True):
    result: Literal["held", "exceeded", "inconclusive"]
    reason: str
    # In the resource's own unit: the limit that was put to the test, and the most that the load got.
    limit: int | None = None
    measured: int | None = None
    counters: dict[str, int] = {}


class SharedCap(Struct, frozen=True):
    """A cap that binds a container and is not its own."""

    amount: int
    # The cgroup that sets it, or words for what does.
    set_by: str


class Cause(Struct, frozen=True, omit_defaults=True):
    """What a runtime knows of why one hop has another value than the hop before."""

    hop: str
    # Empty where only the cure is known.
    text: str
    fix: str
    # Empty where it holds for all.
    resources: tuple[Resource, ...] = ()
    # One shell line that mends it.
    command: str | None = None
    # The host's own setting does it, to all that run there.
    of_host: bool = False


class Observation(Struct, frozen=True, kw_only=True, omit_defaults=True):
    """All that the judge may know of a container. It does not say which path made it."""

    # Unset where no file declares the container: its first hop then stands as the declaration.
    declared: Resources | None
    # What each hop before the kernel said, in order. One that was not read is absent.
    hops: dict[str, Resources] = {}
    state: State
    # Why it is not running, in the engine's or the scheduler's words.
    reason: str | None = None
    # Limits that the stand-in went without, because they ask for CPUs that this host does not have.
    untried: tuple[Resource, ...] = ()
    create_warnings: tuple[str, ...] = ()
    kernel: KernelReading | None = None
    # Why `kernel` is unset for a running container.
    kernel_unread: str | None = None
    # Asked for only where `kernel` could not be read.
    stats: StatsReading | None = None
    probes: dict[Resource, Probe] = {}
    # The most that its host has. Unset in format 1, whose records are judged by the rules of their time.
    host_size: Limits | None = None
    # The program that runs it, such as `runc`.
    runtime: str | None = None
    # Limits of which its cgroup tells nothing, each with the reason.
    unverifiable: dict[Resource, str] = {}
    # Its pids limit, where that is what the runtime gives a container that asks for none.
    default_pids: SharedCap | None = None
    # What would let it rewrite its own cgroup.
    writable_by: str | None = None
    causes: tuple[Cause, ...] = ()
    # How its user writes limits, where the dialect alone does not say.
    style: Style | None = None
    # What to do about `reason` or `kernel_unread`, in its runtime's own words.
    advice: str | None = None
    # The cgroup of its pod, whose caps belong to its workload.
    pod_cgroup: str | None = None
    # It is a pod, and has only the limits that are set on the pod itself.
    is_whole_pod: bool = False
    # Its pod has a limit on these, which counts in a sum in place of its own.
    pooled: tuple[Resource, ...] = ()
    # What its runtime adds to its limits, for its own use.
    overhead: Limits | None = None
    # It has whole CPUs to itself, in place of a quota.
    pinned: bool = False
    # Off for a pod as a whole and for a finished init container, in which no probe can run.
    takes_load: bool = True
    # Limits that were written as 0, which sets none.
    zeroed: tuple[Resource, ...] = ()
    # Set in a scan, and never for a stand-in. Usage is judged only where it is.
    life: Life | None = None
    # Only for a container whose counters were high enough to be read again.
    window: Window | None = None
    settings: tuple[MemorySetting, ...] = ()
    # Limits that its discovered file lacks. They are in `declared` as the runtime has them.
    adopted: tuple[Resource, ...] = ()


class Check(Struct, frozen=True, kw_only=True):
    resource: Resource
    verdict: Verdict
    lost_at: str | None = None
    # In hop order, from `declared` to `kernel`. A hop that was not read has no key.
    values: dict[str, Amount]
    probe: Probe | None = None
    # Set where it is tighter than the container's own limit, or there is none.
    shared_cap: SharedCap | None = None
    usage: Usage | None = None
    # The same for all the replicas of a workload.
    suggested: Suggestion | None = None
