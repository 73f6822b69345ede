"""Scans that saw the same hosts and containers, each of which counts once."""

from collections.abc import Hashable, Iterable

from msgspec.structs import replace

from auditor.judge.catalogue.usage import HURTING
from auditor.model.host import Host
from auditor.model.record import Record, Replica
from auditor.model.result import Finding

_FILTERS = {"--name", "--label", "--exclude", "--exclude-label", "--namespace"}


def scans_newest_first(records: dict[str, Record]) -> list[tuple[str, Record]]:
    scans = [(source, record) for source, record in records.items() if record.kind == "scan"]
    return sorted(scans, key=lambda scan: scan[1].started_at)[::-1]


def host_keys(records: dict[str, Record]) -> dict[tuple[str, int], Hashable]:
    """For each engine of each scan, a key that it shares with the other sights of that host."""
    hosts = [
        (source, index, host, _address(record, host))
        for source, record in scans_newest_first(records)
        for index, host in enumerate(record.engines)
    ]
    # A host that is down has only its address, and a Swarm node that its manager spoke for has only its ID.
    known: dict[Hashable, Hashable] = {}
    for _, _, host, address in hosts:
        if host.identity is not None:
            # Cloned machines share an identity.
            for alias in (address, host.swarm_node_id or address):
                known.setdefault(alias, (host.identity, host.name))
    keys: dict[tuple[str, int], Hashable] = {}
    for source, index, host, address in hosts:
        alias = address if host.error is not None and not host.name else host.swarm_node_id
        unknown = known.get(alias, alias or (address, host.name))
        keys[source, index] = unknown if host.identity is None else (host.identity, host.name)
    return keys


def without_repeats(records: dict[str, Record]) -> dict[str, Record]:
    """Each container stays in the newest scan that has a declaration for it, or else the newest of all."""
    scans, hosts = scans_newest_first(records), host_keys(records)
    if len(scans) < 2:
        return records
    present = _still_there(scans, hosts)
    kept: dict[str, set[int]] = {source: set() for source, _ in scans}
    counted_in: dict[Hashable, str] = {}
    for source, replica in sorted(present, key=lambda seen: seen[1].observation.declared is None):
        marks = _marks(replica, hosts[source, replica.engine])
        if all(counted_in.get(mark, source) == source for mark in marks):
            kept[source].add(id(replica))
            counted_in |= dict.fromkeys(marks, source)
    return records | {
        source: replace(record, replicas=tuple(each for each in record.replicas if id(each) in kept[source]))
        for source, record in scans
    }


def current_findings(records: Iterable[Record]) -> list[Finding]:
    """Each scan of a series tells of the same symptom in other figures, so only the newest words are kept."""
    every = [(record.started_at, finding) for record in records for finding in record.findings]
    newest: dict[Hashable, str] = {}

    def subject(finding: Finding) -> Hashable:
        return finding.code, finding.severity, finding.resource, finding.containers

    for started_at, finding in every:
        if finding.code in HURTING:
            newest[subject(finding)] = max(started_at, newest.get(subject(finding), ""))
    return [
        finding for started_at, finding in every if newest.get(subject(finding), started_at) == started_at
    ]


def is_unfiltered(scan: Record) -> bool:
    # A scan from Python has no command, so it may have had any filter.
    given = {argument.partition("=")[0] for argument in scan.command} or _FILTERS
    return scan.status == "complete" and _FILTERS.isdisjoint(given)


def _still_there(
    scans: list[tuple[str, Record]], hosts: dict[tuple[str, int], Hashable]
) -> list[tuple[str, Replica]]:
    """Leaves out a container that ran, and that a later scan of its whole host did not find."""
    present = []
    seen_whole: set[Hashable] = set()
    seen_later: set[str | None] = set()
    for source, record in scans:
        present += [
            (source, replica)
            for replica in record.replicas
            if hosts[source, replica.engine] not in seen_whole
            or replica.container_id in seen_later
            or replica.observation.state == "not-running"
        ]
        seen_later |= {replica.container_id for replica in record.replicas}
        if is_unfiltered(record):
            seen_whole |= {
                hosts[source, index]
                for index, host in enumerate(record.engines)
                # Files limit a cluster's scan to their own workloads.
                if host.identity is not None and host.error is None and not (host.cluster and record.inputs)
            }
    return present


def _marks(replica: Replica, host: Hashable) -> list[Hashable]:
    """A container that is made again has a new ID, and one that is absent has only its place in a file."""
    marks: list[Hashable] = []
    if replica.container_id:
        marks.append((host, "id", replica.container_id))
    if replica.container_name:
        marks.append((host, "name", replica.container_name))
    if replica.origin or not marks:
        file = replica.origin.file if replica.origin else None
        marks.append((host, file, replica.workload, replica.container, replica.replica))
    return marks


def _address(record: Record, host: Host) -> Hashable:
    """Every machine has a socket of the same name."""
    return host.endpoint.url, "" if host.endpoint.is_remote else record.machine
