"""Podman's pods. `podman kube play` labels nothing, and names a container POD-CONTAINER."""

import re
from collections.abc import Sequence

from msgspec.structs import replace

from auditor.lab.errors import EngineError
from auditor.model.instance import Instance, ServiceName
from auditor.model.workload import Workload
from auditor.runtimes.docker.client import Engine
from auditor.runtimes.docker.replies import Reply

DEPLOYER = "podman-kube"
# What it calls the pods of a Deployment, a DaemonSet or a Job. Only early versions make several.
_OF_CONTROLLER = re.compile(r"(.+)-pod(?:-\d+)?")


class _Container(Reply, frozen=True):
    id: str


class _Pod(Reply, frozen=True):
    name: str
    infra_id: str = ""
    containers: list[_Container] | None = None


def service_of(workload: Workload) -> ServiceName:
    return ServiceName(DEPLOYER, "", workload.service)


def with_pods(engine: Engine, instances: list[Instance], declared: Sequence[Workload]) -> list[Instance]:
    """Tie containers to their manifests, and drop the infra ones, which only hold a pod's namespaces."""
    try:
        pods = engine.api.get("/libpod/pods/json", list[_Pod])
    except EngineError:
        # A proxy may allow only Docker's own calls.
        return instances
    services = {service_of(each) for each in declared if each.dialect == "kubernetes"}
    infra = {pod.infra_id for pod in pods}
    names = {each.id: pod.name for pod in pods for each in pod.containers or ()}
    return [_played(each, names.get(each.id or ""), services) for each in instances if each.id not in infra]


def _played(instance: Instance, pod: str | None, declared: set[ServiceName]) -> Instance:
    name = instance.name or ""
    if pod and instance.service is None and name.startswith(f"{pod}-"):
        controller = _OF_CONTROLLER.fullmatch(pod)
        for owner in (pod, controller[1] if controller else pod):
            if (service := ServiceName(DEPLOYER, "", owner)) in declared:
                return replace(instance, service=service, container=name.removeprefix(f"{pod}-"))
    return instance
