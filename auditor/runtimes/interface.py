"""What a runtime gives to `scan` and `doctor`. `deployment.py` has what it gives to `run`."""

from collections.abc import Callable, Mapping, Sequence
from typing import TYPE_CHECKING, NamedTuple, Protocol

from auditor.model.host import Host
from auditor.model.instance import CountScope, Expected, Instance, ServiceName
from auditor.model.record import StandInImage
from auditor.model.result import Finding
from auditor.model.timeouts import DEFAULT_TIMEOUT
from auditor.model.workload import Container, Input, Workload

if TYPE_CHECKING:
    from auditor.lab.session import Session
    from auditor.model.diagnosis import Diagnosis


Progress = Callable[[str], None]


class ScanQuery(NamedTuple):
    """Where to look. Each runtime reads the fields that concern it."""

    hosts: Sequence[str] = ()
    contexts: Sequence[str] = ()
    # For the agent.
    image: str | None = None
    pull: bool = False
    timeout: float = DEFAULT_TIMEOUT
    progress: Progress = lambda message: None
    namespaces: Sequence[str] = ()
    insecure_kubelets: bool = False
    # `discover` will be called.
    discovers: bool = False
    # A filter may leave some of what is listed unread.
    is_filtered: bool = False


class Runtime(Protocol):
    """Making one touches nothing. `inspect` and each `read_...` give back the instances given, in order."""

    findings: list[Finding]
    # The image of an agent that ran.
    image: StandInImage | None = None
    # Whether files limit a scan to their own workloads.
    only_declared: bool = False
    # Whether a file with a misspelt key may have been deployed, without that key.
    drops_unknown_keys: bool = False
    # The codes of the findings that a file alone leaves in doubt, and that a scan of this runtime settles.
    settles: tuple[str, ...] = ()
    # The files that `discover` led to.
    discovered: tuple[Input, ...] = ()

    @property
    def hosts(self) -> Sequence[Host]:
        """Known once it has listed. One that did not answer has its `error`, and a finding."""

    def instances(self, declared: Sequence[Workload]) -> list[Instance]:
        """All that runs, or should. Where workloads are declared, also what has stopped."""

    def services_of(self, workload: Workload) -> Sequence[ServiceName]:
        """What its replicas would be called here. Empty where its file does not say."""

    def inspect(self, some: Sequence[Instance]) -> list[Instance]:
        """Add each one's state, and its hops up to the kernel."""

    def read_kernels(self, some: Sequence[Instance]) -> list[Instance]:
        """Give each one that runs its `kernel`, or else `kernel_unread`. It makes nothing."""

    def read_with_agent(self, some: Sequence[Instance], session: "Session") -> list[Instance]:
        """Try again for those that are unread, from containers of the session's own."""
        return list(some)

    def read_usage(self, some: Sequence[Instance]) -> list[Instance]:
        """For a scan, once the kernels are read: add each one's `life` and `settings`, and any `window`."""
        return list(some)

    def killed(self) -> list[Instance]:
        """The stopped containers that an OOM kill may have ended, inspected."""
        return []

    def discover(self, some: Sequence[Instance]) -> None:
        """Start to look for the files that these were deployed from. `explain` takes up the result."""
        return

    def explain(self, some: Sequence[Instance]) -> list[Instance]:
        """The last step of a scan: add what was discovered, and a `Cause` wherever a limit differs."""
        return list(some)

    def labels_of(self, workload: Workload) -> Mapping[str, str]:
        """Those that a replica is known to have, even one that is absent."""
        return {}

    def books_apart(self, instance: Instance) -> bool:
        """Whether its scheduler books this container, and not its replica as a whole."""
        return False

    def deployed_together(self) -> dict[tuple[str, ...], str]:
        """The files from which each running project was made, with its name."""
        return {}

    def expected(self, workload: Workload, container: Container) -> Mapping[CountScope, Expected] | None:
        """Each place where it should run, for a runtime that can tell from its deployer's own objects."""
        return None

    def doubt(self, scope: CountScope) -> str | None:
        """Why a replica that was not listed may exist all the same."""
        return None

    def diagnose(self) -> "Diagnosis":
        """What its hosts can enforce. The exit status is left to the caller."""

    def close(self) -> None: ...
