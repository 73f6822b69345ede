"""Each group of a job is a workload, whose tasks are its containers."""

from collections.abc import Iterator, Sequence
from functools import partial

from auditor.model.resources import Limits, Requests, Resource
from auditor.model.result import AuditorError, Finding, InputError, Problem
from auditor.model.workload import Container, Declarations, Origin, PlacementRules, Workload
from auditor.sources.combining import read_side_by_side
from auditor.sources.documents import Document, convert
from auditor.sources.nomad import lint
from auditor.sources.nomad.document import JobDocument
from auditor.sources.nomad.job import DEFAULT_NAMESPACE, Group, Job, Task, qualified
from auditor.sources.nomad.sizing import MEBIBYTE, asked_maximum, resources_of, settled_later
from auditor.sources.problems import FieldPath
from auditor.sources.rendering import skipped, unrendered_template

# Nomad Pack's and Levant's, Jinja's, and Terraform's.
_TEMPLATE_MARK = rb"\[\[|\{[{%]|%\{|=\s*\$\{"
_NOT_MODELLED = ("resources.cpu", "network", "constraint")


def read(documents: Sequence[Document]) -> list[Declarations]:
    """Each job is submitted by itself, so two files may well have one of the same name."""
    return read_side_by_side([partial(_read_file, each) for each in documents])


def _read_file(written: Document) -> Declarations:
    try:
        document = JobDocument(written)
    except AuditorError as error:
        if written.source.listed and (finding := _passed_over(written, error.problems[0])):
            return Declarations(findings=(finding,))
        raise
    job = convert(document, Job)
    if problems := list(_refusals(document, job)):
        raise InputError(*problems)
    workloads = [_workload(document, job, index) for index in range(len(job.task_groups))]
    findings = list(lint.dropped_keys(document, [each.name for each in workloads]))
    for index, (group, workload) in enumerate(zip(job.task_groups, workloads, strict=True)):
        for task, path in _tasks(group, index):
            findings += lint.TaskLint(document, task, path, workload.name).findings()
    return Declarations(tuple(workloads), tuple(findings))


def _passed_over(written: Document, problem: Problem) -> Finding | None:
    """A job that cannot be resolved here must not keep the rest of a folder from being checked."""
    if problem.category in ("tool", "variable"):
        cause, _, fix = problem.message.partition(". ")
        return skipped(
            written.file, "unchecked", f"{cause.rstrip('.')}. It was not read.", fix or "Try again."
        )
    return unrendered_template(written.source, problem, _TEMPLATE_MARK)


def _tasks(group: Group, index: int) -> Iterator[tuple[Task, FieldPath]]:
    return ((task, ("TaskGroups", index, "Tasks", place)) for place, task in enumerate(group.tasks))


def _refusals(document: JobDocument, job: Job) -> Iterator[Problem]:
    seen: set[tuple[str, ...]] = set()
    for index, group in enumerate(job.task_groups):
        names: list[tuple[tuple[str, ...], FieldPath]] = [((group.name,), ("TaskGroups", index))]
        for task, path in _tasks(group, index):
            names.append(((group.name, task.name), path))
            yield from lint.refusals(document, task, path)
        for name, path in names:
            if name in seen:
                yield document.problem("duplicate-name", f"{'/'.join(name)!r} is declared twice.", *path)
            seen.add(name)


def _workload(document: JobDocument, job: Job, index: int) -> Workload:
    group = job.task_groups[index]
    containers = tuple(_container(document, task, path) for task, path in _tasks(group, index))
    name, scaling = job.name_of(group.name), group.scaling

    def total(resource: Resource) -> int | None:
        amounts = [each.resources.limits.amount(resource) for each in containers]
        return None if None in amounts else sum(filter(None, amounts))

    return Workload(
        name=qualified(job.namespace, name),
        dialect="nomad",
        origin=Origin(document.file, document.line("TaskGroups", index)),
        replicas=1 if job.is_on_every_node else group.replicas,
        max_replicas=scaling.max if scaling and scaling.enabled else None,
        requests=Requests(memory_bytes=_booked_memory(group) * MEBIBYTE),
        limits=Limits(None, total("memory"), total("pids")),
        containers=containers,
        placement=PlacementRules(every_node=job.is_on_every_node, not_modelled=_NOT_MODELLED),
        job_id=job.parent_id or job.id,
        service=name,
        namespace=job.namespace,
        may_finish=job.may_finish,
        full_name=f"{job.namespace or DEFAULT_NAMESPACE}/{name}",
    )


def _booked_memory(group: Group) -> int:
    """Tasks that run before or after the main ones take their place, and sidecars run throughout."""
    booked = {"prestart": 0, "main": 0, "poststop": 0, "sidecar": 0}
    for task in group.tasks:
        hook = task.lifecycle.hook if task.lifecycle else ""
        stage = "main" if hook not in ("prestart", "poststop") else hook if task.is_brief else "sidecar"
        booked[stage] += task.sizing.memory + task.sizing.secrets
    return booked.pop("sidecar") + max(booked.values())


def _container(document: JobDocument, task: Task, path: FieldPath) -> Container:
    sizing = task.sizing
    memory: FieldPath = ("Resources", "MemoryMaxMB" if sizing.memory_max else "MemoryMB")
    keys: dict[Resource, FieldPath] = {
        "cpu": ("Resources", "Cores" if sizing.cores else "CPU"),
        "memory": ("Config", "memory_hard_limit")
        if sizing.memory_hard_limit > max(sizing.memory_max, 0)
        else memory,
        "pids": ("Config", "pids_limit"),
        "cpuset": ("Config", "cpuset_cpus") if sizing.cpuset_cpus else ("Resources", "Cores"),
    }
    return Container(
        resources_of(sizing, asked_maximum(sizing)),
        name=task.name,
        origins=tuple(
            (each, Origin(document.file, document.line(*path, *key))) for each, key in keys.items()
        ),
        origin=Origin(document.file, document.line(*path)),
        not_tried=("Nomad itself",),
        task=sizing,
        settled_later=settled_later(sizing),
    )
