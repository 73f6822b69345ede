"""What holds for a workload in any dialect."""

from collections.abc import Iterator, Sequence

from auditor.judge.catalogue import Rule
from auditor.judge.catalogue.declarations import (
    AUTOSCALED,
    BELOW_DOCKER_MINIMUM,
    LIMIT_ERASED,
    NO_WORKLOADS,
    POD_LIMIT_UNCHECKED,
    SETTING_NOT_CHECKED,
)
from auditor.judge.catalogue.limits import LIMIT_UNTRIED
from auditor.judge.wording import NAMES
from auditor.model.resources import Resource
from auditor.model.result import Finding, InputError, Problem
from auditor.model.workload import Container, Dialect, Workload
from auditor.naming import listed
from auditor.units import docker
from auditor.units.display import bytes_text, cpu_text

MAX_REPLICAS = 100_000
POD_LIMITS = ("spec.resources.limits.cpu", "spec.resources.limits.memory")
_OTHER_LIMITS = ("blkio_config", "cpu_rt_runtime", "resources.limits.", "spec.resources.limits.")

_SMALLEST: dict[Dialect, dict[Resource, str]] = {
    "orch": {"cpu": "10m", "memory": "6Mi"},
    "kubernetes": {"cpu": "10m", "memory": "6Mi"},
    "nomad": {"cpu": "1% of a CPU", "memory": "10"},
    "compose": {"cpu": "`cpus: 0.01` or `cpu_quota: 1000`", "memory": "6m"},
}


def require_usable(workloads: Sequence[Workload]) -> None:
    problems = []
    by_name: dict[str, Workload] = {}
    for workload in workloads:
        file, line = workload.origin.file, workload.origin.line
        first = by_name.setdefault(workload.name, workload)
        if first is not workload:
            place = ":".join(str(part) for part in (first.origin.file, first.origin.line) if part)
            message = f"{workload.name!r} is also declared at {place}. Rename one, or read them separately."
            problems.append(Problem("duplicate-name", message, file, line, "name"))
        if workload.replicas > MAX_REPLICAS:
            message = f"{workload.name!r} has {workload.replicas:,} replicas; the limit is {MAX_REPLICAS:,}."
            problems.append(Problem("limit", message, file, line, "replicas"))
    if problems:
        raise InputError(*problems)


def require_countable(workloads: Sequence[Workload]) -> None:
    """For a command that gives a row to each container that is declared."""
    if (total := sum(workload.replicas * len(workload.containers) for workload in workloads)) > MAX_REPLICAS:
        message = f"The files declare {total:,} containers; the limit is {MAX_REPLICAS:,}. Name fewer files."
        origin = max(workloads, key=lambda workload: workload.replicas).origin
        raise InputError(Problem("limit", message, origin.file, origin.line, "replicas"))


def nothing_declared(workloads: Sequence[Workload]) -> Iterator[Finding]:
    if not workloads:
        fix = "Check the files. For Compose services under `profiles`, add --profile."
        yield NO_WORKLOADS("Nothing was checked: the files declare no workload.", fix)


def pod_limits(workloads: Sequence[Workload]) -> Iterator[Finding]:
    """For a command that sees containers alone. It must not pass a CPU or memory limit that it never saw."""
    for workload in workloads:
        if limits := [name for name in POD_LIMITS if any(name in c.not_tried for c in workload.containers)]:
            message = f"{workload.name}: {listed(limits)} was not checked, since it is set on the whole pod."
            fix = "Move the limit to the containers, or read it in the pod's cgroup on its node."
            place = workload.origin.file, workload.origin.line
            yield POD_LIMIT_UNCHECKED(message, fix, *place, workload.name)


def unsettled_limits(workloads: Sequence[Workload]) -> Iterator[Finding]:
    """For a command that does not ask Nomad."""
    for workload in workloads:
        if later := [NAMES[each] for container in workload.containers for each in container.settled_later]:
            message = (
                f"{workload.name}: Nomad settles its {listed(later)} limit as it places a task, and took no"
                " part here, so that was not checked."
            )
            fix = "Run the job, and check it with `auditor scan --nomad FILE`."
            yield LIMIT_UNTRIED(message, fix, workload.origin.file, workload.origin.line, workload.name)


def other_limits(workloads: Sequence[Workload]) -> Iterator[Finding]:
    """For a command that reads only the limits on CPU, memory and pids."""
    for workload in workloads:
        names = (name for container in workload.containers for name in container.not_tried)
        if limits := [name for name in names if name.startswith(_OTHER_LIMITS) and name not in POD_LIMITS]:
            message, fix = f"{workload.name}: not checked: {listed(limits)}.", "Check that by other means."
            place = workload.origin.file, workload.origin.line
            yield SETTING_NOT_CHECKED(message, fix, *place, workload.name)


def findings(workloads: Sequence[Workload]) -> Iterator[Finding]:
    for workload in workloads:
        for container in workload.containers:
            yield from _too_small(workload, container)
        if workload.max_replicas is not None:
            yield AUTOSCALED(
                f"{workload.name} has an autoscaler. Its replicas are counted as {workload.replicas:,}, "
                f"and may reach {workload.max_replicas:,}.",
                "`auditor plan` and `auditor quota` warn if that many would not fit.",
                workload.origin.file,
                workload.origin.line,
                workload.name,
            )


def _too_small(workload: Workload, container: Container) -> Iterator[Finding]:
    def finding(rule: Rule, resource: Resource, what: str) -> Finding:
        origin = dict(container.origins).get(resource, workload.origin)
        owner = f"Container {container.name!r} has a" if container.name else "There is a"
        fix = f"Raise it to {_SMALLEST[workload.dialect][resource]} or more, or check its unit."
        return rule(f"{owner} {what}.", fix, origin.file, origin.line, workload.name, None, resource)

    resources = container.resources
    if resources.cpu_quota is not None:
        if resources.cpu_quota < docker.MINIMUM_CPU_QUOTA:
            what = f"CPU quota of {resources.cpu_quota} microseconds, which is less than Docker can start"
            yield finding(BELOW_DOCKER_MINIMUM, "cpu", what)
    elif resources.nano_cpus and resources.nano_cpus < docker.MINIMUM_NANO_CPUS:
        limit = f"CPU limit of {cpu_text(resources.nano_cpus)}"
        if resources.nano_cpus < docker.SMALLEST_EFFECTIVE_NANO_CPUS:
            yield finding(LIMIT_ERASED, "cpu", f"{limit}, which Docker rounds to no limit at all")
        else:
            what = f"{limit}, which is less than Docker can start"
            yield finding(BELOW_DOCKER_MINIMUM, "cpu", what)
    if resources.memory_bytes and resources.memory_bytes < docker.MINIMUM_MEMORY_BYTES:
        what = f"memory limit of {bytes_text(resources.memory_bytes)}, which is less than Docker can start"
        yield finding(BELOW_DOCKER_MINIMUM, "memory", what)
