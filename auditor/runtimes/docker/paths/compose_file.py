"""Stand-ins in the Compose file format. Whatever is not listed here stays behind."""

from collections.abc import Sequence
from typing import Any

import msgspec

from auditor.lab.stand_in import COMMAND, USER
from auditor.model.workload import Workload
from auditor.runtimes.docker.lab import DockerLab
from auditor.runtimes.docker.paths.services import ReplicaGroup

Settings = dict[str, Any]

_KEY_OF = {"cpu": "cpus", "cpuset": "cpuset"}

# These would point Compose back at the user's own project.
PROJECT_VARIABLES: dict[str, str | None] = dict.fromkeys(
    ("COMPOSE_FILE", "COMPOSE_PROJECT_NAME", "COMPOSE_PROFILES", "COMPOSE_ENV_FILES")
)


def settings_by_compose(workloads: Sequence[Workload]) -> dict[str, Settings]:
    """For each workload of a Compose project, its resource settings as Compose resolved them."""
    return {each.name: msgspec.json.decode(each.settings) for each in workloads if each.project is not None}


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
