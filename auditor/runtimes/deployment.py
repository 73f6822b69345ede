"""What a path is given, and what it gives back."""

import re
from collections.abc import Callable, Iterable
from typing import Any, NamedTuple

from msgspec.structs import replace

from auditor.lab.session import Lab
from auditor.model.host import Host
from auditor.model.record import Deployer, PlannedObject, Replica
from auditor.model.resources import Resource, Resources
from auditor.model.result import AuditorError, Problem
from auditor.model.workload import Input, Port, Workload
from auditor.units.display import NANO


class DeployerError(AuditorError):
    """A real deployer failed or hung. The other paths are still audited."""

    def __init__(self, message: str) -> None:
        super().__init__(Problem("deployer", message))


class Slot(NamedTuple):
    """One container that the path is to make."""

    workload: Workload
    # Its row in the record, with the declaration and the modelled placement.
    replica: Replica
    resources: Resources
    # The host ports that its placement gave it. They are published only where there is an `address`.
    ports: tuple[Port, ...] = ()
    # With --publish, the loopback address that stands for its node on this path. Otherwise empty.
    address: str = ""

    @property
    def has_node(self) -> bool:
        return self.replica.placement.node is not None

    def within(self, host: Host) -> "Slot":
        """Without the limits that this host cannot try, so that the others can still be."""
        untried = beyond_host(self.resources, host)
        if not untried:
            return self
        return self._replace(
            replica=self.filled(None, untried=untried), resources=self.resources.without(untried)
        )

    def filled(self, container_id: str | None, **observed: Any) -> Replica:
        """Its row, with the container and the fields of the observation that the path knows."""
        observation = replace(self.replica.observation, **observed)
        return replace(self.replica, container_id=container_id, observation=observation)


def beyond_host(resources: Resources, host: Host) -> tuple[Resource, ...]:
    """The limits that need CPUs which this host lacks. That says nothing of the host they are meant for."""
    highest_cpu = max(map(int, re.findall(r"\d{1,9}", resources.cpuset or "")), default=-1)
    too_large: dict[Resource, bool] = {
        "cpu": not resources.cpu_quota and (resources.nano_cpus or 0) > host.cpus * NANO,
        "cpuset": highest_cpu >= host.cpus,
    }
    return tuple(resource for resource, beyond in too_large.items() if beyond)


class Order(NamedTuple):
    workloads: list[Workload]
    # Shows text on standard error, safely. It is never recorded.
    announce: Callable[[str], None]
    # The files named by --contract and --deployer.
    contract: str | None = None
    deployer: str | None = None
    # The deadline for a deployer, in seconds.
    timeout: float = 120.0
    publish: bool = False


class Deployment(NamedTuple):
    deployer: Deployer
    # Gives a row for each slot. It may return at once, with the work going on in the session's workers.
    deploy: Callable[[Lab, list[Slot]], Iterable[Replica]]
    # For --dry-run: what it makes besides a container for each slot.
    also_makes: tuple[PlannedObject, ...] = ()
    # Files that it read, besides the declarations.
    inputs: tuple[Input, ...] = ()
    # A private engine must have its bridge and firewall.
    needs_network: bool = False
    # Raises a `GuardError` if an engine that is not private cannot take this path.
    check_engine: Callable[[Host], None] | None = None
