"""A real Swarm: `docker stack` for Compose files, and the service API for the others."""

import time
from collections.abc import Iterator
from functools import cache

from auditor.lab.entries import RUN_LABEL, Watched
from auditor.lab.errors import RefusedError, TimedOutError
from auditor.lab.guard import GuardError
from auditor.model.host import Host
from auditor.model.instance import Instance
from auditor.model.record import Deployer, PlannedObject
from auditor.model.workload import Workload
from auditor.runtimes.deployment import DeployerError, PathOptions, PlannedContainer
from auditor.runtimes.docker.lab import DockerLab
from auditor.runtimes.docker.paths import Deployment
from auditor.runtimes.docker.paths.programs import Program
from auditor.runtimes.docker.paths.services import ReplicaGroup, refuse_publishing, services_of
from auditor.runtimes.docker.swarm import api as swarm
from auditor.runtimes.docker.swarm import specs
from auditor.runtimes.docker.swarm.objects import STACK_LABEL, Service, Task
from auditor.runtimes.docker.swarm.specs import Spec
from auditor.runtimes.docker.swarm.stack import Stack, find_docker
from auditor.runtimes.docker.swarm.tasks import Decisions, await_tasks, is_decided, rows_without_tasks
from auditor.units.errors import QuantityError

_STACK, _API = "docker stack deploy", "Swarm's service API"
_STACK_REFUSES = (
    "`docker stack config` refuses its files, and says why on standard error (a stack takes limits only"
    " under deploy.resources, and reads no .env)"
)
_STACK_LACKS = "`docker stack config` has no such service, since it reads no override file"
_STACK_AMOUNT = "`docker stack config` gives it a CPU amount that is not a number"


def prepare(workloads: list[Workload], options: PathOptions) -> Deployment:
    refuse_publishing(
        options, "swarm", "Swarm binds a port on every address, so it would clash with the control"
    )
    ways = dict.fromkeys(_STACK if workload.project else _API for workload in workloads)
    docker = find_docker() if _STACK in ways else ""

    def deploy(lab: DockerLab, planned: list[PlannedContainer]) -> Iterator[Instance]:
        return _Services(lab, options, docker).deploy(services_of(planned))

    planned = tuple(
        PlannedObject("service", f"a stand-in service for {workload.name}", "swarm")
        for workload in workloads
        if workload.replicas
        for _ in workload.containers
    )
    return Deployment(Deployer("swarm", " and ".join(ways)), deploy, planned, check_engine=_check_manager)


def _check_manager(host: Host) -> None:
    if not host.swarm_manager:
        raise GuardError(
            f"The engine at {host.endpoint.url} is not a Swarm manager, and auditor never makes it one. "
            "Name a manager with --host, or use a throwaway Swarm with --private-engine."
        )


