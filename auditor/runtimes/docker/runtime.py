"""Docker, Podman and Swarm, as `scan` and `doctor` see them. Without the agent it sends only GET requests."""

from collections.abc import Callable, Mapping, Sequence
from contextlib import ExitStack
from typing import TYPE_CHECKING, Self

from msgspec.structs import replace

from auditor.judge.catalogue.scans import NOMAD_NOT_ASKED
from auditor.meanwhile import importing
from auditor.model.host import Host
from auditor.model.instance import CountScope, Expected, Instance, ServiceName
from auditor.model.result import Finding
from auditor.model.workload import Container, Workload
from auditor.naming import host_name, listed
from auditor.runtimes.docker import explanation, inspection, labels, pods, usage
from auditor.runtimes.docker.client import Engine
from auditor.runtimes.docker.fleet import Member, endpoints_of, list_fleet
from auditor.runtimes.interface import Runtime, ScanQuery
from auditor.runtimes.threads import as_they_finish

if TYPE_CHECKING:
    from auditor.lab.session import Session
    from auditor.model.diagnosis import Diagnosis
    from auditor.runtimes.docker.discovery import Discovery
    from auditor.runtimes.docker.lab import DockerLab


def open_runtime(query: ScanQuery) -> Runtime:
    return Docker(query)


