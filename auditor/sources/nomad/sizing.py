"""The limits that a task's settings amount to."""

from auditor.model.resources import Resource, Resources
from auditor.model.workload import TaskSizing

MEBIBYTE = 1 << 20
NO_CEILING = -1
RESOURCE_OF: dict[str, Resource] = {
    "cpu_hard_limit": "cpu",
    "cpu_cfs_period": "cpu",
    "cpuset_cpus": "cpuset",
    "memory_hard_limit": "memory",
    "pids_limit": "pids",
}


def asked_maximum(sizing: TaskSizing) -> int:
    """Nomad adds the secrets folder to `memory_max`."""
    return sizing.memory_max + sizing.secrets if sizing.memory_max > 0 else sizing.memory_max


def resources_of(sizing: TaskSizing, maximum: int) -> Resources:
    """All that does not depend on the node. `maximum` is `memory_max` as asked for, or as granted."""
    ceiling = max(maximum, sizing.memory_hard_limit) or (0 if maximum == NO_CEILING else sizing.memory)
    return Resources(
        memory_bytes=ceiling * MEBIBYTE or None,
        pids=sizing.pids_limit or None,
        cpuset=sizing.cpuset_cpus or None,
        cpu_shares=sizing.cpu or None,
    )


def settled_later(sizing: TaskSizing) -> tuple[Resource, ...]:
    """The limits that are asked for, and whose amounts only Nomad can tell."""
    later: dict[Resource, object] = {
        "cpu": sizing.cpu_hard_limit,
        "cpuset": sizing.cores or sizing.cpuset_cpus,
        "memory": sizing.memory_max > 0 or (sizing.driver != "docker" and not sizing.memory_max),
    }
    later |= {RESOURCE_OF[key]: True for key in sizing.unread if key != "cpu_cfs_period"}
    return tuple(resource for resource, is_so in later.items() if is_so)
