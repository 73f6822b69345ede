"""One resolved service's resources, as `compose config` or `docker stack config` prints them."""

from collections.abc import Mapping, Sequence
from typing import Any

from auditor.model.resources import Requests, Resource, Resources, quota_nano_cpus
from auditor.model.workload import Style
from auditor.units.docker import parse_cpus, parse_memory

LIMITS = ("deploy", "resources", "limits")
_RESERVATIONS = ("deploy", "resources", "reservations")

# Every field that sets a resource. Compose refuses a service in which two of them disagree.
SPELLINGS: dict[Resource, tuple[tuple[str, ...], ...]] = {
    "cpu": ((*LIMITS, "cpus"), ("cpus",), ("cpu_quota",)),
    "memory": ((*LIMITS, "memory"), ("mem_limit",)),
    "pids": ((*LIMITS, "pids"), ("pids_limit",)),
    "swap": (("memswap_limit",),),
    "cpuset": (("cpuset",),),
    "cpu_shares": (("cpu_shares",),),
    "memory_reservation": ((*_RESERVATIONS, "memory"), ("mem_reservation",)),
}
# What a stand-in takes from a service.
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
_DEPLOY_KEYS = {"limits": ("cpus", "memory", "pids"), "reservations": ("cpus", "memory")}


def resource_settings(service: Mapping[str, Any]) -> dict[str, Any]:
    """The resource settings of a resolved service, each as its resolver spelled it."""
    resources = {
        block: kept
        for block, keys in _DEPLOY_KEYS.items()
        if (kept := _only(lookup(service, "deploy", "resources", block) or {}, keys))
    }
    return {**_only(service, _SERVICE_KEYS), "deploy": {"resources": resources} if resources else {}}


def service_resources(service: Mapping[str, Any]) -> Resources:
    """0 is no limit, and so is -1 for pids or a quota. Other negative amounts are passed on."""
    nano_cpus = _cpus(lookup(service, *LIMITS, "cpus")) or _cpus(service.get("cpus"))
    quota = None if nano_cpus else _positive(service.get("cpu_quota"))
    period = None if nano_cpus else _positive(service.get("cpu_period"))
    return Resources(
        nano_cpus=nano_cpus or quota_nano_cpus(quota, period),
        memory_bytes=_bytes(service, "memory"),
        pids=_positive(lookup(service, *LIMITS, "pids")) or _positive(service.get("pids_limit")),
        memory_swap_bytes=_bytes(service, "swap"),
        cpuset=str(service["cpuset"]) if service.get("cpuset") not in (None, "") else None,
        cpu_shares=_positive(service.get("cpu_shares")),
        memory_reservation_bytes=_bytes(service, "memory_reservation"),
        cpu_quota=quota,
        cpu_period=period,
    )


def service_style(service: Mapping[str, Any]) -> Style | None:
    """The one of Compose's two ways to write limits that it uses, if any."""
    if lookup(service, *LIMITS) is not None:
        return "compose"
    short = (path[0] for paths in SPELLINGS.values() for path in paths if len(path) == 1)
    return "compose-short" if any(lookup(service, key) for key in short) else None


def service_requests(service: Mapping[str, Any]) -> Requests:
    return Requests(_cpus(lookup(service, *_RESERVATIONS, "cpus")), _bytes(service, "memory_reservation"))


def lookup(service: Mapping[str, Any], *path: str) -> Any:
    value: Any = service
    for key in path:
        value = value.get(key) if isinstance(value, dict) else None
    return value


def _only(fields: Mapping[str, Any], keys: Sequence[str]) -> dict[str, Any]:
    return {key: fields[key] for key in keys if fields.get(key) is not None}


def _positive(value: Any) -> int | None:
    return int(value) if value and int(value) > 0 else None


def _cpus(value: Any) -> int | None:
    text = str(value or 0)
    return (-parse_cpus(text[1:]) if text.startswith("-") else parse_cpus(text)) or None


def _bytes(service: Mapping[str, Any], resource: Resource) -> int | None:
    texts = (str(lookup(service, *path) or 0) for path in SPELLINGS[resource])
    amounts = (int(text) if text.lstrip("-").isdigit() else parse_memory(text) for text in texts)
    return next(filter(None, amounts), None)