class Docker(Runtime):
    def __init__(self, query: ScanQuery) -> None:
        self.findings: list[Finding] = []
        self._query = query
        self._connections = ExitStack()
        self._members: list[Member] = []
        # The tasks that only a manager has spoken of, by their containers' names.
        self._unlisted: set[str | None] = set()
        self._lab: DockerLab | None = None
        self._discovery: Discovery | None = None

    @classmethod
    def of_lab(cls, lab: "DockerLab") -> Self:
        """For a run, which reads its own containers and always has its agent."""
        runtime = cls(ScanQuery())
        runtime._members, runtime._lab = [Member(lab.engine.host, lab.engine)], lab
        return runtime

    @property
    def hosts(self) -> list[Host]:
        return [member.host for member in self._members]

    def instances(self, declared: Sequence[Workload]) -> list[Instance]:
        with importing(*["auditor.runtimes.docker.discovery"] if self._query.discovers else ()):
            members = self._list(stopped_too=bool(declared))
        for member in members:
            if member.engine and member.host.product == "podman":
                member.instances = pods.with_pods(member.engine, member.instances, declared)
        if any(member.host.swarm_manager for member in members):
            from auditor.runtimes.docker.swarm.scan import add_tasks

            before = {each.name for member in members for each in member.instances}
            add_tasks(members, self.findings, finished_too=any(each.may_finish for each in declared))
            self._unlisted = {each.name for member in members for each in member.instances} - before
        return [
            replace(each, engine=index, scope=_scope(each, index, member))
            for index, member in enumerate(members)
            for each in member.instances
        ]

    def _list(self, *, stopped_too: bool) -> list[Member]:
        if not self._members:
            self._members = list_fleet(self._query, self._connections, self.findings, stopped_too=stopped_too)
        return self._members

    def services_of(self, workload: Workload) -> Sequence[ServiceName]:
        if workload.dialect == "kubernetes":
            played = any(member.host.product == "podman" for member in self._list(stopped_too=True))
            return (pods.service_of(workload),) if played else ()
        return labels.services_of(workload)

    def expected(self, workload: Workload, container: Container) -> Mapping[CountScope, Expected] | None:
        # Podman removes an init container once it has run.
        return {} if container.is_init and self.services_of(workload) else None

    def labels_of(self, workload: Workload) -> Mapping[str, str]:
        return labels.labels_of(workload)

    def deployed_together(self) -> dict[tuple[str, ...], str]:
        return {
            project.files: project.name
            for member in self._list(stopped_too=True)
            for each in member.instances
            if each.phase == "live" and (project := labels.project_of(each))
        }

    def discover(self, some: Sequence[Instance]) -> None:
        if any(each.service and each.service.deployer == "compose" for each in some):
            from auditor.runtimes.docker.discovery import Discovery

            self._discovery = Discovery(some, self._members, self._query.timeout)
            self._connections.callback(self._discovery.close)

    def explain(self, some: Sequence[Instance]) -> list[Instance]:
        if found := self._discovery:
            some = found.declare(some)
            self.findings += found.findings
            self.discovered = tuple(found.inputs)
        if tasks := [each.workload for each in some if labels.is_nomad_task(each.name or "", each.labels)]:
            message = (
                f"Nomad runs {listed(tasks)}, and was not asked. A limit that it dropped, or that"
                " `docker update` changed, goes unseen."
            )
            self.findings.append(NOMAD_NOT_ASKED(message, "Scan with --nomad."))
        return explanation.explain(some, self._members, found.projects if found else {}, self._query.timeout)

    def inspect(self, some: Sequence[Instance]) -> list[Instance]:
        return self._on_each_host(inspection.inspect, some)

    def read_kernels(self, some: Sequence[Instance]) -> list[Instance]:
        read = self._on_each_host(inspection.read_kernel, some)
        read = read if self._lab else self._on_each_host(inspection.with_stats, read)
        for member in self._members:
            member.read_ahead.clear()
        return read

    def read_with_agent(self, some: Sequence[Instance], session: "Session") -> list[Instance]:
        from auditor.runtimes.docker import agent

        if self._lab is not None:
            return agent.read_through_container(self._lab, some)
        read, self.image = agent.read_fleet(session, self._members, some, self._query)
        return read

    def read_usage(self, some: Sequence[Instance]) -> list[Instance]:
        return self._on_each_host(usage.read_usage, some)

    def killed(self) -> list[Instance]:
        def on_host(index: int) -> list[Instance]:
            member = self._members[index]
            found = usage.killed(member.engine) if member.engine else []
            return [replace(each, engine=index, scope=_scope(each, index, member)) for each in found]

        found = [each for some in as_they_finish(on_host, range(len(self._members))) for each in some]
        return sorted(found, key=lambda each: (each.engine, each.name or ""))

    def _on_each_host(
        self, step: Callable[[Engine, Sequence[Instance]], list[Instance]], some: Sequence[Instance]
    ) -> list[Instance]:
        done = list(some)
        places: dict[Engine, list[int]] = {}
        for place, each in enumerate(some):
            member = self._members[each.engine]
            if (
                member.engine
                and each.id
                and each.id not in member.read_ahead
                and each.name not in self._unlisted
            ):
                places.setdefault(member.engine, []).append(place)

        def work(engine: Engine) -> None:
            for place, each in zip(
                places[engine], step(engine, [some[n] for n in places[engine]]), strict=True
            ):
                done[place] = each

        list(as_they_finish(work, list(places)))
        return done

    def doubt(self, scope: CountScope) -> str | None:
        if scope.engine is not None:
            return None
        if scope.kind == "fleet" and (down := [host_name(host) for host in self.hosts if host.error]):
            return f"it may run on {listed(down)}, which could not be read"
        if scope.kind == "cluster" or any(m.host.swarm_node_id and m.manager is None for m in self._members):
            return "it may run on another node of the Swarm, which only a manager can tell"
        return None

    def diagnose(self) -> "Diagnosis":
        from auditor.judge.host import abilities_of, gaps_of
        from auditor.kernel.machine import machine_of
        from auditor.model.diagnosis import Diagnosis

        with Engine(endpoints_of(self._query.hosts, self._query.contexts)[0], self._query.timeout) as engine:
            host = engine.host
        machine = machine_of(host)
        abilities = abilities_of(host, machine)
        findings = tuple(gaps_of(host, machine, abilities))
        return Diagnosis(findings=findings, engine=host, machine=machine, abilities=abilities)

    def close(self) -> None:
        self._connections.close()


def _scope(instance: Instance, index: int, member: Member) -> CountScope:
    if labels.is_task(instance):
        return CountScope("cluster", member.manager)
    return (
        CountScope("fleet")
        if instance.service and instance.service.deployer == "orch"
        else CountScope("host", index)
    )
