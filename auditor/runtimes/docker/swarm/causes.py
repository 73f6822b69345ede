"""Why a task's limit differs, and the `docker service` command that mends it."""

from collections.abc import Iterator, Mapping

from auditor.judge.wording import SERVICE_FLAGS
from auditor.model.host import Host
from auditor.model.instance import Instance
from auditor.model.observation import Cause
from auditor.model.resources import SOFT_RESOURCES, Resource
from auditor.naming import listed
from auditor.runtimes.docker import commands
from auditor.runtimes.docker.hops import OLD_API_FIX
from auditor.runtimes.docker.labels import SWARM

_REPLACED = {
    "task": ("the task is older than the service's spec", "Roll the service."),
    "engine": (
        "its container was changed behind Swarm's back, as by `docker update`",
        "Roll the service, which replaces its containers.",
    ),
    "kernel": (
        "",
        "Roll the service to write its limits again, and find what changed its cgroup, such as"
        " `systemctl set-property` or a write under /sys/fs/cgroup.",
    ),
}


def task_causes(
    instance: Instance, lost: Mapping[str, tuple[Resource, ...]], manager: Host | None
) -> Iterator[Cause]:
    def update(*options: str) -> str | None:
        name = commands.operands(instance.labels[f"{SWARM}service.name"])
        return (
            commands.line(*commands.client(manager), "service", "update", *options, *name)
            if manager
            else None
        )

    if (declared := instance.declared) and (resources := lost.get("service")):
        if settable := tuple(each for each in resources if each in SERVICE_FLAGS):
            options = (f"{SERVICE_FLAGS[each]}={commands.amount(declared, each)}" for each in settable)
            yield Cause("service", *_why_not_in_spec(instance, settable), settable, update(*options))
        if others := tuple(each for each in resources if each not in SERVICE_FLAGS):
            yield Cause("service", "a stack has no such setting", "Remove it from the file.", others)
    for hop, (text, fix) in _REPLACED.items():
        # Swarm passes on no reservation, however often it is rolled.
        if resources := tuple(each for each in lost.get(hop, ()) if each not in SOFT_RESOURCES):
            if hop == "engine" and "task" not in instance.observation.hops:
                yield Cause(
                    hop, "", "Scan a manager of its Swarm, which knows the service's spec.", resources
                )
            else:
                yield Cause(hop, text, fix, resources, update("--force"))


def _why_not_in_spec(instance: Instance, resources: tuple[Resource, ...]) -> tuple[str, str]:
    workload, container = instance.declaration or (None, None)
    if workload is None or container is None or workload.project is None:
        return "", "Update the service, and whatever it is deployed from."
    if container.style == "compose-short":
        return (
            "`docker stack deploy` takes limits only from `deploy.resources.limits`",
            "Update the service now, and move its limits there in the file.",
        )
    from auditor.sources.compose.layers import Layers
    from auditor.sources.compose.provenance import Provenance

    files = Provenance(Layers(workload.project), 0)
    if names := [name for each in resources for name in files.variables_of(workload.service, each)]:
        return (
            f"the file takes it from {listed(names)}, and `docker stack deploy` reads no .env",
            f"Update the service now, and export {listed(names)} before the next `docker stack deploy`.",
        )
    origins = dict(container.origins)
    if later := {origins[each].file for each in resources if each in origins} - {workload.origin.file}:
        return (
            f"it is set in {listed(sorted(later))}, which `docker stack deploy` reads only if it is named",
            "Update the service now, and pass each file with -c to the next `docker stack deploy`.",
        )
    if resources == ("pids",) and instance.observation.hops["service"].pids is None:
        return "", f"Update the service now. {OLD_API_FIX}"
    return (
        "the file was edited since the stack was deployed, or the service was updated by hand",
        "Update the service, or run `docker stack deploy` again.",
    )
