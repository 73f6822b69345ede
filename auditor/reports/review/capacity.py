"""Sums of what was declared, requested and enforced, for each path and each node."""

from collections import defaultdict
from collections.abc import Hashable

from msgspec import Struct, field

from auditor.judge.policy import is_limit
from auditor.model.host import Host
from auditor.model.observation import Check
from auditor.model.record import NodeSize, Record, Replica
from auditor.model.resources import CORE_RESOURCES, Resource
from auditor.naming import host_name
from auditor.reports.review.overlap import host_keys, scans_newest_first
from auditor.units.display import NANO

SIZED_RESOURCES: tuple[Resource, ...] = ("cpu", "memory")


class Sums(Struct):
    """One resource, over some replicas."""

    requested: int = 0
    declared: int = 0
    # The part of `declared` that has the verdict `enforced`.
    held: int = 0
    # The containers' own caps as the kernel has them, whether or not they are the declared ones.
    in_kernel: int = 0
    # Caps that the engine has, where the kernel was not read.
    unverified: int = 0
    # Containers that no cap of their own holds back.
    uncapped: int = 0
    # By those whose use is known. Unset where there are none.
    used: int | None = None


class Load(Struct):
    """What one path put on one node, or on all of them."""

    source: str
    path: str
    node: str = ""
    # Unset for a node that only a nodes file or a Swarm manager knows of.
    host: Host | None = None
    size: NodeSize | None = None
    containers: int = 0
    sums: dict[Resource, Sums] = field(default_factory=lambda: defaultdict(Sums))

    def available(self, resource: Resource) -> int | None:
        if self.size is not None:
            return self.size.nano_cpus if resource == "cpu" else self.size.memory_bytes
        if self.host is None:
            return None
        if room := self.host.allocatable:
            return room.nano_cpus if resource == "cpu" else room.memory_bytes
        return (self.host.cpus * NANO if resource == "cpu" else self.host.memory_bytes) or None

    def add(self, replica: Replica) -> None:
        self.containers += replica.container_id is not None
        self.sums["cpu"].requested += replica.requests.nano_cpus or 0
        self.sums["memory"].requested += replica.requests.memory_bytes or 0
        for check in replica.checks:
            if check.resource not in CORE_RESOURCES:
                continue
            sums = self.sums[check.resource]
            if check.resource not in replica.observation.pooled:
                _add(sums, check)
            # A pod's own counters hold those of its containers.
            if check.usage and not replica.observation.is_whole_pod:
                sums.used = (sums.used or 0) + check.usage.current


def path_loads(records: dict[str, Record]) -> list[Load]:
    loads: dict[tuple[str, str], Load] = {}
    for source, record in records.items():
        for replica in record.replicas:
            # Scans share out the containers between them, so only their sum means anything.
            key = "" if record.kind == "scan" else source, replica.path
            if key not in loads:
                loads[key] = Load(*key)
            loads[key].add(replica)
    return list(loads.values())


def node_loads(records: dict[str, Record]) -> list[Load]:
    """A run's paths are alternatives, so each has its own sums. A scanned host has one set, even if idle."""
    hosts = host_keys(records)
    # A host goes by the newest scan that it answered.
    latest: dict[Hashable, tuple[str, Host]] = {}
    for source, record in scans_newest_first(records):
        for index, host in enumerate(record.engines):
            known = latest.get(hosts[source, index])
            if known is None or (known[1].error is not None and host.error is None):
                latest[hosts[source, index]] = source, host
    loads: dict[tuple[Hashable, str, str], Load] = {}
    for source, record in records.items():
        sizes = {size.name: size for size in record.nodes}
        for replica in record.replicas:
            if (node := replica.placement.node) is None:
                continue
            engine = hosts.get((source, replica.engine), (source, replica.engine))
            key = engine, replica.path, node
            if key not in loads:
                named_in, host = latest.get(engine, (source, record.engines[replica.engine]))
                own = host if host_name(host) == node else None
                size = sizes.get(node) if replica.placement.strategy != "swarm" else None
                loads[key] = Load(named_in, replica.path, node, own, size)
            loads[key].add(replica)
    busy = {engine for engine, _, _ in loads}
    idle = (seen for engine, seen in latest.items() if engine not in busy)
    return [*loads.values(), *(Load(source, "scan", host_name(host), host) for source, host in idle)]


def _add(sums: Sums, check: Check) -> None:
    values = check.values
    if is_limit(check):
        sums.declared += _number(values["declared"])
        sums.held += _number(values["declared"]) if check.verdict == "enforced" else 0
    if check.verdict in ("missing", "unlimited"):
        sums.uncapped += 1
    elif "kernel" in values:
        sums.in_kernel += _number(values["kernel"])
    elif check.verdict not in ("not-running", "unchecked"):
        sums.unverified += _number(next(reversed(values.values())))


def _number(amount: int | str | None) -> int:
    return amount if isinstance(amount, int) else 0
