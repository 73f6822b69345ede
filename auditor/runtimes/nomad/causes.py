"""Why a limit changed between the file, the job, the allocation and the container, and how to mend that."""

import shlex
from collections.abc import Iterator
from pathlib import Path

from auditor.judge.wording import setting
from auditor.model.instance import Instance
from auditor.model.observation import Cause
from auditor.runtimes.nomad.hops import PlacedTask
from auditor.runtimes.nomad.replies import Node
from auditor.sources.files import absolute
from auditor.sources.nomad.job import Job
from auditor.sources.nomad.lint import REMOVE_NO_CEILING, USE_CORES
from auditor.sources.nomad.sizing import NO_CEILING


def causes_of(instance: Instance, task: PlacedTask, current: Job | None) -> Iterator[Cause]:
    """The judge takes the first that fits, and only where a limit differs."""
    sizing, allocation, granted = task.sizing, task.allocation, task.granted.memory.memory_max
    yield from _in_job(instance, task, current)
    if sizing.memory_max and not granted:
        yield _not_oversubscribed(task)
    if sizing.cpuset_cpus:
        yield Cause("engine", "the docker driver ignores `cpuset_cpus`", USE_CORES, ("cpuset",))
    if sizing.memory_hard_limit and granted == NO_CEILING:
        yield Cause("engine", "`memory_max = -1` cancels `memory_hard_limit`", REMOVE_NO_CEILING, ("memory",))
    by_default = isinstance(task.node, Node) and task.node.number("driver.docker.pids.limit")
    engine = instance.observation.hops.get("engine")
    if by_default and not sizing.pids_limit and engine and engine.pids == by_default:
        fix = "Remove `pids_limit` from the client's docker plugin."
        yield Cause("engine", "it is the default of its Nomad client", fix, ("pids",))
    restart = _nomad(task, "alloc restart", f"-task={task.name}", allocation.id)
    text = "the container is not as its allocation asks, as after `docker update`"
    yield Cause("engine", text, "Restart the task, which makes its container again.", command=restart)


def _nomad(task: PlacedTask, command: str, *arguments: str) -> str:
    return shlex.join(["nomad", *command.split(), f"-namespace={task.allocation.namespace}", *arguments])


def _in_job(instance: Instance, task: PlacedTask, current: Job | None) -> Iterator[Cause]:
    workload, container = instance.declaration or (None, None)
    if wanted := instance.wanted:
        for resource in wanted.lines:
            if container is None or container.resources.amount(resource) is None:
                keys = (
                    "`resources.cpu` and `config.cpu_hard_limit`"
                    if resource == "cpu"
                    else setting(resource, "nomad")
                )
                yield Cause("job", "", f"Set {keys} in the job, and run it.", (resource,))
    if workload is None or container is None:
        return
    group = current.group(task.allocation.task_group) if current else None
    now = group.task(task.name) if group else None
    if current and now and now.sizing == container.task and current.version != task.job.version:
        text = (
            f"its allocation is of version {task.job.version}, the job is at {current.version}, and no"
            " deployment is replacing it"
        )
        status = _nomad(task, "job status", current.id)
        yield Cause("job", text, f"Find what stopped the deployment with `{status}`, and run the job again.")
        return
    file = absolute(workload.origin.file)
    form = ["-json"] if _is_json(file) else []
    command = _nomad(task, "job run", "-detach", *form, str(file)) if file.is_file() else None
    text = "the file was never run, it was run with other variables, or the job has been changed since"
    yield Cause("job", text, "Run the file, or write the cluster's value in it.", command=command)


def _is_json(file: Path) -> bool:
    return file.suffix.lower() == ".json"


def _not_oversubscribed(task: PlacedTask) -> Cause:
    allocation = task.allocation
    switch = "nomad operator scheduler set-config -memory-oversubscription=true"
    again = _nomad(
        task, "job restart", "-yes", "-reschedule", f"-group={allocation.task_group}", allocation.job_id
    )
    return Cause(
        "allocation",
        "memory oversubscription was off when it was placed, so Nomad dropped `memory_max`",
        "Turn oversubscription on, for the cluster or the node pool, and have it placed again. Or remove"
        " `memory_max`, and give `memory` the ceiling.",
        ("memory",),
        f"{switch} && {again}" if task.job.type == "service" else None,
    )
