"""The words that findings share."""

from collections.abc import Sequence

from auditor.model.observation import Check
from auditor.model.resources import Resource
from auditor.model.workload import Dialect
from auditor.naming import listed
from auditor.units.display import amount_text

NAMES: dict[Resource, str] = {
    "cpu": "CPU",
    "memory": "memory",
    "pids": "pids",
    "swap": "memory-plus-swap",
    "cpuset": "cpuset",
    "cpu_shares": "CPU shares",
    "memory_reservation": "memory reservation",
}
_FLAGS: dict[Resource, str] = {
    "cpu": "--cpus",
    "memory": "--memory",
    "pids": "--pids-limit",
    "swap": "--memory-swap",
    "cpuset": "--cpuset-cpus",
    "cpu_shares": "--cpu-shares",
    "memory_reservation": "--memory-reservation",
}
_FIELDS: dict[Dialect | None, dict[Resource, str]] = {
    "orch": {"cpu": "resources.cpu", "memory": "resources.memory"},
    "kubernetes": {"cpu": "resources.limits.cpu", "memory": "resources.limits.memory"},
    "compose": {
        "cpu": "deploy.resources.limits.cpus",
        "memory": "deploy.resources.limits.memory",
        "pids": "deploy.resources.limits.pids",
        "swap": "memswap_limit",
        "cpuset": "cpuset",
        "cpu_shares": "cpu_shares",
        "memory_reservation": "mem_reservation",
    },
}


def value_at(check: Check, hop: str) -> str:
    return amount_text(check.resource, check.values[hop])


def limits_text(checks: Sequence[Check]) -> str:
    """`the CPU limit (250m) and the memory limit (128Mi)`."""
    return listed(f"the {NAMES[check.resource]} limit ({value_at(check, 'declared')})" for check in checks)


def setting(resource: Resource, dialect: Dialect | None) -> str:
    """Where this user would write the limit."""
    if field := _FIELDS.get(dialect, {}).get(resource):
        return f"`{field}`"
    if dialect == "kubernetes" and resource == "pids":
        return "the kubelet's `podPidsLimit`"
    flag = f"`docker run {_FLAGS[resource]}`"
    return (
        flag
        if dialect is None
        else f"the deployer's equivalent of {flag} ({dialect} files have no such field)"
    )


def unset_text(resources: Sequence[Resource], dialect: Dialect | None) -> tuple[str, str]:
    """The message and the fix for limits that are required and not set."""
    return (
        f"it has no {listed(NAMES[each] for each in resources)} limit of its own, which --require asks for.",
        f"Set {listed(setting(each, dialect) for each in resources)}.",
    )
