"""Find the declaration that a container belongs to."""

from collections.abc import Sequence
from typing import NamedTuple

from msgspec import Struct
from msgspec.structs import replace

from auditor.jobs.scan.selection import Selection, Subject
from auditor.judge.catalogue.scans import WORKLOAD_UNMATCHABLE
from auditor.model.instance import Declaration, Instance, ServiceName
from auditor.model.result import Finding, UsageError
from auditor.model.workload import Container, Workload
from auditor.runtimes.interface import Runtime

Label = tuple[str, str]


class Target(Struct, frozen=True, eq=False):
    """One container of one workload."""

    workload: Workload
    container: Container
    # From `--match`. They replace the deployer's own labels.
    matches: tuple[Label, ...]
    services: Sequence[ServiceName]
    # Its name, and the labels that a replica is known to have, even one that is absent.
    subject: Subject

    @property
    def name(self) -> str:
        return _full_name(self.workload, self.container)

    @property
    def project(self) -> str | None:
        return self.workload.project.name if self.workload.project and not self.matches else None

    @property
    def findable(self) -> bool:
        return bool(self.matches or self.services)

    def unfindable(self) -> Finding:
        workload, fix = self.workload, f"Add --match {self.name}=LABEL=VALUE"
        if workload.dialect == "orch":
            fix += ", or scan against orch's stored services (`GET /v1/services`), which have its ID"
        elif workload.dialect == "nomad":
            fix = "Add --nomad"
        message = f"{self.name}: nothing was checked, since its file does not say what labels it has."
        return WORKLOAD_UNMATCHABLE(
            message, f"{fix}.", workload.origin.file, workload.origin.line, workload.name
        )

    def declaring(self, instance: Instance) -> Instance:
        declaration = Declaration(self.workload, self.container)
        return replace(instance, workload=self.workload.name, declaration=declaration)


class Match(NamedTuple):
    instance: Instance
    target: Target | None
    subject: Subject
    # One that the filters leave out is not read, but still counts as a replica.
    selected: bool


class Matcher:
    def __init__(self, workloads: Sequence[Workload], matches: Sequence[str], runtime: Runtime) -> None:
        given = _parse(matches, workloads)
        self.targets = []
        for workload in workloads:
            whole = [workload.whole] if workload.whole and runtime.only_declared else []
            for container in (*workload.containers, *whole):
                labels = tuple(given.get(_full_name(workload, container)) or given.get(workload.name, ()))
                services = () if labels else runtime.services_of(workload)
                subject = Subject((workload.name,), dict(labels) or runtime.labels_of(workload))
                self.targets.append(Target(workload, container, labels, services, subject))
        self._by_service: dict[tuple[ServiceName, str | None], Target] = {}
        self._by_name: dict[str, list[Target]] = {}
        self._by_label: dict[Label, list[Target]] = {}
        for target in self.targets:
            for service in target.services:
                if (
                    first := self._by_service.setdefault((service, target.container.name), target)
                ) is not target:
                    raise UsageError(
                        f"{first.name} and {target.name} would both be {service.project}/{service.name} on an"
                        " engine. Scan them one at a time, or give each project a `name` of its own."
                    )
            if target.project and target.workload.container_name:
                self._by_name.setdefault(target.workload.container_name, []).append(target)
            for label in target.matches:
                self._by_label.setdefault(label, []).append(target)
        self._names = {workload.name for workload in workloads}
        self._declared = {
            service: target.workload.name for target in self.targets for service in target.services
        }
        self._only_declared = bool(workloads) and runtime.only_declared

    def match(self, instances: Sequence[Instance], selection: Selection) -> list[Match]:
        matches = []
        for instance in instances:
            if target := self._target_of(instance):
                instance = target.declaring(instance)
            elif instance.container and instance.service and instance.service in self._declared:
                # The file has its pod, and not this container.
                instance = replace(instance, workload=self._declared[instance.service])
            elif self._only_declared:
                continue
            elif instance.phase != "live" or not (
                instance.meant_to_run or instance.observation.state != "not-running"
            ):
                # Nothing says that an undeclared container should run.
                continue
            elif instance.workload in self._names:
                instance = replace(instance, workload=f"{instance.workload} (unmatched)")
            names = [instance.name or "", instance.workload]
            if instance.namespace and instance.service:
                names += [instance.pod or "", instance.service.name, instance.workload.rpartition("/")[2]]
            subject = Subject(tuple(names), instance.labels)
            matches.append(Match(instance, target, subject, selection.takes(subject)))
        return matches

    def _target_of(self, instance: Instance) -> Target | None:
        if self._by_label:
            found = {
                target: None
                for label in instance.labels.items()
                for target in self._by_label.get(label, ())
                # A pod's containers share its labels.
                if instance.container is None or target.container.name in (None, instance.container)
            }
            if len(found) > 1:
                first, second, *_ = (target.name for target in found)
                raise UsageError(
                    f"--match gives the container {instance.name} to both {first} and {second}."
                    " Give each a label of its own."
                )
            if found:
                return next(iter(found))
        for container in (instance.container, None):
            if instance.service and (known := self._by_service.get((instance.service, container))):
                return known
        named = self._by_name.get(instance.name or "", ())
        return named[0] if len(named) == 1 else None


def _full_name(workload: Workload, container: Container) -> str:
    return f"{workload.name}/{container.name}" if container.name else workload.name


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
