"""Any other deployer: the user's commands deploy each stand-in, and we find its containers."""

import re
import time
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import cache, partial
from itertools import filterfalse
from typing import NamedTuple

import msgspec

from auditor.lab.entries import RUN_LABEL, Claim, Teardown, Watched
from auditor.lab.errors import NotFoundError
from auditor.lab.owner import Found
from auditor.lab.ownership import is_claimed
from auditor.lab.processes import Finished
from auditor.lab.stand_in import SCRIPT
from auditor.lab.sweep import WORKERS
from auditor.model.instance import Instance
from auditor.model.record import Deployer, ObjectKind, PlannedObject
from auditor.model.result import InputError, Problem, UsageError
from auditor.model.workload import Workload
from auditor.runtimes.deployment import DeployerError, PathOptions, PlannedContainer
from auditor.runtimes.docker.lab import DockerLab
from auditor.runtimes.docker.paths import Deployment
from auditor.runtimes.docker.paths.compose_file import PROJECT_VARIABLES, Settings, settings_by_compose
from auditor.runtimes.docker.paths.deployer_file import DeployerFile, filled_in, read_deployer
from auditor.runtimes.docker.paths.manifests import MANIFESTS, Subject
from auditor.runtimes.docker.paths.programs import Program, run_together, write_file
from auditor.runtimes.docker.paths.services import ReplicaGroup, refuse_publishing, services_of

_KINDS: tuple[ObjectKind, ...] = ("service", "container", "volume", "network")
_ID_LINE = re.compile(r"^[ \t]*([0-9a-f]{12,64})\s*?$", re.MULTILINE)
_PAUSE = 0.1
# By then the command itself is at fault.
_MOST_FAILURES = 3
_UNPROVEN = (
    "a container has the run's label, but nothing shows that the deploy command made it: "
    "put {name} in its name"
)


def prepare(workloads: list[Workload], options: PathOptions) -> Deployment:
    if options.deployer is None:
        raise UsageError("--path command needs --deployer FILE, which has the deploy and teardown commands.")
    refuse_publishing(options, "command", "a stand-in manifest has no ports")
    file = read_deployer(options.deployer)
    for workload in workloads:
        # Only Compose's format can say every limit, and a loss in our own translation would be a false alarm.
        if file.manifest not in (None, "compose", workload.dialect):
            message = f"This deployer takes {file.manifest} manifests, and {workload.origin.file} is not one."
            raise InputError(Problem("usage", message, file.input.file))
    settings = settings_by_compose(workloads)

    def deploy(lab: DockerLab, planned: list[PlannedContainer]) -> Iterator[Instance]:
        return _Commands(lab, options, file, settings).deploy(
            services_of([one.within(lab.engine.host) for one in planned])
        )

    planned = tuple(
        PlannedObject("deployment", f"whatever {file.name} makes for {workload.name}", "command")
        for workload in workloads
        if workload.replicas
    )
    # The commands may well use the default network.
    return Deployment(Deployer("command", file.name), deploy, planned, (file.input,), needs_network=True)


class _Call(NamedTuple):
    service: ReplicaGroup
    claims: list[Claim]
    program: Program
    run: Callable[[], Finished]


