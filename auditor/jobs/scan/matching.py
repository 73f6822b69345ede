"""Find the declaration that a container belongs to."""

from collections.abc import Iterator, Sequence

from msgspec import Struct

from auditor.judge.catalogue.scans import WORKLOAD_UNMATCHABLE
from auditor.model.result import Finding, UsageError
from auditor.model.workload import Container, Workload
from auditor.runtimes.docker.labels import COMPOSE, ORCH_SERVICE, SWARM, Service, Sighting
from auditor.runtimes.docker.swarm.api import STACK_LABEL

_POD_CONTAINER = "io.kubernetes.container.name"

Label = tuple[str, str]


class Target(Struct, frozen=True, eq=False):
    """One container of one workload."""

    workload: Workload
    container: Container
    # From `--match`. They replace the deployer's own labels.
    matches: tuple[Label, ...]

    @property
    def name(self) -> str:
        return _full_name(self.workload, self.container)

    @property
    def project(self) -> str | None:
        return self.workload.project.name if self.workload.project and not self.matches else None

    @property
    def services(self) -> tuple[Service, ...]:
        if self.project is not None:
            name = self.workload.service
            return Service("compose", self.project, name), Service("swarm", self.project, name)
        if self.workload.service_id and not self.matches:
            return (Service("orch", "", self.workload.service_id),)
        return ()

    @property
    def findable(self) -> bool:
        return bool(self.matches or self.services)

    @property
    def labels(self) -> dict[str, str]:
        """Those that a replica is known to have, even one that is absent."""
        if self.project is not None:
            return {
                f"{COMPOSE}project": self.project,
                f"{COMPOSE}service": self.workload.service,
                STACK_LABEL: self.project,
                f"{SWARM}service.name": f"{self.project}_{self.workload.service}",
            }
        service_id = self.workload.service_id
        return dict(self.matches) or ({ORCH_SERVICE: service_id} if service_id else {})


class Matcher:
    def __init__(self, workloads: Sequence[Workload], matches: Sequence[str]) -> None:
        given = _parse(matches, workloads)
        self.targets = [
            Target(
                workload,
                container,
                tuple(given.get(_full_name(workload, container)) or given.get(workload.name, ())),
            )
            for workload in workloads
            for container in workload.containers
        ]
        self._by_service: dict[Service, Target] = {}
        self._by_name: dict[str, list[Target]] = {}
        self._by_label: dict[Label, list[Target]] = {}
        for target in self.targets:
            for service in target.services:
                if (first := self._by_service.setdefault(service, target)) is not target:
                    raise UsageError(
                        f"{first.name} and {target.name} would both be {service} on an engine."
                        " Scan them one at a time, or give each project a `name` of its own."
                    )
            if target.project and target.workload.container_name:
                self._by_name.setdefault(target.workload.container_name, []).append(target)
            for label in target.matches:
                self._by_label.setdefault(label, []).append(target)
        self._names = {workload.name for workload in workloads}

    def target_of(self, sighting: Sighting) -> Target | None:
        if self._by_label:
            found = {
                target: None
                for label in sighting.labels.items()
                for target in self._by_label.get(label, ())
                if _is_that_container(sighting, target)
            }
            if len(found) > 1:
                first, second, *_ = (target.name for target in found)
                raise UsageError(
                    f"--match gives the container {sighting.name} to both {first} and {second}."
                    " Give each a label of its own."
                )
            if found:
                return next(iter(found))
        if sighting.service in self._by_service:
            return self._by_service[sighting.service]
        named = self._by_name.get(sighting.name, ())
        return named[0] if len(named) == 1 else None

    def name_for(self, sighting: Sighting) -> str:
        """What stands for the workload where no file declares one."""
        name = str(sighting.service or sighting.name)
        return f"{name} (unmatched)" if name in self._names else name

    def unfindable(self) -> Iterator[tuple[Target, Finding]]:
        for target in self.targets:
            if target.findable:
                continue
            workload = target.workload
            fix = f"Add --match {target.name}=LABEL=VALUE"
            if workload.dialect == "orch":
                fix += ", or scan against orch's stored services (`GET /v1/services`), which have its ID"
            message = f"{target.name}: nothing was checked, since its file does not say what labels it has."
            place = workload.origin.file, workload.origin.line
            yield (
                target,
                WORKLOAD_UNMATCHABLE(message, f"{fix}.", *place, workload.name),
            )


def _full_name(workload: Workload, container: Container) -> str:
    return f"{workload.name}/{container.name}" if container.name else workload.name


def _is_that_container(sighting: Sighting, target: Target) -> bool:
    """A pod's containers share its labels, and the kubelet adds each one's name."""
    name = sighting.labels.get(_POD_CONTAINER)
    return name is None or target.container.name in (None, name)


def _parse(matches: Sequence[str], workloads: Sequence[Workload]) -> dict[str, list[Label]]:
    known = {workload.name for workload in workloads}
    known |= {_full_name(workload, container) for workload in workloads for container in workload.containers}
    given: dict[str, list[Label]] = {}
    for match in matches:
        parts = match.split("=", 2)
        if len(parts) < 3 or not all(parts[:2]):
            raise UsageError(f"--match takes WORKLOAD=LABEL=VALUE, such as web=app=shop, not {match!r}.")
        name, key, value = parts
        if name not in known:
            declared = f"They declare {', '.join(sorted(known)[:10])}." if known else "Name the file too."
            raise UsageError(f"--match names {name!r}, which is not in the files. {declared}")
        given.setdefault(name, []).append((key, value))
    return given
