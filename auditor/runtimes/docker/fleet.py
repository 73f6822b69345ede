"""List several hosts at once, so that one that is down holds up no other."""

from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import dataclass, field

from auditor.judge.catalogue.scans import HOST_REPEATED, HOST_UNREACHABLE
from auditor.lab.errors import EngineError, RefusedError
from auditor.model.host import Endpoint, Host
from auditor.model.instance import Instance
from auditor.model.result import Finding, UsageError
from auditor.runtimes.docker.client import Engine
from auditor.runtimes.docker.endpoint import DEFAULT_ENDPOINT, named_endpoint
from auditor.runtimes.docker.inspection import inspect, read_kernel, with_stats
from auditor.runtimes.docker.labels import list_containers
from auditor.runtimes.interface import ScanQuery
from auditor.runtimes.threads import as_they_finish


@dataclass
class Member:
    """One host of a fleet."""

    host: Host
    # Unset where the host did not answer, or is known only through its Swarm's manager.
    engine: Engine | None = None
    instances: list[Instance] = field(default_factory=list)
    # The IDs of those that were read as they were listed, until that reading is used.
    read_ahead: set[str | None] = field(default_factory=set)
    # The index of the manager that spoke for its Swarm.
    manager: int | None = None
    # Set for that manager: the nodes that a global job reaches.
    active_nodes: frozenset[str] = frozenset()
    # It answered, and forbade a call.
    refused: bool = False


def endpoints_of(hosts: Sequence[str], contexts: Sequence[str]) -> list[Endpoint]:
    # An unset shell variable must not stand for the default engine.
    if not all(name.strip() for name in (*hosts, *contexts)):
        raise UsageError("--host and --context each need a value, and one is empty.")
    named = [*(named_endpoint(host=host) for host in hosts), *(named_endpoint(context=c) for c in contexts)]
    return list(dict.fromkeys(endpoint or DEFAULT_ENDPOINT for endpoint in named or [named_endpoint()]))


def list_fleet(
    query: ScanQuery, connections: ExitStack, findings: list[Finding], *, stopped_too: bool
) -> list[Member]:
    def reach(endpoint: Endpoint) -> Member:
        try:
            engine = connections.enter_context(Engine(endpoint, query.timeout))
            instances = list_containers(engine, stopped_too=stopped_too)
        except EngineError as error:
            refused = isinstance(error, RefusedError) and error.http_status in (401, 403)
            return Member(Host(endpoint=endpoint, error=str(error)), refused=refused)
        if len(endpoints) == 1:
            return Member(engine.host, engine, instances)
        # The listing would be stale by the time that a silent host has timed out.
        live = [each for each in instances if each.phase == "live"]
        read = {each.id: each for each in with_stats(engine, read_kernel(engine, inspect(engine, live)))}
        return Member(engine.host, engine, [read.get(each.id, each) for each in instances], set(read))

    endpoints = endpoints_of(query.hosts, query.contexts)
    reached: dict[Endpoint, Member] = {}
    query.progress(f"Scanning {endpoints[0].url if len(endpoints) == 1 else f'{len(endpoints)} hosts'}")
    for member in as_they_finish(reach, endpoints):
        reached[member.host.endpoint] = member
        if waiting := next((endpoint for endpoint in endpoints if endpoint not in reached), None):
            query.progress(f"Scanned {len(reached)} of {len(endpoints)} hosts, and waiting for {waiting.url}")
    # Two addresses may lead to one engine. Cloned machines share an identity, but not their containers.
    distinct: dict[object, Member] = {}
    for member in map(reached.__getitem__, endpoints):
        host, containers = member.host, frozenset(each.id for each in member.instances)
        first = distinct.setdefault((host.identity or host.endpoint, host.name, containers), member)
        if first is not member:
            message = f"{host.endpoint.url} is the engine at {first.host.endpoint.url}, so it counts once."
            findings.append(HOST_REPEATED(message, "Name each engine once."))
        elif host.error is not None:
            message = f"Nothing was checked on {host.endpoint.url}: {host.error}"
            mend = "Have it allow that call" if member.refused else "Bring the host back"
            findings.append(HOST_UNREACHABLE(message, f"{mend}, or leave it out, and scan again."))
    return list(distinct.values())
