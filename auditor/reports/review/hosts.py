"""Each host's capacity, against the limits of what runs there."""

from auditor.model.record import Record
from auditor.model.resources import Resource
from auditor.naming import listed
from auditor.reports.review.capacity import SIZED_RESOURCES, Load, node_loads
from auditor.reports.text import counted, one_line

TITLES: dict[Resource, str] = {"cpu": "CPU", "memory": "Memory", "pids": "Pids"}


def hosts_of(records: dict[str, Record]) -> list[Load]:
    """Those that could not be read come first, and then the fullest."""
    return sorted(node_loads(records), key=lambda load: (error_of(load) is None, -_fullness(load)))


def error_of(load: Load) -> str | None:
    return load.host.error if load.host else None


def capacity_of(load: Load, resource: Resource) -> int | None:
    """The host that a run's stand-ins borrow is not the one that must hold the workloads."""
    return load.available(resource) if load.path == "scan" or load.size else None


def limits_of(load: Load, resource: Resource) -> int:
    """What its containers were promised or can take, whichever is more."""
    sums = load.sums[resource]
    return max(sums.declared, sums.in_kernel + sums.unverified)


def share_of(load: Load, resource: Resource) -> float:
    capacity = capacity_of(load, resource)
    return limits_of(load, resource) / capacity if capacity else 0


def overcommitted(load: Load) -> list[Resource]:
    return [resource for resource in SIZED_RESOURCES if share_of(load, resource) > 1]


def count_needing_attention(loads: list[Load]) -> int:
    return sum(error_of(load) is not None or bool(overcommitted(load)) for load in loads)


def overcommit_text(loads: list[Load]) -> str:
    over = [load for load in loads if overcommitted(load)]
    if len(names := {load.node for load in over}) != 1:
        return f"{counted(len(names), 'host')} are overcommitted" if names else ""
    shares = (
        f"{'CPU' if each == 'cpu' else each} limits {max(share_of(over[0], each), 1.01):.0%}"
        for each in overcommitted(over[0])
    )
    return f"{one_line(over[0].node)} is overcommitted ({listed(shares)} of its capacity)"


def label(load: Load) -> str:
    name = load.node if load.path == "scan" else f"{load.node} through {load.path}".removeprefix(" through ")
    return one_line(f"{name} ({load.source})" if load.source and load.path != "scan" else name)


def _fullness(load: Load) -> float:
    return max(share_of(load, resource) for resource in SIZED_RESOURCES)
