"""A container as a listing shows it, and what its deployer's labels say that it is."""

import os
import re
import time

from auditor.model.instance import Instance, Phase, ServiceName
from auditor.model.observation import Observation
from auditor.model.placement import Placement
from auditor.model.workload import ComposeProject, Workload
from auditor.naming import host_name
from auditor.runtimes.docker.api import Query
from auditor.runtimes.docker.client import Engine
from auditor.runtimes.docker.replies import ListedContainer
from auditor.runtimes.docker.swarm.objects import STACK_LABEL

COMPOSE = "com.docker.compose."
SWARM = "com.docker.swarm."
CONFIG_HASH = f"{COMPOSE}config-hash"
NOMAD_LABELS = "com.hashicorp.nomad."
NOMAD_ALLOCATION = f"{NOMAD_LABELS}alloc_id"
ORCH_SERVICE = "orch.service_id"
PODMAN_COMPOSE = "io.podman.compose."

_POD_CONTAINER = "io.kubernetes.container.name"

_UNREAD = Observation(declared=None, state="unsettled")
_LIVE = ("running", "paused", "restarting")
# A container that was created longer ago than this, and never started, is not starting.
_SECONDS_TO_START = 60


class _Listed(ListedContainer, frozen=True):
    created: int = 0
    status: str = ""


def list_containers(engine: Engine, *, stopped_too: bool) -> list[Instance]:
    query: Query = {"all": 1}
    # Podman refuses a filter with a state that it does not have.
    if not stopped_too and engine.host.product == "docker":
        query = {"all": 1, "filters": {"status": [*_LIVE, "created"]}}
    recently = time.time() - _SECONDS_TO_START
    placement = Placement(strategy="observed", node=host_name(engine.host))

    def phase(each: _Listed) -> Phase:
        if each.state in _LIVE or (each.state == "created" and each.created > recently):
            return "live"
        return "succeeded" if each.status.startswith("Exited (0)") else "stopped"

    listed = (
        instance_of(each.name, each.labels or {}, each.id, placement, phase(each), each.created)
        for each in engine.api.get("/containers/json", list[_Listed], query)
    )
    # Swarm keeps the containers of old tasks, which say nothing of the present.
    return [each for each in listed if each.phase == "live" or not is_task(each)]


def instance_of(
    name: str,
    labels: dict[str, str],
    container_id: str | None,
    placement: Placement,
    phase: Phase,
    created: int = 0,
) -> Instance:
    service, digits = _service_and_number(name, labels)
    return Instance(
        workload=_workload_name(service) if service else name,
        placement=placement,
        observation=_UNREAD,
        id=container_id,
        name=name,
        labels=labels,
        service=service,
        container=labels.get(_POD_CONTAINER),
        number=(int(digits) if digits.isdecimal() and len(digits) < 10 else 0) or None,
        # A global service's tasks then go by name, which has the node's ID, and so keep their order.
        created=0 if service and service.deployer == "swarm" else created,
        phase=phase,
    )


def is_task(instance: Instance) -> bool:
    return instance.service is not None and instance.service.deployer == "swarm"


def is_nomad_task(name: str, labels: dict[str, str]) -> bool:
    """Not the container that only holds an allocation's network, nor one whose image has the label."""
    return NOMAD_ALLOCATION in labels and name.endswith(f"-{labels[NOMAD_ALLOCATION]}")


def is_orchestrated(instance: Instance) -> bool:
    """Something else would undo, or be upset by, a change to the container itself."""
    kubelets = "io.kubernetes.pod.uid"
    return not instance.labels.keys().isdisjoint(
        (f"{SWARM}service.name", ORCH_SERVICE, NOMAD_ALLOCATION, kubelets)
    )


def project_of(instance: Instance) -> ComposeProject | None:
    """What a Compose container says that it was made from. Anybody may have written that."""
    if instance.service is None or instance.service.deployer != "compose":
        return None
    folder = instance.labels.get(f"{COMPOSE}project.working_dir", "")
    files, env_files = (
        [name for name in instance.labels.get(f"{COMPOSE}project.{key}", "").split(",") if name]
        for key in ("config_files", "environment_file")
    )
    # Compose 1 and podman-compose keep paths as they were typed, and the folder is the first file's.
    typed = os.path.dirname(files[0]) if files and not files[0].startswith("/") else ""  # noqa: PTH120

    def located(name: str) -> str:
        if name.startswith("/") or name == "-" or ":" in name:
            return name
        return os.path.normpath(f"{folder}/{os.path.relpath(f'{folder}/{name}', f'{folder}/{typed}')}")

    return ComposeProject(
        instance.service.project, folder, tuple(map(located, files)), tuple(map(located, env_files))
    )


def services_of(workload: Workload) -> tuple[ServiceName, ...]:
    if workload.project is not None:
        project, name = workload.project.name, workload.service
        return ServiceName("compose", project, name), ServiceName("swarm", project, name)
    return (ServiceName("orch", "", workload.service_id),) if workload.service_id else ()


def labels_of(workload: Workload) -> dict[str, str]:
    if workload.project is None:
        return {ORCH_SERVICE: workload.service_id} if workload.service_id else {}
    project, name = workload.project.name, workload.service
    return {
        f"{COMPOSE}project": project,
        f"{COMPOSE}service": name,
        STACK_LABEL: project,
        f"{SWARM}service.name": f"{project}_{name}",
    }


def _workload_name(service: ServiceName) -> str:
    if service.deployer == "swarm":
        return f"{service.project}_{service.name}" if service.project else service.name
    return f"{service.project or service.deployer}/{service.name}"


def _nomad_service(container: str, labels: dict[str, str]) -> ServiceName:
    """Only a client's `extra_labels` tell more than the task's name."""
    job_id, job_name, group, namespace = (
        labels.get(f"{NOMAD_LABELS}{key}", "")
        for key in ("job_id", "job_name", "task_group_name", "namespace")
    )
    owner = ".".join(filter(None, (job_id or job_name, group)))
    task = container.removesuffix(f"-{labels[NOMAD_ALLOCATION]}")
    return ServiceName("nomad", namespace, f"{owner}/{task}" if owner else task)


def _service_and_number(container: str, labels: dict[str, str]) -> tuple[ServiceName | None, str]:
    if name := labels.get(f"{SWARM}service.name"):
        stack = labels.get(STACK_LABEL, "")
        slot = labels.get(f"{SWARM}task.name", "").removeprefix(f"{name}.").partition(".")[0]
        if stack and name.startswith(f"{stack}_"):
            return ServiceName("swarm", stack, name.removeprefix(f"{stack}_")), slot
        return ServiceName("swarm", "", name), slot
    if is_nomad_task(container, labels):
        return _nomad_service(container, labels), ""
    if service_id := labels.get(ORCH_SERVICE):
        return ServiceName("orch", "", service_id), ""
    project, name = labels.get(f"{COMPOSE}project"), labels.get(f"{COMPOSE}service")
    number = labels.get(f"{COMPOSE}container-number", "")
    if podman_project := labels.get(f"{PODMAN_COMPOSE}project"):
        named = re.fullmatch(rf"{re.escape(podman_project)}[-_](.+)[-_](\d+)", container)
        project = project or podman_project
        name = name or labels.get(f"{PODMAN_COMPOSE}service") or (named[1] if named else None)
        number = number or (named[2] if named else "")
    # Compose puts its project, service and version on images that it builds, whoever then runs them.
    inherited = f"{COMPOSE}version" in labels and not number
    if project and name and not inherited and labels.get(f"{COMPOSE}oneoff", "").lower() != "true":
        return ServiceName("compose", project, name), number
    return None, ""
