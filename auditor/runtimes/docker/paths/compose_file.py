"""Stand-ins in the Compose file format. Whatever is not listed here stays behind."""

from collections.abc import Mapping, Sequence
from functools import cache
from typing import Any

from auditor.lab.stand_in import COMMAND, USER
from auditor.model.workload import Workload
from auditor.runtimes.docker.lab import DockerLab
from auditor.runtimes.docker.paths.services import ReplicaGroup
from auditor.sources.compose.config import resolve
from auditor.sources.compose.resources import lookup

Settings = dict[str, Any]

_SERVICE_KEYS = (
    "cpus",
    "cpu_quota",
    "cpu_period",
    "cpu_shares",
    "cpuset",
    "cpu_count",
    "cpu_percent",
    "mem_limit",
    "memswap_limit",
    "mem_reservation",
    "pids_limit",
)
_KEY_OF = {"cpu": "cpus", "cpuset": "cpuset"}
_DEPLOY_KEYS = {"limits": ("cpus", "memory", "pids"), "reservations": ("cpus", "memory")}

# These would point Compose back at the user's own project.
PROJECT_VARIABLES: dict[str, str | None] = dict.fromkeys(
    ("COMPOSE_FILE", "COMPOSE_PROJECT_NAME", "COMPOSE_PROFILES", "COMPOSE_ENV_FILES")
)


def resource_settings(service: Mapping[str, Any]) -> Settings:
    """The resource settings of a resolved service, each as its resolver spelled it."""
    resources = {
        block: kept
        for block, keys in _DEPLOY_KEYS.items()
        if (kept := _only(lookup(service, "deploy", "resources", block) or {}, keys))
    }
    return {**_only(service, _SERVICE_KEYS), "deploy": {"resources": resources} if resources else {}}


def settings_by_compose(workloads: Sequence[Workload]) -> dict[str, Settings]:
    """For each workload of a Compose project, its resource settings as Compose resolves them."""
    resolved = cache(resolve)
    return {
        workload.name: resource_settings(
            lookup(resolved(workload.project), "services", workload.service) or {}
        )
        for workload in workloads
        if workload.project is not None
    }


def harmless_service(lab: DockerLab) -> Settings:
    """What both Compose and `docker stack` accept."""
    return {
        # An ID is never looked up in a registry.
        "image": lab.image_id,
        "entrypoint": COMMAND[:1],
        "command": COMMAND[1:],
        "user": USER,
        "labels": lab.labels,
        "cap_drop": ["ALL"],
        "read_only": True,
        "stop_signal": "SIGKILL",
        "healthcheck": {"disable": True},
        "logging": {"driver": "none"},
    }


def compose_service(lab: DockerLab, settings: Settings, service: ReplicaGroup) -> Settings:
    settings = _without(settings, {_KEY_OF[resource] for resource in service.untried})
    return {
        **settings,
        **harmless_service(lab),
        "network_mode": "none",
        "security_opt": lab.security_options,
        "deploy": {**settings.get("deploy", {}), "replicas": len(service.planned)},
    }


def _without(settings: Settings, keys: set[str]) -> Settings:
    kept = {key: value for key, value in settings.items() if key not in keys}
    return {key: _without(value, keys) if isinstance(value, dict) else value for key, value in kept.items()}


def _only(fields: Mapping[str, Any], keys: Sequence[str]) -> Settings:
    return {key: fields[key] for key in keys if fields.get(key) is not None}
