"""The words that findings share."""

from collections.abc import Sequence

from auditor.model.observation import Check
from auditor.model.record import Replica
from auditor.model.resources import Resource
from auditor.model.workload import Style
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
FLAGS: dict[Resource, str] = {
    "cpu": "--cpus",
    "memory": "--memory",
    "pids": "--pids-limit",
    "swap": "--memory-swap",
    "cpuset": "--cpuset-cpus",
    "cpu_shares": "--cpu-shares",
    "memory_reservation": "--memory-reservation",
}
SERVICE_FLAGS: dict[Resource, str] = {
    "cpu": "--limit-cpu",
    "memory": "--limit-memory",
    "pids": "--limit-pids",
    "memory_reservation": "--reserve-memory",
}
_SHORT: dict[Resource, str] = {
    "cpu": "cpus",
    "memory": "mem_limit",
    "pids": "pids_limit",
    "swap": "memswap_limit",
    "cpuset": "cpuset",
    "cpu_shares": "cpu_shares",
    "memory_reservation": "mem_reservation",
}
_DEPLOY: dict[Resource, str] = {
    "cpu": "deploy.resources.limits.cpus",
    "memory": "deploy.resources.limits.memory",
    "pids": "deploy.resources.limits.pids",
}
_FIELDS: dict[Style | None, dict[Resource, str]] = {
    None: {resource: f"docker run {flag}" for resource, flag in FLAGS.items()},
    "podman": {resource: f"podman run {flag}" for resource, flag in FLAGS.items()},
    "service": {resource: f"docker service update {flag}" for resource, flag in SERVICE_FLAGS.items()},
    "orch": {"cpu": "resources.cpu", "memory": "resources.memory"},
    "kubernetes": {"cpu": "resources.limits.cpu", "memory": "resources.limits.memory"},
    "compose": _SHORT | _DEPLOY,
    "compose-short": _SHORT,
    "compose-unread": _SHORT,
    "stack": _DEPLOY,
    "nomad": {
        "cpu": "config.cpu_hard_limit = true",
        "memory": "resources.memory",
        "pids": "config.pids_limit",
        "cpuset": "resources.cores",
        "cpu_shares": "resources.cpu",
    },
}
# Where each hop keeps a limit. Each has the hop's own name in it, which the JSON gives as `lost_at`.
_HOP_PLACES = {
    "envelope": "the task envelope",
    "agent": "the agent's container spec",
    "resolved": "the deployer's resolved file",
    "service": "the Swarm service",
    "task": "the Swarm task",
    "engine": "the engine's HostConfig",
    "kernel": "the kernel's cgroup",
    "template": "the pod template",
    "pod": "the pod's spec",
    "status": "the kubelet's status",
    "job": "the Nomad job",
    "allocation": "the Nomad allocation",
}


def in_hop(hop: str | None) -> str:
    return "under load" if hop == "load" else f"in {_HOP_PLACES.get(hop or '', f'the {hop} hop')}"


def value_at(check: Check, hop: str) -> str:
    return amount_text(check.resource, check.values[hop])


def limits_text(checks: Sequence[Check]) -> str:
    """`the CPU limit (250m) and the memory limit (128Mi)`."""
    return listed(f"the {NAMES[check.resource]} limit ({value_at(check, 'declared')})" for check in checks)


def style_of(replica: Replica) -> Style | None:
    return replica.observation.style or replica.dialect


def has_setting(resource: Resource, style: Style | None) -> bool:
    return resource in _FIELDS.get(style, {})


def setting(resource: Resource, style: Style | None) -> str:
    """Where this user would write the limit."""
    if style == "compose-unread" and resource in _DEPLOY:
        return f"`{_SHORT[resource]}` (or `{_DEPLOY[resource]}`, if the service has that block)"
    if has_setting(resource, style):
        return f"`{_FIELDS[style][resource]}`"
    if style == "kubernetes" and resource == "pids":
        return "the kubelet's `podPidsLimit`"
    return f"the deployer's equivalent of `docker run {FLAGS[resource]}` ({style} files have no such field)"


def unset_text(resources: Sequence[Resource], style: Style | None) -> tuple[str, str]:
    """The message and the fix for limits that are required and not set."""
    return (
        f"it has no {listed(NAMES[each] for each in resources)} limit of its own, which --require asks for.",
        f"Set {listed(setting(each, style) for each in resources)}.",
    )
