"""Look at one host, with GET requests alone."""

from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import dataclass, field

from auditor.jobs.scan.matching import Matcher, Target
from auditor.jobs.scan.selection import Selection, Subject
from auditor.jobs.scan.usage import Throttling, throttling_now
from auditor.lab.errors import EngineError
from auditor.model.host import Endpoint, Host
from auditor.model.observation import Observation
from auditor.model.placement import Placement
from auditor.model.record import Replica
from auditor.model.resources import Requests
from auditor.naming import host_name
from auditor.runtimes.docker.client import Engine
from auditor.runtimes.docker.inspection import observe, with_observation
from auditor.runtimes.docker.labels import Sighting, list_containers

PATH = "scan"


@dataclass(slots=True)
class Entry:
    """One that the filters leave out is not read, but still counts as a replica."""

    sighting: Sighting
    target: Target | None
    subject: Subject
    selected: bool
    replica: Replica


@dataclass(frozen=True)
class Brief:
    """What the user asked about."""

    matcher: Matcher
    selection: Selection

    def entry(self, sighting: Sighting, node: str | None) -> Entry:
        target = self.matcher.target_of(sighting)
        name = target.workload.name if target else self.matcher.name_for(sighting)
        subject = Subject((sighting.name, name), sighting.labels)
        replica = unread_replica(name, target, Placement(strategy="observed", node=node), sighting)
        return Entry(sighting, target, subject, self.selection.takes(subject), replica)


@dataclass
class Survey:
    host: Host
    # Unset where the host did not answer, or is known only through its Swarm's manager.
    engine: Engine | None = None
    entries: list[Entry] = field(default_factory=list)
    # Set for the manager that spoke for its Swarm: the nodes that a global job reaches.
    active_nodes: frozenset[str] = frozenset()
    # By container ID.
    throttling: dict[str, Throttling] = field(default_factory=dict)

    @property
    def name(self) -> str:
        return host_name(self.host)


def unread_replica(
    name: str, target: Target | None, placement: Placement, sighting: Sighting | None = None
) -> Replica:
    return Replica(
        workload=name,
        container=target.container.name if target else None,
        path=PATH,
        replica=0,
        dialect=target.workload.dialect if target else None,
        origin=target.workload.origin if target else None,
        requests=target.workload.requests if target else Requests(),
        placement=placement,
        container_id=sighting.container_id if sighting else None,
        container_name=sighting.name if sighting else None,
        observation=Observation(declared=target.container.resources if target else None, state="unsettled"),
    )


def survey_host(endpoint: Endpoint, brief: Brief, timeout: float, connections: ExitStack) -> Survey:
    try:
        engine = connections.enter_context(Engine(endpoint, timeout))
        sightings = list_containers(engine, stopped_too=bool(brief.matcher.targets))
    except EngineError as error:
        return Survey(Host(endpoint=endpoint, error=str(error)))
    survey = Survey(engine.host, engine)
    entries = (brief.entry(sighting, survey.name) for sighting in sightings)
    survey.entries = [entry for entry in entries if entry.sighting.live or _explains_an_absence(entry)]
    selected = [entry for entry in survey.entries if entry.selected]
    _read(engine, selected)
    survey.throttling = throttling_now(engine, [entry.replica for entry in selected])
    return survey


def _explains_an_absence(entry: Entry) -> bool:
    """Swarm keeps the containers of old tasks, which say nothing of the present."""
    service = entry.sighting.service
    return entry.target is not None and not (service and service.deployer == "swarm")


def _read(engine: Engine, entries: Sequence[Entry]) -> None:
    for entry, replica in zip(entries, observe(engine, [entry.replica for entry in entries]), strict=True):
        state = replica.observation.state
        if state == "not-running" and entry.target is None:
            # Nothing says that an undeclared container should run, so its end is no finding.
            replica = with_observation(replica, state="vanished")
        elif state == "unsettled" and not entry.sighting.live:
            replica = with_observation(replica, state="not-running", reason="its container was never started")
        entry.replica = replica
