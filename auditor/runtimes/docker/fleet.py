"""Survey several hosts at once, so that one that is down holds up no other."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, field
from functools import partial

from auditor.judge.catalogue.scans import HOST_REPEATED, HOST_UNREACHABLE
from auditor.model.host import Endpoint, Host
from auditor.model.result import Finding, UsageError
from auditor.runtimes.docker.collect import Brief, Survey, survey_host
from auditor.runtimes.docker.endpoint import DEFAULT_ENDPOINT, named_endpoint

_HOSTS_AT_ONCE = 64


@dataclass
class Fleet:
    # In the order of the record's engines.
    surveys: list[Survey] = field(default_factory=list)
    # From the index of each Swarm node to that of the manager that spoke for its Swarm.
    managers: dict[int, int] = field(default_factory=dict)
    findings: list[Finding] = field(default_factory=list)

    @property
    def hosts(self) -> tuple[Host, ...]:
        return tuple(survey.host for survey in self.surveys)


def endpoints_of(hosts: Sequence[str], contexts: Sequence[str]) -> list[Endpoint]:
    # An unset shell variable must not stand for the default engine.
    if not all(name.strip() for name in (*hosts, *contexts)):
        raise UsageError("--host and --context each need a value, and one is empty.")
    named = [*(named_endpoint(host=host) for host in hosts), *(named_endpoint(context=c) for c in contexts)]
    return list(dict.fromkeys(endpoint or DEFAULT_ENDPOINT for endpoint in named or [named_endpoint()]))


def survey_fleet(
    endpoints: Sequence[Endpoint],
    brief: Brief,
    timeout: float,
    connections: ExitStack,
    progress: Callable[[str], None],
) -> Fleet:
    surveys: dict[Endpoint, Survey] = {}
    progress(f"Scanning {endpoints[0].url if len(endpoints) == 1 else f'{len(endpoints)} hosts'}")
    look = partial(survey_host, brief=brief, timeout=timeout, connections=connections)
    for survey in _as_they_finish(look, endpoints):
        surveys[survey.host.endpoint] = survey
        if waiting := next((endpoint for endpoint in endpoints if endpoint not in surveys), None):
            progress(f"Scanned {len(surveys)} of {len(endpoints)} hosts, and waiting for {waiting.url}")
    fleet = _without_repeats([surveys[endpoint] for endpoint in endpoints])
    if any(host.swarm_manager for host in fleet.hosts):
        from auditor.runtimes.docker.swarm.scan import add_tasks

        add_tasks(fleet, brief)
    fleet.findings += [
        HOST_UNREACHABLE(
            f"Nothing was checked on {host.endpoint.url}: {host.error}",
            "Bring the host back, or leave it out, and scan again.",
        )
        for host in fleet.hosts
        if host.error is not None
    ]
    return fleet


def _as_they_finish(survey: Callable[[Endpoint], Survey], endpoints: Sequence[Endpoint]) -> Iterator[Survey]:
    if len(endpoints) == 1:
        yield survey(endpoints[0])
        return
    # Unlike an executor's, its threads do not keep an interrupted scan waiting for a silent host.
    from multiprocessing.pool import ThreadPool

    with ThreadPool(min(len(endpoints), _HOSTS_AT_ONCE)) as pool:
        yield from pool.imap_unordered(survey, endpoints)


def _without_repeats(surveys: Sequence[Survey]) -> Fleet:
    """Two addresses may lead to one engine. Cloned machines share an identity, but not their containers."""
    fleet = Fleet()
    seen: dict[object, Survey] = {}
    for survey in surveys:
        host = survey.host
        containers = frozenset(entry.sighting.container_id for entry in survey.entries)
        first = seen.setdefault((host.identity or host.endpoint, host.name, containers), survey)
        if first is survey:
            fleet.surveys.append(survey)
        else:
            message = f"{host.endpoint.url} is the engine at {first.host.endpoint.url}, so it counts once."
            fleet.findings.append(HOST_REPEATED(message, "Name each engine once."))
    return fleet
