"""The user's own Compose: `config` on the real project, then `up` on a stand-in of what it printed."""

from collections.abc import Iterator
from typing import NamedTuple

import msgspec

from auditor.lab.owner import Found
from auditor.lab.processes import Finished
from auditor.model.instance import Instance
from auditor.model.observation import State
from auditor.model.record import Deployer, PlannedObject
from auditor.model.resources import Resources
from auditor.model.result import UsageError
from auditor.model.workload import Port, Workload
from auditor.runtimes.deployment import DeployerError, PathOptions, PlannedContainer
from auditor.runtimes.docker.lab import DockerLab
from auditor.runtimes.docker.paths import Deployment
from auditor.runtimes.docker.paths.adapter import launch, refusal_to_start, started
from auditor.runtimes.docker.paths.compose_file import (
    PROJECT_VARIABLES,
    Settings,
    compose_service,
    settings_by_compose,
)
from auditor.runtimes.docker.paths.programs import Program, write_file
from auditor.runtimes.docker.paths.services import ReplicaGroup, services_of
from auditor.runtimes.docker.stand_in import container_body
from auditor.sources.compose.program import find_compose
from auditor.sources.compose.resources import service_resources

# From this many containers on, one more costs less than it saves.
_WORTH_SHARING = 3
_NAME = "Docker Compose"
_PROJECT_LABEL = "com.docker.compose.project"
_SERVICE_LABEL = "com.docker.compose.service"
_NUMBER_LABEL = "com.docker.compose.container-number"


class _Refusal(NamedTuple):
    state: State
    reason: str | None


def prepare(workloads: list[Workload], options: PathOptions) -> Deployment:
    if other := next((workload for workload in workloads if workload.project is None), None):
        raise UsageError(
            f"--path compose deploys Compose files, and {other.origin.file} is not one. "
            "Use --path direct, swarm or command for it."
        )
    settings = settings_by_compose(workloads)
    share_network = sum(workload.replicas for workload in workloads) >= _WORTH_SHARING
    holder = PlannedObject("container", "an idle holder of the stand-ins' empty network", "compose")

    def deploy(lab: DockerLab, planned: list[PlannedContainer]) -> Iterator[Instance]:
        network = _EmptyNetwork(lab) if share_network else None
        return _Project(lab, options, settings, network).deploy(
            services_of([one.within(lab.engine.host) for one in planned])
        )

    return Deployment(Deployer("compose", _NAME), deploy, (holder,) if share_network else ())


class _EmptyNetwork:
    """Compose cannot switch networking off, and setting up even mode `none` is over half of a start."""

    def __init__(self, lab: DockerLab) -> None:
        holder = lab.create_container("network", container_body(lab.image_id, Resources())).id
        self.mode = f"container:{holder}"
        self._starting = lab.session.workers.submit(refusal_to_start, lab, holder)

    def wait(self) -> None:
        if (reason := self._starting.result()) is not None:
            raise DeployerError(f"Not even a stand-in without limits starts here: {reason}")


class _Project:
    """A project of stand-ins, under a name that nobody else has."""

    def __init__(
        self,
        lab: DockerLab,
        options: PathOptions,
        settings: dict[str, Settings],
        network: _EmptyNetwork | None,
    ) -> None:
        self._lab = lab
        self._options = options
        self._settings = settings
        self._network = network
        self._name = lab.unique_name("compose")

    def deploy(self, services: list[ReplicaGroup]) -> Iterator[Instance]:
        stand_ins = {"services": {service.name: self._stand_in(service) for service in services}}
        self._file = write_file(self._lab, f"{self._name}.json", msgspec.json.encode(stand_ins))
        self._compose = Program(
            self._lab, self._options, _NAME, PROJECT_VARIABLES | {"COMPOSE_PROGRESS": "quiet"}
        )
        # With --compatibility, Compose joins the parts of a name with underscores.
        self._claim = self._lab.claim("container", f"{self._name}[-_]*", {_PROJECT_LABEL: self._name})
        refusals = self._up_all(services)
        # Where Compose gave up, a create of its own may still be on its way.
        made = self._containers(settle=not refusals)
        if self._network:
            self._network.wait()
        # Compose has given each its limits, and would take twice as long to start them.
        starting = [self._start(service, made.get(service.name, [])) for service in services]
        for service, rows in zip(services, starting, strict=True):
            yield from rows
            refusal = refusals.get(service.name) or _Refusal(
                "not-running", "Compose made no container for it"
            )
            count = len(made.get(service.name, ()))
            yield from service.unmade(count, hops=self._hops(service), **refusal._asdict())

    def _stand_in(self, service: ReplicaGroup) -> Settings:
        stand_in = compose_service(self._lab, self._settings[service.workload.name], service)
        stand_in |= {"pull_policy": "never", "network_mode": self._network.mode if self._network else "none"}
        address = service.planned[0].address
        if address and service.workload.ports:
            ports = [_published(port, address) for port in service.workload.ports]
            stand_in |= {"network_mode": "bridge", "ports": ports}
        return stand_in

    def _up_all(self, services: list[ReplicaGroup]) -> dict[str, _Refusal]:
        """Gives the engine's reason for each service that it would not create."""
        finished = self._up()
        if finished.status == 0:
            return {}
        if finished.status is None:
            raise self._compose.failure(finished)
        # Compose gives up at the first refusal, and one service must not hide the others.
        refusals = {}
        for service in services:
            alone = self._up(service.name) if len(services) > 1 else finished
            if alone.status and (refusal := self._refusal(service)):
                refusals[service.name] = refusal
                continue
            if alone.status and len(services) > 1:
                # A create that Compose abandoned may have taken the container's name only just now.
                alone = self._up(service.name)
            if alone.status != 0:
                raise self._compose.failure(alone)
        if not refusals:
            # It failed for a reason of its own, which a second try must not paper over.
            raise self._compose.failure(finished)
        self._compose.show(finished)
        return refusals

    def _up(self, *only: str) -> Finished:
        options = [f"--project-name={self._name}", "--file=-", "--ansi=never"]
        command = [*find_compose(), *options, "up", "--no-start", *only]
        return self._compose.run(command, self._file.parent, self._file)

    def _refusal(self, service: ReplicaGroup) -> _Refusal | None:
        """In the engine's words, since Compose's are never recorded. None if the engine is not the cause."""
        # A refused create leaves nothing to ask about.
        tried = launch(self._lab, service.planned[0], service.resources, (), {}).observation
        return None if tried.state == "running" else _Refusal(tried.state, tried.reason)

    def _containers(self, *, settle: bool) -> dict[str, list[Found]]:
        by_service: dict[str, list[Found]] = {}
        found = self._lab.collect(self._claim, settle=settle)
        for container in sorted(found, key=lambda each: each.labels.get(_NUMBER_LABEL, "").zfill(9)):
            by_service.setdefault(container.labels.get(_SERVICE_LABEL, ""), []).append(container)
        return by_service

    def _start(self, service: ReplicaGroup, containers: list[Found]) -> Iterator[Instance]:
        hops = self._hops(service)

        def start(index: int) -> Instance:
            return started(self._lab, service.nth(index), containers[index].id, hops)

        return self._lab.session.workers.map(start, range(len(containers)))

    def _hops(self, service: ReplicaGroup) -> dict[str, Resources]:
        return {"resolved": service_resources(self._settings[service.workload.name])}


def _published(port: Port, address: str) -> Settings:
    public = f"{port.public}-{port.public_last}" if port.public_last else str(port.public or "")
    return {"host_ip": address, "published": public, "target": port.container, "protocol": port.protocol}