class _Services:
    """The run's services, which share one stack name however they are made."""

    def __init__(self, lab: DockerLab, options: PathOptions, docker: str) -> None:
        self._lab = lab
        self._options = options
        self._name = lab.unique_name("swarm")
        self._stack = Stack(lab, options, docker, self._name)
        self._resolve = cache(self._stack.resolve)
        # The manager's reason, by the name of the service that it would not create.
        self._refusals: dict[str, str] = {}

    def deploy(self, services: list[ReplicaGroup]) -> Iterator[Instance]:
        specs = []
        for service in services:
            spec = self._spec(service)
            if isinstance(spec, Spec):
                specs.append(spec)
            else:
                unresolved = Spec(service, service.resources, service.workload.requests, 0)
                yield from rows_without_tasks(unresolved, 0, {}, spec)
        if specs:
            yield from self._run(specs)

    def _spec(self, service: ReplicaGroup) -> Spec | str:
        """Or why there is none."""
        workload, host = service.workload, self._lab.engine.host
        if workload.project is None:
            return specs.from_workload(service, host)
        resolved = self._resolve(workload.project)
        if resolved is None or workload.service not in resolved:
            return _STACK_REFUSES if resolved is None else _STACK_LACKS
        try:
            return specs.from_stack(service, resolved[workload.service], host)
        except QuantityError:
            return _STACK_AMOUNT

    def _run(self, specs: list[Spec]) -> Iterator[Instance]:
        lab, deadline = self._lab, time.monotonic() + self._options.deploy_timeout
        if lab.engine.host.private:
            swarm.become_manager(lab.engine)
        pattern, labels = f"{self._name}_*", {STACK_LABEL: self._name}
        self._claim = lab.claim("service", pattern, labels)
        containers = lab.claim("container", pattern, labels)
        for spec in specs:
            if spec.printed is None:
                self._create(spec)
        if stacked := [spec for spec in specs if spec.printed is not None]:
            self._deploy_stack(stacked)
        lab.collect(self._claim)
        made = self._made()
        by_id = {
            made[spec.service.name].id: spec for spec in specs if spec.service.name not in self._refusals
        }
        tasks = await_tasks(lab.engine, by_id, deadline) if by_id else []
        self._watch_other_nodes(tasks)
        if time.monotonic() > deadline:
            raise DeployerError(self._too_slow(tasks))
        # A pending task starts as soon as there is room, which the clean-up itself makes.
        lab.collect(containers, settle=all(task.status.state != "pending" for task in tasks))
        decisions = Decisions(lab.engine, tasks)
        for spec in specs:
            if reason := self._refusals.get(spec.service.name):
                yield from rows_without_tasks(spec, 0, {"resolved": spec.resources}, reason)
            else:
                yield from decisions.rows(spec, made[spec.service.name])

    def _made(self) -> dict[str, Service]:
        labels = [f"{RUN_LABEL}={self._lab.session.run_id}", f"{STACK_LABEL}={self._name}"]
        services = swarm.services(self._lab.engine, labels)
        return {service.spec.name.removeprefix(f"{self._name}_"): service for service in services}

    def _create(self, spec: Spec, *, only_to_ask: bool = False) -> None:
        name = f"{self._name}_{spec.service.name}"
        body = spec.api_body(self._lab, self._name, name)
        if only_to_ask:
            body = spec._replace(replicas=0).api_body(self._lab, self._name, f"{name}q")
        try:
            swarm.create_service(self._lab.engine, body)
        except TimedOutError:
            self._lab.unanswered.append(self._claim)
            raise
        except RefusedError as error:
            if error.http_status != 400:
                raise
            self._refusals[spec.service.name] = str(error)

    def _deploy_stack(self, specs: list[Spec]) -> None:
        program = Program(self._lab, self._options, f"`{_STACK}`", {})
        finished = self._stack.deploy(program, specs)
        missing = self._missing(specs)
        if finished.status == 1:
            # It gives up at the first service that the manager refuses, which must not hide the others.
            # Its words are never recorded, so the manager itself is asked.
            for spec in missing:
                self._create(spec, only_to_ask=True)
            if any(spec.service.name in self._refusals for spec in missing):
                program.show(finished)
                if not (missing := self._missing(specs)):
                    return
                finished = self._stack.deploy(program, missing)
                missing = self._missing(specs)
        if finished.status != 0 or missing:
            raise program.failure(finished)

    def _missing(self, specs: list[Spec]) -> list[Spec]:
        accounted_for = self._made().keys() | self._refusals.keys()
        return [spec for spec in specs if spec.service.name not in accounted_for]

    def _watch_other_nodes(self, tasks: list[Task]) -> None:
        """We cannot see their containers. A manager drops a task only once its node has ended it."""
        lab = self._lab
        elsewhere = [task for task in tasks if task.node_id not in ("", lab.engine.host.swarm_node_id)]
        lab.session.journal.note(*(Watched(lab.index, "task", task.id) for task in elsewhere))

    def _too_slow(self, tasks: list[Task]) -> str:
        waiting = next((f"; {task.reason}" for task in tasks if not is_decided(task)), "")
        return (
            f"Swarm did not start its tasks within {self._options.deploy_timeout:g} s{waiting}. "
            "Check it, or raise --deploy-timeout."
        )
