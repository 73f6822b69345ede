"""A stand-in manifest for the user's own deploy command. Each is JSON, which is YAML too."""

from collections.abc import Callable
from decimal import Decimal
from typing import Any, NamedTuple

from auditor.lab.stand_in import COMMAND
from auditor.model.resources import Requests, Resources
from auditor.model.workload import Dialect
from auditor.runtimes.docker.lab import DockerLab
from auditor.runtimes.docker.paths.compose_file import Settings, compose_service
from auditor.runtimes.docker.paths.services import ReplicaGroup

_NOBODY = 65534


class Subject(NamedTuple):
    lab: DockerLab
    # Unique, and valid as a name in each dialect.
    name: str
    service: ReplicaGroup
    # Its resource settings as Compose resolved them, if it comes from a Compose file.
    settings: Settings | None


def _compose(subject: Subject) -> dict[str, Any]:
    service = subject.service
    settings = subject.settings if subject.settings is not None else _as_compose(service.resources)
    return {"services": {service.name: compose_service(subject.lab, settings, service)}}


def _as_compose(resources: Resources) -> Settings:
    cpus = resources.nano_cpus and _cores(resources.nano_cpus)
    return _set({"cpus": cpus, "mem_limit": resources.memory_bytes, "pids_limit": resources.pids})


def _orch(subject: Subject) -> dict[str, Any]:
    """orch has no key for a command or for labels."""
    return {
        "name": subject.name,
        "image": subject.lab.image_reference,
        "replicas": len(subject.service.planned),
        "resources": _quantities(subject.service.resources),
    }


def _kubernetes(subject: Subject) -> dict[str, Any]:
    lab, service = subject.lab, subject.service
    labels = lab.labels | {"app": subject.name}
    resources = {"limits": _quantities(service.resources)}
    if len(service.workload.containers) == 1:
        resources["requests"] = _quantities(service.workload.requests)
    container = {
        "name": "stand-in",
        "image": lab.image_reference,
        "imagePullPolicy": "Never",
        "command": COMMAND,
        "resources": resources,
        "securityContext": {
            "runAsUser": _NOBODY,
            "allowPrivilegeEscalation": False,
            "readOnlyRootFilesystem": True,
            "capabilities": {"drop": ["ALL"]},
        },
    }
    pod = {
        "containers": [container],
        "automountServiceAccountToken": False,
        "terminationGracePeriodSeconds": 0,
    }
    return {
        "apiVersion": "apps/v1",
        "kind": "Deployment",
        "metadata": {"name": subject.name, "labels": labels},
        "spec": {
            "replicas": len(service.planned),
            "selector": {"matchLabels": labels},
            "template": {"metadata": {"labels": labels}, "spec": pod},
        },
    }


def _quantities(amounts: Resources | Requests) -> dict[str, Any]:
    """Both orch and Kubernetes count in whole millicores."""
    cpu = amounts.nano_cpus and f"{-(-amounts.nano_cpus // 1_000_000)}m"
    return _set({"cpu": cpu, "memory": amounts.memory_bytes and str(amounts.memory_bytes)})


def _cores(nano_cpus: int) -> str:
    return f"{Decimal(nano_cpus).scaleb(-9).normalize():f}"


def _set(fields: dict[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in fields.items() if value}


MANIFESTS: dict[Dialect, Callable[[Subject], dict[str, Any]]] = {
    "compose": _compose,
    "orch": _orch,
    "kubernetes": _kubernetes,
}
