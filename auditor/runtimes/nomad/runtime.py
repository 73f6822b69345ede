"""Nomad, as `scan` sees it: its allocations, tied to the containers of the engines that are scanned."""

import os
from collections import Counter
from collections.abc import Mapping, Sequence

from msgspec.structs import replace

from auditor.judge.catalogue.declarations import SETTING_NOT_CHECKED
from auditor.judge.catalogue.limits import LIMIT_UNTRIED
from auditor.judge.catalogue.scans import SERVICE_NOT_UP
from auditor.model.instance import CountScope, Declaration, Expected, Instance, ServiceName
from auditor.model.usage import Life
from auditor.model.workload import Container, Workload
from auditor.runtimes.docker import labels
from auditor.runtimes.docker.fleet import Member
from auditor.runtimes.docker.runtime import Docker
from auditor.runtimes.interface import Runtime, ScanQuery
from auditor.runtimes.nomad.causes import causes_of
from auditor.runtimes.nomad.client import Client
from auditor.runtimes.nomad.cluster import Cluster, scope_of
from auditor.runtimes.nomad.hops import with_hops
from auditor.runtimes.nomad.listing import Listing
from auditor.sources.nomad.job import DEFAULT_NAMESPACE

_STRANGER = "Nomad lists no allocation for its container, so the token cannot see it, or it was left behind"
_STRANGER_FIX = "Check NOMAD_ADDR, and that the token has `read-job` in every namespace."


def open_runtime(query: ScanQuery) -> Runtime:
    return Nomad(query)


class Nomad(Docker):
    only_declared = True
    settles = (SETTING_NOT_CHECKED.code, LIMIT_UNTRIED.code)

    def __init__(self, query: ScanQuery) -> None:
        super().__init__(query)
        self._client = Client(query.timeout)
        self._connections.callback(self._client.close)
        named = query.namespaces or [os.environ.get("NOMAD_NAMESPACE") or "*"]
        # Empty for all.
        self._namespaces = [] if "*" in named else list(named)
        self._cluster: Cluster
        self._listed: Counter[tuple[ServiceName | None, str | None]] = Counter()

    def _namespaces_of(self, workload: Workload) -> Sequence[str]:
        """As for `nomad job run`, a file that names none means that of the options or of the environment."""
        if not workload.namespace:
            return self._namespaces or [DEFAULT_NAMESPACE]
        asked = self._query.namespaces
        return [workload.namespace] if not asked or {workload.namespace, "*"} & set(asked) else []

    def services_of(self, workload: Workload) -> Sequence[ServiceName]:
        namespaces = (self._namespaces_of(workload) or [workload.namespace]) if workload.job_id else ()
        return [ServiceName("nomad", name, workload.service) for name in namespaces]

    def labels_of(self, workload: Workload) -> Mapping[str, str]:
        return {f"{labels.NOMAD_LABELS}job_id": workload.job_id}

    def books_apart(self, instance: Instance) -> bool:
        return bool(instance.namespace)

    def instances(self, declared: Sequence[Workload]) -> list[Instance]:
        members = self._list(stopped_too=False)
        if all(member.host.error for member in members):
            return []
        containers = [
            replace(each, engine=index)
            for index, member in enumerate(members)
            for each in member.instances
            if each.phase == "live" and labels.is_nomad_task(each.name or "", each.labels)
        ]
        jobs = {(name, each.job_id) for each in declared if each.job_id for name in self._namespaces_of(each)}
        namespaces = sorted({name for name, _ in jobs}) or self._namespaces
        self._query.progress(f"Listing the allocations of {self._client.url}")
        running = {each.labels[labels.NOMAD_ALLOCATION] for each in containers}
        listing = Listing(self._client, namespaces, jobs, running)
        self.findings += listing.gaps(() if declared else namespaces)
        cluster = self._cluster = Cluster(listing, self._client.url, containers, self.hosts)
        members += map(Member, cluster.hosts[len(members) :])
        for member in members:
            member.host = with_hops(member.host)
        self._listed = Counter((each.service, each.container) for each in cluster.instances)
        # A namespace's own list is whole, so any other container belongs to another.
        strangers = [] if namespaces else cluster.strangers
        return [*cluster.instances, *(replace(each, meant_to_run=True, service=None) for each in strangers)]

    def expected(self, workload: Workload, container: Container) -> Mapping[CountScope, Expected] | None:
        if not workload.job_id:
            return None
        found = {}
        for name in self._namespaces_of(workload):
            listed = self._listed[ServiceName("nomad", name, workload.service), container.name]
            found[scope_of(name)] = each = self._cluster.expected(
                name, workload, container.name or "", listed
            )
            if each.replicas is None and not listed:
                message = (
                    f"{workload.name}/{container.name} runs only at times, and not now. It was not checked."
                )
                place = workload.origin.file, workload.origin.line, workload.name
                self.findings.append(SERVICE_NOT_UP(message, "Scan while it runs.", *place))
        return found

    def inspect(self, some: Sequence[Instance]) -> list[Instance]:
        return list(map(self._with_own_hops, super().inspect(some)))

    def _with_own_hops(self, instance: Instance) -> Instance:
        instance = instance.seen(style="nomad")
        if (task := self._cluster.tasks.get(instance.name)) is None:
            return _untried(instance, _STRANGER, _STRANGER_FIX) if instance.id else instance
        doubt = task.doubt(task.sizing)
        if instance.declaration and (in_file := instance.declaration.container.task):
            workload, container = instance.declaration
            doubt = doubt or task.doubt(in_file)
            on_node = replace(container, resources=task.asked(in_file))
            instance = replace(instance, declaration=Declaration(workload, on_node))
        instance = instance.seen(hops=task.hops() | instance.observation.hops)
        if killed_at := task.allocation.state_of(task.name).killed_at:
            # Each restart is a new container, which remembers nothing.
            instance = instance.seen(life=replace(instance.observation.life or Life(), killed_at=killed_at))
        if doubt and instance.is_running:
            return _untried(instance, doubt, "Fix that, and scan again.")
        current = self._cluster.current(task.allocation.job_key)
        return instance.seen(causes=tuple(causes_of(instance, task, current)))

    def discover(self, some: Sequence[Instance]) -> None:
        """Its jobs are its declarations."""

    def explain(self, some: Sequence[Instance]) -> list[Instance]:
        return list(some)

    def killed(self) -> list[Instance]:
        """Nomad removes a container as soon as it has stopped."""
        return []


def _untried(instance: Instance, reason: str, advice: str) -> Instance:
    return replace(instance, cgroup=None).seen(state="untried", reason=reason, advice=advice)
