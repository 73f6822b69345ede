"""The `scan` job: survey each host, match what runs to what is declared, judge and record."""

from collections.abc import Callable, Sequence
from contextlib import ExitStack
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from msgspec.structs import replace

from auditor.jobs.recording import Caller, Recording
from auditor.jobs.scan.matching import Matcher
from auditor.jobs.scan.replica_counts import Census
from auditor.jobs.scan.selection import Selection, Subject
from auditor.jobs.scan.usage import pressure_findings
from auditor.model.host import Endpoint
from auditor.model.record import Policy, Record
from auditor.model.result import AuditorError, Problem
from auditor.model.workload import Declarations
from auditor.runtimes.docker.collect import Brief
from auditor.runtimes.docker.fleet import endpoints_of, survey_fleet
from auditor.runtimes.docker.labels import COMPOSE

if TYPE_CHECKING:
    from auditor.lab.session import Session
    from auditor.sources.options import Deployments, ReadOptions

Progress = Callable[[str], None]


class ScanOptions(NamedTuple):
    """Made by `options.scan`, which has the defaults."""

    files: Sequence[str]
    reading: "ReadOptions | None"
    hosts: Sequence[str]
    contexts: Sequence[str]
    matches: Sequence[str]
    selection: Selection
    policy: Policy
    agent: bool
    image: str | None
    pull: bool
    evidence: Path | None
    timeout: float


def scan(options: ScanOptions, caller: Caller) -> Record:
    recording = Recording.begin("scan", options.policy, options.evidence)
    work = partial(_work, options, recording, caller.progress)
    return recording.carry_out(work, caller, options.timeout, makes=options.agent)


def _work(options: ScanOptions, recording: Recording, progress: Progress, session: "Session | None") -> None:
    options.selection.check()
    endpoints = endpoints_of(options.hosts, options.contexts)
    declared = _read(options, partial(_deployments, endpoints, options.timeout, progress))
    recording.update(inputs=declared.inputs, findings=declared.findings)
    brief = Brief(Matcher(declared.workloads, options.matches), options.selection)
    with ExitStack() as own_connections:
        connections = session.connections if session else own_connections
        fleet = survey_fleet(endpoints, brief, options.timeout, connections, progress)
        recording.update(engines=fleet.hosts)
        if all(host.error for host in fleet.hosts):
            raise AuditorError(*(Problem("engine", host.error or "") for host in fleet.hosts))
        if session is not None:
            from auditor.runtimes.docker.agent import read_kernels

            # Recovery completes the record as it finds it, so it must name the engines by now.
            recording.save()
            progress("Reading the kernels")
            image = read_kernels(session, fleet, options.image, pull=options.pull)
            recording.update(engines=fleet.hosts, image=image)
    census = Census(fleet.surveys, fleet.managers, brief)
    throttling = {key: rise for survey in fleet.surveys for key, rise in survey.throttling.items()}
    recording.add_findings(
        (*fleet.findings, *census.findings, *pressure_findings(census.replicas, throttling))
    )
    recording.judge(census.replicas)


def _read(options: ScanOptions, deployments: "Deployments") -> Declarations:
    if not options.files:
        return Declarations()
    from auditor.sources import ReadOptions, lint, load

    reading = options.reading or ReadOptions()
    declared = load(options.files, reading, as_deployed=True, deployments=deployments)
    lint.require_countable(declared.workloads)
    asked = [each for each in declared.workloads if not options.selection.excludes(Subject((each.name,), {}))]
    return replace(
        declared, findings=(*declared.findings, *lint.pod_limits(asked), *lint.other_limits(asked))
    )


def _deployments(
    endpoints: Sequence[Endpoint], timeout: float, progress: Progress
) -> dict[tuple[str, ...], str]:
    """Compose labels each container with the files that it was made from."""
    listing_only = Brief(Matcher((), ()), Selection(excluded_names=["*"]))
    with ExitStack() as connections:
        surveys = survey_fleet(endpoints, listing_only, timeout, connections, progress).surveys
    return {
        tuple(files.split(",")): each.service.project
        for each in (entry.sighting for survey in surveys for entry in survey.entries)
        if each.service and (files := each.labels.get(f"{COMPOSE}project.config_files"))
    }
