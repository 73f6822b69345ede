"""Tie each task of each allocation to its container, and list a place for each that is lacking."""

from collections import Counter
from collections.abc import Iterator, Sequence

from msgspec.structs import replace

from auditor.model.host import Endpoint, Host
from auditor.model.instance import CountScope, Expected, Instance, ServiceName
from auditor.model.observation import Observation
from auditor.model.placement import Placement
from auditor.model.resources import Requests
from auditor.model.workload import Workload
from auditor.naming import host_name
from auditor.runtimes.docker.labels import NOMAD_ALLOCATION, NOMAD_LABELS
from auditor.runtimes.nomad.hops import PlacedTask
from auditor.runtimes.nomad.listing import JobKey, Listing
from auditor.runtimes.nomad.replies import Allocation, Node
from auditor.runtimes.nomad.states import unseen, without_container
from auditor.sources.nomad.job import Job, Task, qualified
from auditor.sources.nomad.sizing import MEBIBYTE

_UNREAD = Observation(declared=None, state="unsettled")


def scope_of(namespace: str) -> CountScope:
    return CountScope("cluster", None, namespace)


class Cluster:
    def __init__(
        self, listing: Listing, url: str, containers: Sequence[Instance], hosts: Sequence[Host]
    ) -> None:
        self._listing = listing
        self._url = url
        # Those scanned, and then one for each other node.
        self.hosts = list(hosts)
        self._containers = {(each.labels[NOMAD_ALLOCATION], each.name): each for each in containers}
        self._engines = self._engines_by_node(containers)
        self._scanned = set(self._engines)
        # By their containers' names.
        self.tasks: dict[str | None, PlacedTask] = {}
        self.instances = [
            each for allocation in self._allocations() for each in self._of_allocation(allocation)
        ]
        self.instances += self._unplaced()

    @property
    def strangers(self) -> list[Instance]:
        """The containers that no allocation accounts for."""
        return list(self._containers.values())

    def current(self, key: JobKey) -> Job | None:
        return job if isinstance(job := self._listing.jobs.get(key), Job) else None

    def _engines_by_node(self, containers: Sequence[Instance]) -> dict[str, int]:
        """By name, a node only gets the right words: no verdict rests on that."""
        by_name = {host.name: index for index, host in enumerate(self.hosts) if host.name}
        engines = {
            node_id: by_name[name]
            for node_id, node in self._listing.nodes.items()
            if isinstance(node, Node) and (name := node.attributes.get("unique.hostname", "")) in by_name
        }
        holders = {each.labels[NOMAD_ALLOCATION]: each.engine for each in containers}
        return engines | {e.node_id: holders[e.id] for e in self._listing.allocations if e.id in holders}

    def _engine_of(self, allocation: Allocation) -> int:
        if allocation.node_id not in self._engines:
            self._engines[allocation.node_id] = len(self.hosts)
            self.hosts.append(Host(endpoint=Endpoint(self._url, runtime="nomad"), name=allocation.node_name))
        return self._engines[allocation.node_id]

    def _allocations(self) -> Iterator[Allocation]:
        """One that has failed counts only while its place is empty."""
        running = {allocation_id for allocation_id, _ in self._containers}
        self._placed: Counter[tuple[JobKey, str]] = Counter()
        nodes: set[tuple[JobKey, str, str]] = set()
        for each in sorted(self._listing.allocations, key=lambda each: (each.has_failed, -each.create_time)):
            key = each.job_key, each.task_group
            if each.has_failed and each.id not in running:
                job = self.current(each.job_key)
                if not job or job.stop or not (group := job.group(each.task_group)):
                    continue
                if (
                    (*key, each.node_id) in nodes
                    if job.is_on_every_node
                    else self._placed[key] >= group.replicas
                ):
                    continue
            if each.is_wanted or each.has_failed:
                self._placed[key] += 1
                nodes.add((*key, each.node_id))
            yield each

    def _of_allocation(self, allocation: Allocation) -> Iterator[Instance]:
        job = self._listing.versions[allocation.version_key]
        group = job.group(allocation.task_group) if isinstance(job, Job) else None
        if isinstance(job, Job) and group:
            yield from filter(None, (self._of_task(allocation, job, task) for task in group.tasks))
            return
        seen = unseen(
            "untried", f"its job was not read. {job if isinstance(job, str) else ''}", "Scan again."
        )
        current = self.current(allocation.job_key)
        name = (
            current.name_of(allocation.task_group)
            if current
            else f"{allocation.job_id}.{allocation.task_group}"
        )
        for task in allocation.task_states or [""]:
            self._containers.pop((allocation.id, _container_name(allocation, task)), None)
            yield self._located(_named(allocation.namespace, name, task, seen), allocation)

    def _of_task(self, allocation: Allocation, job: Job, task: Task) -> Instance | None:
        name, state = _container_name(allocation, task.name), allocation.state_of(task.name)
        container = self._containers.pop((allocation.id, name), None)
        has_finished = state.state == "dead" and not state.failed and (task.is_brief or job.may_finish)
        is_for_later = state.state == "pending" and task.lifecycle and task.lifecycle.hook == "poststop"
        if not container and (
            has_finished or is_for_later or not (allocation.is_wanted or allocation.has_failed)
        ):
            return None
        is_scanned = allocation.node_id in self._scanned
        seen = _UNREAD if container else without_container(allocation, task, is_scanned=is_scanned)
        instance = self._located(
            _named(allocation.namespace, job.name_of(allocation.task_group), task.name, seen), allocation
        )
        if container:
            of_nomad = ("workload", "service", "namespace", "container", "number", "scope", "meant_to_run")
            labels = container.labels | instance.labels
            changes = {field: getattr(instance, field) for field in of_nomad}
            instance = replace(container, **changes, labels=labels)
        if (granted := allocation.granted(task.name)) is None:
            seen = unseen(
                "untried", "Nomad does not say what it was granted", "Upgrade Nomad to 1.0 or later."
            )
            return replace(instance, id=None, observation=seen)
        node = self._listing.nodes[allocation.node_id]
        self.tasks[name] = PlacedTask(allocation, job, task.name, task.sizing, granted, node)
        current = self.current(allocation.job_key)
        is_older = current is not None and current.version > job.version
        return replace(
            instance,
            name=name,
            injected=task.kind.startswith("connect-"),
            requests=Requests(memory_bytes=granted.memory.memory * MEBIBYTE),
            # One that has just finished is no loss.
            meant_to_run=not (container and (task.is_brief or job.may_finish)),
            outgoing=is_older and allocation.is_wanted and allocation.job_key in self._listing.rolling_out,
            passing=allocation.desired_status != "run" and allocation.client_status == "running",
        )

    def _located(self, instance: Instance, allocation: Allocation) -> Instance:
        # What `extra_labels` would add, so that filters work without it, and on nodes that were not scanned.
        labels = {
            "alloc_id": allocation.id,
            "job_id": allocation.job_id,
            "task_group_name": allocation.task_group,
            "task_name": instance.container or "",
            "namespace": allocation.namespace,
            "node_id": allocation.node_id,
            "node_name": allocation.node_name,
        }
        engine = self._engine_of(allocation)
        return replace(
            instance,
            placement=Placement(strategy="observed", node=host_name(self.hosts[engine])),
            engine=engine,
            number=allocation.number,
            labels={f"{NOMAD_LABELS}{key}": value for key, value in labels.items()},
        )

    def _unplaced(self) -> Iterator[Instance]:
        answering = next(index for index, host in enumerate(self.hosts) if not host.error)
        for key in self._listing.jobs:
            job, is_blocked = self.current(key), key in self._listing.blocked
            if not job or job.stop or job.is_on_every_node or (job.may_finish and not is_blocked):
                continue
            advice = f"`nomad job status -namespace={key[0]} {job.id}` says why."
            for group in job.task_groups:
                lacking = group.replicas - self._placed[key, group.name]
                seen = unseen("untried", "it has no allocation yet", f"Scan again. {advice}")
                if is_blocked:
                    seen = unseen("not-running", "Nomad has found no node for it", advice)
                for task in group.tasks:
                    instance = replace(
                        _named(key[0], job.name_of(group.name), task.name, seen), engine=answering
                    )
                    yield from [instance] * (
                        0 if task.is_brief else min(lacking, 1) if job.may_finish else lacking
                    )

    def expected(self, namespace: str, workload: Workload, task_name: str, listed: int) -> Expected:
        """`listed` is how many instances the task has."""
        key = namespace, workload.job_id
        job, run = self._listing.jobs.get(key), "Run the file with `nomad job run`."
        count = 1 if workload.placement.every_node or workload.may_finish else workload.replicas
        if isinstance(job, str):
            return Expected(count, f"its job was not read. {job}", "Scan again.", is_doubtful=True)
        if job is None:
            advice = f"{run} If it runs elsewhere, name that namespace with --namespace."
            return Expected(count, f"the namespace {namespace} has no job {workload.job_id}", advice)
        if job.stop:
            return Expected(count, "its job is stopped", run)
        group = job.group(workload.service.removeprefix(f"{workload.job_id}."))
        if group is None or (task := group.task(task_name)) is None:
            return Expected(count, "the job that Nomad has does not have it", run)
        if job.may_finish or task.is_brief or (job.is_on_every_node and listed):
            return Expected(None)
        if job.is_on_every_node:
            return Expected(1, "no node runs it", "`nomad job status` says why.")
        return Expected(count, f"its job has a count of {group.replicas}", run, group.replicas)


def _container_name(allocation: Allocation, task: str) -> str:
    return f"{task.replace('/', '_')}-{allocation.id}"


def _named(namespace: str, group: str, task: str, seen: Observation) -> Instance:
    return Instance(
        workload=qualified(namespace, group),
        placement=Placement(strategy="observed", node=None, reason=seen.reason),
        observation=seen,
        service=ServiceName("nomad", namespace, group),
        namespace=namespace,
        container=task or None,
        meant_to_run=True,
        scope=scope_of(namespace),
    )
