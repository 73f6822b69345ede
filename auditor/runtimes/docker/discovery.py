"""Hold each Compose container to the files that its labels name."""

import os
import re
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import NamedTuple

from msgspec.structs import replace

from auditor.judge.catalogue.scans import LIMIT_FROM_SHELL, PROJECT_UNREAD, SERVICE_NOT_UP
from auditor.judge.verdicts import checks_of
from auditor.judge.wording import NAMES
from auditor.model.host import Host
from auditor.model.instance import Declaration, Instance
from auditor.model.resources import CORE_RESOURCES, Resource
from auditor.model.result import AuditorError, Finding, Severity
from auditor.model.workload import ComposeProject, Input, Workload
from auditor.naming import host_name, listed
from auditor.runtimes.docker.differences import checks_now, differences
from auditor.runtimes.docker.fleet import Member
from auditor.runtimes.docker.labels import COMPOSE, CONFIG_HASH, project_of
from auditor.sources.compose import untrusted, vetting
from auditor.sources.compose.untrusted import FoundProject

_NAME_THEM = "Name its files, as in `auditor scan FOLDER`, to compare it with them."


class _Group(NamedTuple):
    """The containers of one project may have been made from different files."""

    engine: int
    project: ComposeProject


class _Unread(NamedTuple):
    reason: str
    severity: Severity = "info"


class Discovery:
    """Compose reads the projects side by side, while the caller inspects their containers."""

    def __init__(self, instances: Sequence[Instance], members: Sequence[Member], timeout: float) -> None:
        self.findings: list[Finding] = []
        self.inputs: dict[Input, None] = {}
        # By container ID.
        self.projects: dict[str | None, FoundProject] = {}
        self._hosts = [member.host for member in members]
        # All that runs, whatever the filters leave out.
        self._up = {
            (n, each.workload)
            for n, member in enumerate(members)
            for each in member.instances
            if each.phase == "live"
        }
        self._timeout = timeout
        self._groups: dict[_Group, list[Instance]] = {}
        for each in instances:
            if project := project_of(each):
                self._groups.setdefault(_Group(each.engine, project), []).append(each)
        self._pool = ThreadPoolExecutor(min(max(os.cpu_count() or 0, 2), 8))
        self._readings = {group: self._pool.submit(self._read, group) for group in self._groups}

    def close(self) -> None:
        self._pool.shutdown(wait=False, cancel_futures=True)

    def _read(self, group: _Group) -> FoundProject | _Unread:
        if self._hosts[group.engine].endpoint.is_remote:
            return _Unread("the engine is remote, and so its Compose files may be too")
        if not group.project.files or not group.project.directory.startswith("/"):
            return _Unread("its labels name no files")
        try:
            return untrusted.read(group.project, set(map(_service, self._groups[group])), self._timeout)
        except vetting.UnreadError as error:
            return _Unread(str(error))
        except AuditorError as error:
            if error.problems[0].category == "tool":
                return _Unread("it takes Docker Compose v2 or later to read its files, and none was found")
            return _Unread(f"Compose gave no answer in {self._timeout:g} s", "warning")

    def declare(self, seen: Sequence[Instance]) -> list[Instance]:
        now = {each.id: each for each in seen if each.is_running and "engine" in each.observation.hops}
        pairs: list[tuple[Instance, Workload, FoundProject]] = []
        unread: dict[tuple[int, str, Severity], list[Instance]] = {}
        for group, members in self._groups.items():
            found = self._readings[group].result()
            if isinstance(found, _Unread):
                unread.setdefault((group.engine, *found), []).extend(members)
                continue
            self.inputs |= dict.fromkeys(found.declared.inputs)
            self.findings += _not_up(group, found, self._up)
            workloads = {workload.service: workload for workload in found.declared.workloads}
            for each in members:
                if (workload := workloads.get(_service(each))) is None:
                    reason = "its files no longer have that service"
                    unread.setdefault((group.engine, reason, "info"), []).append(each)
                elif _is_a_copy(each, workload, members):
                    reason = "it only has the labels of another container, as after `docker commit`"
                    unread.setdefault((group.engine, reason, "info"), []).append(each)
                elif each.id in now:
                    pairs.append(
                        (_declaring(now[each.id], workload, self._hosts[each.engine]), workload, found)
                    )
                    self.projects[each.id] = found
        self.findings += (self._unread(*key, members) for key, members in unread.items())
        at_engine = {
            each.id: differences(each, self._hosts[each.engine]).get("engine", ()) for each, _, _ in pairs
        }
        differing = {
            found.provenance for each, _, found in pairs if CONFIG_HASH in each.labels and at_engine[each.id]
        }
        list(self._pool.map(lambda provenance: provenance.hashes, differing))
        declared = {
            each.id: self._settle(each, workload, found, at_engine[each.id])
            for each, workload, found in pairs
        }
        self.findings = list(dict.fromkeys(self.findings))
        return [declared.get(each.id, each) for each in seen]

    def _unread(self, engine: int, reason: str, severity: Severity, members: list[Instance]) -> Finding:
        node = host_name(self._hosts[engine])
        return PROJECT_UNREAD(
            f"{listed(each.workload for each in members)} on {node}: checked against HostConfig only, since"
            f" {reason}.",
            _NAME_THEM,
            severity=severity,
            node=node,
            containers=tuple(each.id for each in members if each.id),
        )

    def _settle(
        self, instance: Instance, workload: Workload, found: FoundProject, differing: Sequence[Resource]
    ) -> Instance:
        """Where the file is silent or cannot be known, HostConfig stands, as it does with no file."""
        host, files, service = self._hosts[instance.engine], found.provenance, workload.service
        container = workload.containers[0]
        checks = checks_of(instance.observation, host)
        own = tuple(check.resource for check in checks if check.values["declared"] is not None)
        from_shell: dict[Resource, list[str]] = {}
        for resource in differing:
            names, config_hash = files.variables_of(service, resource), instance.labels.get(CONFIG_HASH)
            if names and files.may_be_the_shells(service, names, config_hash, instance.created):
                from_shell[resource] = names
        if from_shell:
            self.findings.append(_from_shell(instance, workload, from_shell))
        known = container.resources.without(tuple(from_shell))
        stated = known.filled_from(instance.wanted.limits) if instance.wanted else known
        silent = tuple(resource for resource in own if stated.amount(resource) is None)
        resources = known.with_those_of(instance.observation.hops["engine"], silent)
        adopted = tuple(
            each for each in silent if each in CORE_RESOURCES and not files.variables_of(service, each)
        )
        if resources == container.resources and not adopted:
            # So it need not be judged again.
            return instance
        declaration = Declaration(workload, replace(container, resources=resources))
        return replace(instance, declaration=declaration).seen(adopted=adopted)


