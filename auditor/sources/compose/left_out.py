"""Name the services and settings of a project that no command checks."""

from collections.abc import Iterator, Mapping
from typing import Any

from auditor.judge.catalogue import Rule
from auditor.judge.catalogue.declarations import SERVICE_LEFT_OUT, SETTING_NOT_CHECKED
from auditor.model.resources import Limits
from auditor.model.result import Finding
from auditor.sources.compose.layers import Layers
from auditor.sources.compose.resources import service_resources

_OTHER_LIMITS = {
    "ulimits": "Read them in /proc/1/limits, in the container.",
    "storage_opt": "Read the size with `df /`, in the container.",
}
# What runs outside the service's container, and so under none of its limits.
_OUTSIDE = {
    "pre_start": ("pre_start hooks", "To limit one, make it a service that this one waits for."),
    "build": ("build steps", "To limit those, limit the builder: see `docker buildx create --driver-opt`."),
}


def left_out(services: Mapping[str, Any], layers: Layers) -> Iterator[Finding]:
    def finding(rule: Rule, name: str, key: str, message: str, fix: str) -> Finding:
        origin = layers.origin(name, key)
        return rule(f"{name}: {message}", fix, origin.file, origin.line, name)

    for name in layers.service_names:
        if name not in services and layers.written(name, "profiles"):
            message = "none of its profiles is active, so it was not checked."
            yield finding(SERVICE_LEFT_OUT, name, "profiles", message, "Add --profile to check it.")
    for name, service in services.items():
        if service.get("provider"):
            message = "a provider runs it, so it has no container to check."
            yield finding(SERVICE_LEFT_OUT, name, "provider", message, "Set its limits with the provider.")
            continue
        for key, fix in _OTHER_LIMITS.items():
            if service.get(key):
                yield finding(SETTING_NOT_CHECKED, name, key, f"{key} is not checked.", fix)
        for key, (what, fix) in _OUTSIDE.items():
            if service.get(key) and service_resources(service).limits != Limits():
                message = f"its {what} run with none of its limits, and are not checked."
                yield finding(SETTING_NOT_CHECKED, name, key, message, fix)