class _Commands:
    """One service at a time, any new container is that service's. Side by side, only {name} tells."""

    def __init__(
        self, lab: DockerLab, options: PathOptions, file: DeployerFile, settings: dict[str, Settings]
    ) -> None:
        self._lab = lab
        self._options = options
        self._file = file
        self._settings = settings
        self._seen: set[str] = set()
        self._more_may_come = False

    def deploy(self, services: list[ReplicaGroup]) -> Iterator[Instance]:
        lab = self._lab
        by_image = [lab.claim("container", "*", image=lab.image_id)] if lab.image_is_own else []
        at_once = WORKERS if self._file.parallel else 1
        failures: list[DeployerError] = []
        for start in range(0, len(services), at_once):
            calls = [self._prepared(service) for service in services[start : start + at_once]]
            endings = run_together(lab, [call.run for call in calls])
            deadline = time.monotonic() + self._file.wait
            made: dict[str, list[str]] = {}
            for call, finished in zip(calls, endings, strict=True):
                claims, printed = [*call.claims, *by_image], self._printed(finished.stdout)
                if self._file.parallel:
                    # Another command may have made a container that has the image, or that this one listed.
                    claims, printed = call.claims, []
                if finished.status == 0:
                    made[call.service.name] = self._await_containers(call.service, claims, printed, deadline)
                else:
                    # One manifest that it refuses must not hide the others.
                    failures.append(call.program.failure(finished))
                    self._seen.update(self._claimed(claims))
            listing = cache(lab.labelled)
            for call in calls:
                containers = made.get(call.service.name)
                if containers is not None:
                    yield from self._rows(call.service, containers)
                self._collect(
                    call.claims, listing, complete=len(containers or ()) >= len(call.service.planned)
                )
            if any(finished.status is None for finished in endings) or len(failures) >= _MOST_FAILURES:
                break
        self._collect(by_image, lab.labelled, complete=not self._more_may_come)
        if failures:
            raise failures[0]

    def _collect(
        self, claims: list[Claim], listing: Callable[[ObjectKind], list[Found]], *, complete: bool
    ) -> None:
        # A container that is late may yet come, and a Swarm service goes on replacing its own.
        for claim in claims:
            made = self._lab.collect(claim, settle=complete, among=listing(claim.kind))
            complete &= not (claim.kind == "service" and made)
        self._more_may_come |= not complete

    def _rows(self, service: ReplicaGroup, containers: list[str]) -> Iterator[Instance]:
        for index, container_id in enumerate(containers):
            yield service.nth(index).made(container_id, state="running")
        if not containers and any(
            found.id not in self._seen and found.runs(self._lab.image_id) for found in self._labelled()
        ):
            other_way = "set `parallel: false`" if self._file.parallel else "print its ID"
            yield from service.unmade(state="untried", reason=f"{_UNPROVEN}, or {other_way}")
            return
        signs = "the label and {name}" + ("" if self._file.parallel else ", or a printed ID,")
        reason = f"no container with {signs} came within {self._file.wait:g} s"
        yield from service.unmade(len(containers), state="not-running", reason=reason)

    def _prepared(self, service: ReplicaGroup) -> _Call:
        """Journal all that it may make, and its teardown."""
        lab, file, name = self._lab, self._file, self._lab.unguessable_name()
        # The commands choose the names, and put this one into them or into a label.
        claims = [lab.claim(kind, "*", mark=name) for kind in _KINDS]
        values = self._values(service, name)
        variables = {f"AUDITOR_{key.upper()}": value for key, value in values.items()}
        program = Program(
            lab, self._options, f"The deploy command of {file.name}", PROJECT_VARIABLES | variables
        )
        teardown, timeout = filled_in(file.teardown, values), self._options.deploy_timeout
        lab.session.journal.write(
            Teardown(teardown, file.directory, program.environment, timeout, file.parallel)
        )
        return _Call(
            service, claims, program, partial(program.run, filled_in(file.deploy, values), file.directory)
        )

    def _values(self, service: ReplicaGroup, name: str) -> dict[str, str]:
        lab, resources = self._lab, service.resources
        subject = Subject(lab, name, service, self._settings.get(service.workload.name))
        manifest = MANIFESTS[self._file.manifest or service.workload.dialect](subject)
        return {
            "name": name,
            "label": f"{RUN_LABEL}={lab.session.run_id}",
            "image": lab.image_reference,
            "script": SCRIPT,
            "manifest": str(
                write_file(lab, f"{name}.yaml", msgspec.json.format(msgspec.json.encode(manifest)))
            ),
            "replicas": str(len(service.planned)),
            # To the engine, 0 is no limit.
            "nano_cpus": str(resources.nano_cpus or 0),
            "memory_bytes": str(resources.memory_bytes or 0),
            "pids": str(resources.pids or 0),
        }

    def _printed(self, output: str) -> list[str]:
        """One that is not a labelled stand-in is only read, and must go with the teardown."""
        lab, printed = self._lab, []
        stand_ins = {found.id: found for found in self._labelled() if found.runs(lab.image_id)}
        for text in dict.fromkeys(_ID_LINE.findall(output)):
            # It may be the ID of a network or a volume.
            with suppress(NotFoundError):
                container = lab.engine.inspect(text)
                if container.id in stand_ins:
                    lab.adopt(stand_ins[container.id])
                elif self._of_another_path(
                    Found("container", container.id, container.name.lstrip("/"), container.labels)
                ):
                    continue
                else:
                    lab.session.journal.note(Watched(lab.index, "container", container.id))
                printed.append(container.id)
        return printed

    def _await_containers(
        self, service: ReplicaGroup, claims: list[Claim], printed: list[str], deadline: float
    ) -> list[str]:
        while True:
            new = [
                each for each in dict.fromkeys([*self._claimed(claims), *printed]) if each not in self._seen
            ]
            if time.monotonic() > deadline or (len(new) >= len(service.planned) and self._all_started(new)):
                self._seen.update(new)
                return new
            time.sleep(_PAUSE)

    def _claimed(self, claims: list[Claim]) -> list[str]:
        return [found.id for found in self._labelled() if any(is_claimed(claim, found) for claim in claims)]

    def _labelled(self) -> list[Found]:
        listed = self._lab.labelled("container")
        return sorted(filterfalse(self._of_another_path, listed), key=lambda found: found.name)

    def _of_another_path(self, found: Found) -> bool:
        """Those have the same label. Each is claimed by name before it is made."""
        claims = self._lab.session.journal.entries(Claim)
        return any(claim.name != "*" and is_claimed(claim, found) for claim in claims)

    def _all_started(self, container_ids: list[str]) -> bool:
        try:
            return all(self._lab.engine.inspect(each).phase != "unsettled" for each in container_ids)
        except NotFoundError:
            return False