def _service(instance: Instance) -> str:
    return instance.service.name if instance.service else ""


def _declaring(instance: Instance, workload: Workload, host: Host) -> Instance:
    # It keeps its name, PROJECT/SERVICE, so that a record with discovery compares with one without.
    declared = replace(instance, declaration=Declaration(workload, workload.containers[0]), checks=())
    return replace(declared, checks=checks_now(declared, host))


def _is_a_copy(instance: Instance, workload: Workload, members: Sequence[Instance]) -> bool:
    def is_named_by_compose(each: Instance) -> bool:
        usual = rf"[-_]{re.escape(workload.service)}[-_]\d+$"
        return each.name == workload.container_name or bool(re.search(usual, each.name or ""))

    def place(each: Instance) -> tuple[str, str | None]:
        return _service(each), each.labels.get(f"{COMPOSE}container-number")

    return not is_named_by_compose(instance) and any(
        place(other) == place(instance) and is_named_by_compose(other) for other in members
    )


def _not_up(group: _Group, found: FoundProject, up: set[tuple[int, str]]) -> Iterator[Finding]:
    """No label says which services were asked for, or how many of each. So this is no missing replica."""
    absent = [
        each
        for each in found.declared.workloads
        if each.replicas
        and not each.may_finish
        and not found.provenance.layers.written(each.service, "profiles")
        if (group.engine, f"{group.project.name}/{each.service}") not in up
    ]
    if absent:
        yield SERVICE_NOT_UP(
            f"{group.project.name}: no container runs for {listed(each.service for each in absent)}.",
            "If all of it should run, name its files, as in `auditor scan FOLDER`: that counts replicas too.",
            absent[0].origin.file,
            absent[0].origin.line,
        )


def _from_shell(instance: Instance, workload: Workload, names: dict[Resource, list[str]]) -> Finding:
    origin = dict(workload.containers[0].origins).get(next(iter(names)), workload.origin)
    variables = listed(name for each in names.values() for name in each)
    return LIMIT_FROM_SHELL(
        f"{instance.workload}: {listed(NAMES[each] for each in names)} checked against HostConfig only, since"
        f" the shell that deployed it may have set {variables}.",
        "Keep the value in the project's .env, or set it for `auditor scan FOLDER`.",
        origin.file,
        origin.line,
        instance.workload,
        resource=",".join(names),
    )
