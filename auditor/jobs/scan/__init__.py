"""The `scan` job: list what runs, match it to what is declared, judge and record."""

from collections.abc import Sequence
from contextlib import ExitStack
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from msgspec.structs import replace

from auditor import runtimes
from auditor.jobs import flow
from auditor.jobs.recording import Caller, Recording
from auditor.jobs.scan.matching import Matcher
from auditor.jobs.scan.other_projects import OtherProjects
from auditor.jobs.scan.replica_counts import ReplicaCounts
from auditor.jobs.scan.selection import Selection, Subject
from auditor.jobs.scan.transit import transit_findings
from auditor.jobs.scan.usage import with_usage
from auditor.jobs.scan.wanted import idle_keys, with_wanted_limits
from auditor.judge.catalogue.usage import SETTING_ABOVE_LIMIT
from auditor.model.instance import Instance
from auditor.model.record import Policy, Record
from auditor.model.result import AuditorError, Problem
from auditor.model.workload import Declarations
from auditor.runtimes.interface import Runtime, ScanQuery

if TYPE_CHECKING:
    from auditor.lab.session import Session
    from auditor.sources.options import ReadOptions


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
    runtime: str = runtimes.DEFAULT
    namespaces: Sequence[str] = ()
    insecure_kubelets: bool = False
    discover: bool = False


def scan(options: ScanOptions, caller: Caller) -> Record:
    recording = Recording.begin("scan", options.policy, options.evidence)
    work = partial(_work, options, recording, caller)
    return recording.carry_out(work, caller, options.timeout, makes=options.agent)


def _work(options: ScanOptions, recording: Recording, caller: Caller, session: "Session | None") -> None:
    progress = caller.progress
    options.selection.check()
    query = ScanQuery(options.hosts, options.contexts, options.image, options.pull, options.timeout, progress)
    query = query._replace(
        namespaces=options.namespaces,
        insecure_kubelets=options.insecure_kubelets,
        discovers=options.discover,
        is_filtered=any(options.selection),
    )
    runtime = runtimes.open_runtime(options.runtime, query)
    with ExitStack() as own_connections:
        # A session's clean-up still needs them.
        (session.connections if session else own_connections).callback(runtime.close)
        declared = _read(options, runtime)
        recording.update(inputs=declared.inputs, findings=declared.findings)
        matcher = Matcher(declared.workloads, options.matches, runtime)
        instances = with_wanted_limits(runtime.instances(declared.workloads), options.policy)
        matches = matcher.match(instances, options.selection)
        recording.update(engines=tuple(runtime.hosts))
        if all(host.error for host in runtime.hosts):
            raise AuditorError(*(Problem("engine", host.error or "") for host in runtime.hosts))
        others = OtherProjects(matcher.targets, options.selection)
        counts = ReplicaCounts(others.leave_out(matches), matcher.targets, options.selection, runtime)
        if options.discover:
            runtime.discover(counts.instances)
        seen = list(map(_as_listed, flow.look(runtime, counts.instances)))
        recording.add_findings(transit_findings(seen))
        seen = [each for each in seen if not each.passing]
        if session is not None:
            # Recovery completes the record as it finds it, so it must name the engines by now.
            recording.save()
            progress("Reading the kernels")
        seen = flow.look_closer(runtime, seen, session)
        seen, ended = with_usage(runtime, seen, matcher, options.selection)
        seen = runtime.explain(seen)
    recording.update(discovered=runtime.discovered)
    recording.add_findings((*counts.findings, *others.findings, *idle_keys(instances, options.policy)))
    flow.conclude(recording, runtime, seen, [each for each in ended if not others.has(each)])
    caller.keep((recording, runtime, instances, matches, counts, seen))


def _as_listed(instance: Instance) -> Instance:
    state = instance.observation.state
    if state == "not-running" and not (instance.declaration or instance.meant_to_run):
        # Nothing says that an undeclared container should run, so its end is no finding.
        return instance.seen(state="vanished")
    if state == "unsettled" and instance.phase != "live":
        return instance.seen(state="not-running", reason="its container was never started")
    return instance


def _read(options: ScanOptions, runtime: Runtime) -> Declarations:
    if not options.files:
        return Declarations()
    from auditor.sources import ReadOptions, lint, load

    reading = replace(options.reading or ReadOptions(), as_meant=runtime.drops_unknown_keys)
    declared = load(options.files, reading, as_deployed=True, deployments=runtime.deployed_together)
    lint.require_countable(declared.workloads)
    asked = [each for each in declared.workloads if not options.selection.excludes(Subject((each.name,), {}))]
    in_doubt = (*declared.findings, *lint.pod_limits(asked), *lint.unsettled_limits(asked))
    settled = (*runtime.settles, SETTING_ABOVE_LIMIT.code)
    left = (each for each in in_doubt if each.code not in settled)
    return replace(declared, findings=(*left, *lint.other_limits(asked)))
