"""What a runtime gives to `run`, and what its paths are given."""

import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple, Protocol

from msgspec.structs import replace

from auditor.kernel.probes.schedule import Access
from auditor.lab.session import Session
from auditor.model.host import Host
from auditor.model.instance import Instance
from auditor.model.record import Deployer, PlannedObject
from auditor.model.resources import Resource, Resources
from auditor.model.result import AuditorError, Finding, Problem
from auditor.model.timeouts import DEFAULT_DEPLOY_TIMEOUT, DEFAULT_TIMEOUT
from auditor.model.workload import Input, Port, Workload
from auditor.runtimes.interface import Progress, Runtime
from auditor.units.display import NANO


class DeployerError(AuditorError):
    """A real deployer failed or hung. The other paths are still audited."""

    def __init__(self, message: str) -> None:
        super().__init__(Problem("deployer", message))


class PlannedContainer(NamedTuple):
    """One container that a path is to make."""

    workload: Workload
    # With its declaration and its modelled placement.
    instance: Instance
    resources: Resources
    # The host ports that its placement gave it. They are published only where there is an `address`.
    ports: tuple[Port, ...] = ()
    # With --publish, the loopback address that stands for its node on this path. Otherwise empty.
    address: str = ""

    @property
    def is_to_be_made(self) -> bool:
        """It has a node, or a real scheduler is yet to choose one."""
        return self.instance.placement.node is not None or self.instance.placement.reason is None

    def within(self, host: Host) -> "PlannedContainer":
        """Without the limits that this host cannot try, so that the others can still be."""
        if untried := beyond_host(self.resources, host):
            instance, resources = self.instance.seen(untried=untried), self.resources.without(untried)
            return self._replace(instance=instance, resources=resources)
        return self

    def made(self, container_id: str | None, **observed: Any) -> Instance:
        """With its container, and the fields of the observation that the path knows."""
        return replace(self.instance.seen(**observed), id=container_id)


def beyond_host(resources: Resources, host: Host) -> tuple[Resource, ...]:
    """The limits that need CPUs which this host lacks. That says nothing of the host they are meant for."""
    highest_cpu = max(map(int, re.findall(r"\d{1,9}", resources.cpuset or "")), default=-1)
    too_large: dict[Resource, bool] = {
        "cpu": not resources.cpu_quota and (resources.nano_cpus or 0) > host.cpus * NANO,
        "cpuset": highest_cpu >= host.cpus,
    }
    return tuple(resource for resource, beyond in too_large.items() if beyond)


class PathOptions(NamedTuple):
    """Each runtime and path reads the fields that concern it."""

    # Shows text on standard error, safely. It is never recorded.
    announce: Progress
    progress: Progress = lambda message: None
    # Makes the run's temporary folder, which is journalled. A dry run has none.
    folder: Callable[[], Path] | None = None
    # The files named by --contract and --deployer.
    contract: str | None = None
    deployer: str | None = None
    publish: bool = False
    host: str | None = None
    context: str | None = None
    private_engine: bool = False
    kube_context: str | None = None
    private_cluster: bool = False
    kubelet_config: str | None = None
    shared_host: bool = False
    image: str | None = None
    pull: bool = False
    # For each call to the runtime, and for a deployer.
    timeout: float = DEFAULT_TIMEOUT
    deploy_timeout: float = DEFAULT_DEPLOY_TIMEOUT


class Testbed(Access, Protocol):
    """Where a run deploys. Its methods are called in this order, and none before `open` makes anything."""

    deployers: Sequence[Deployer]
    # Files that its paths read, besides the declarations.
    inputs: Sequence[Input]
    # What it could not try as it is declared. Read once the run is over.
    findings: Sequence[Finding] = ()
    # The name of the real scheduler that places its replicas. Unset where we model one.
    scheduler: str | None = None

    def find(self) -> Host:
        """The host that it will use, or what a private one will be like."""

    def pass_guard(self) -> None:
        """Raises a `GuardError` where the run might disturb somebody."""

    def would_make(self, planned: Mapping[str, Sequence[PlannedContainer]]) -> list[PlannedObject]: ...

    def quota_taken(self, planned: Mapping[str, Sequence[PlannedContainer]]) -> dict[str, dict[str, str]]:
        return {}

    def open(self, session: Session) -> Runtime:
        """Start what is private, and provide the stand-in image. The runtime reads what is then deployed."""

    def deploy(self, path: str, planned: list[PlannedContainer]) -> Iterable[Instance]:
        """One instance for each. It may return at once, with the work going on in the session's workers."""

    def excuse(self, instance: Instance) -> str | None:
        """Why a stand-in does not run, where that is no fault of its workload."""

    def close(self) -> None: ...
