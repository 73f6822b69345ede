"""Workloads to owned containers. A path is a module with `prepare(workloads, options) -> Deployment`."""

from collections.abc import Callable, Iterable
from typing import NamedTuple

from auditor.model.host import Host
from auditor.model.instance import Instance
from auditor.model.record import Deployer, PlannedObject
from auditor.model.workload import Input
from auditor.runtimes.deployment import PlannedContainer
from auditor.runtimes.docker.lab import DockerLab


class Deployment(NamedTuple):
    deployer: Deployer
    deploy: Callable[[DockerLab, list[PlannedContainer]], Iterable[Instance]]
    # For --dry-run: what it makes besides a container for each replica.
    also_makes: tuple[PlannedObject, ...] = ()
    # Files that it read, besides the declarations.
    inputs: tuple[Input, ...] = ()
    # A private engine must have its bridge and firewall.
    needs_network: bool = False
    # Raises a `GuardError` if an engine that is not private cannot take this path.
    check_engine: Callable[[Host], None] | None = None
