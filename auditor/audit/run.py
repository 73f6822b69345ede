"""The `run` job: read, place, deploy, observe, judge, record and clean up."""

from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from typing import NamedTuple

from auditor import paths
from auditor.audit import slots
from auditor.audit.guarded import guarded
from auditor.audit.recording import Recording
from auditor.engine.api import DEFAULT_TIMEOUT
from auditor.engine.client import Engine
from auditor.engine.endpoint import DEFAULT_ENDPOINT, named_endpoint
from auditor.engine.errors import EngineError, NoEngineError
from auditor.lab import guard, image, private_engine
from auditor.lab.session import Lab, Session
from auditor.model.placement import Node, Strategy
from auditor.model.record import DryRun, NodeSize, PlannedObject, Policy, Record, Replica
from auditor.model.result import Finding, UsageError, status_of
from auditor.model.workload import Input, Workload
from auditor.observe.owned import observe_owned
from auditor.paths.interface import DeployerError, Deployment, Order, Slot
from auditor.sources import ReadOptions, load

Progress = Callable[[str], None]


class RunOptions(NamedTuple):
    files: Sequence[str]
    reading: ReadOptions = ReadOptions()
    paths: Sequence[str] = ()
    contract: str | None = None
    deployer: str | None = None
    nodes: Sequence[str] = ()
    strategy: Strategy | None = None
    policy: Policy = Policy()
    host: str | None = None
    context: str | None = None
    private_engine: bool = False
    shared_host: bool = False
    image: str | None = None
    pull: bool = False
    publish: bool = False
    max_containers: int = guard.DEFAULT_MAX_CONTAINERS
    evidence: Path = Path("evidence/runs")
    timeout: float = DEFAULT_TIMEOUT
    deploy_timeout: float = 120.0


class _Job(NamedTuple):
    """What the files ask for. Working it out touches no engine."""

    workloads: Sequence[Workload]
    by_path: dict[str, list[Workload]]
    nodes: Sequence[Node] | None
    deployments: dict[str, Deployment]
    inputs: tuple[Input, ...]
    findings: tuple[Finding, ...]


def run(options: RunOptions, progress: Progress, announce: Progress) -> Record:
    """`announce` is for what the user must be told, however quick the run."""
    recording = Recording.begin("run", options.policy, options.evidence)
    record = guarded(
        recording, partial(_work, options, recording, progress, announce), options.timeout, progress, announce
    )
    if recording.path is not None and recording.path.exists():
        announce(f"Record: {recording.path}")
    return record


def _work(
    options: RunOptions, recording: Recording, progress: Progress, announce: Progress, session: Session
) -> None:
    job = _read(options, announce)
    deployers = tuple(deployment.deployer for deployment in job.deployments.values())
    nodes = tuple(NodeSize(node.name, node.nano_cpus, node.memory_bytes) for node in job.nodes or ())
    recording.update(inputs=job.inputs, findings=job.findings, deployers=deployers, nodes=nodes)
    engine = _existing_engine(options, announce)
    if engine is not None:
        session.connections.enter_context(engine)
        recording.update(engines=(engine.host,))
    choice = _guard(options, job, engine)
    if engine is None:
        progress("Starting a private engine")
        network = options.publish or any(each.needs_network for each in job.deployments.values())
        engine = session.start_private_engine(network=network)
        recording.update(engines=(engine.host,))
    lab = session.open_lab(engine)
    recording.update(image=image.provide_image(lab, choice))
    # Recovery completes the record as it finds it.
    recording.save()
    placements = slots.placed(job.workloads, job.nodes, engine.host, options.strategy)
    recording.add_findings(placements.findings)
    by_path = slots.slots_by_path(job.by_path, placements, publish=options.publish)
    replicas = _deploy(lab, job, by_path, recording, progress)
    progress("Putting the limits under load" if options.policy.prove else "Reading the engine and the kernel")
    recording.judge(observe_owned(lab, replicas, prove=options.policy.prove))
    recording.save()


def dry_run(options: RunOptions, announce: Progress) -> DryRun:
    job = _read(options, announce)
    engine = _existing_engine(options, announce)
    if engine is None:
        choice, host = _guard(options, job, None), private_engine.expected_host()
    else:
        with engine:
            choice, host = _guard(options, job, engine), engine.host
    planned = [PlannedObject("engine", "a private dockerd, in a temporary folder")] if host.private else []
    if isinstance(choice, image.Import):
        planned.append(PlannedObject("image", f"a stand-in image, imported from {choice.busybox}"))
    elif isinstance(choice, image.Pull):
        planned.append(PlannedObject("image", f"{choice.reference}, pulled and left in the engine's cache"))
    placements = slots.placed(job.workloads, job.nodes, host, options.strategy)
    for path, path_slots in slots.slots_by_path(job.by_path, placements, publish=options.publish).items():
        planned += job.deployments[path].also_makes
        planned += [
            PlannedObject("container", f"a stand-in for {slot.workload.name}", path)
            for slot in path_slots
            if slot.has_node
        ]
    if host.endpoint.is_remote:
        planned.append(PlannedObject("container", "a read-only reader of the engine's cgroups"))
    findings = (*job.findings, *placements.findings)
    return DryRun(
        exit_status=status_of(findings, fail_on_warning=options.policy.fail_on_warning),
        findings=findings,
        engine="a private engine" if host.private else host.endpoint.url,
        would_make=tuple(planned),
    )


def _read(options: RunOptions, announce: Progress) -> _Job:
    declared = load(options.files, options.reading)
    workloads = declared.workloads
    inputs, findings, nodes = (
        declared.inputs,
        (*declared.findings, *slots.not_tried(workloads)),
        None,
    )
    if options.nodes:
        from auditor.sources.nodes import load_nodes
        from auditor.sources.nodes.stack import as_stack

        cluster = load_nodes(options.nodes, workloads)
        inputs, findings, nodes = inputs + cluster.inputs, findings + cluster.findings, cluster.nodes
        if cluster.is_swarm:
            workloads = as_stack(workloads)
    by_path = slots.workloads_by_path(workloads, options.paths)
    for option, given, path in (
        ("--contract", options.contract, "envelope"),
        ("--deployer", options.deployer, "command"),
    ):
        if given and by_path and path not in by_path:
            raise UsageError(
                f"{option} is for the {path} path, which this run does not take. Add --path {path}."
            )
    order = Order([], announce, options.contract, options.deployer, options.deploy_timeout, options.publish)
    deployments = {
        path: paths.prepare(path, order._replace(workloads=each)) for path, each in by_path.items()
    }
    inputs += tuple(each for deployment in deployments.values() for each in deployment.inputs)
    return _Job(workloads, by_path, nodes, deployments, inputs, findings)


def _existing_engine(options: RunOptions, announce: Progress) -> Engine | None:
    """None where a private engine is to be started."""
    if options.private_engine:
        if reason := private_engine.obstacle():
            raise EngineError(reason)
        return None
    named = named_endpoint(options.host, options.context)
    try:
        return Engine(named or DEFAULT_ENDPOINT, options.timeout)
    except NoEngineError as error:
        if named is not None:
            raise
        if reason := private_engine.obstacle():
            raise EngineError(f"{error} {reason}") from error
    announce(f"No engine answers at {DEFAULT_ENDPOINT.url}, so this run uses a private, throwaway one.")
    return None


def _guard(options: RunOptions, job: _Job, engine: Engine | None) -> image.ImageChoice:
    guard.check_count(slots.container_count(job.by_path, len(job.nodes or [None])), options.max_containers)
    if engine is not None:
        if options.publish:
            raise guard.GuardError(
                "Host ports are published only on a throwaway engine. Add --private-engine."
            )
        if not options.shared_host:
            guard.check_unshared(engine)
        for deployment in job.deployments.values():
            if deployment.check_engine is not None:
                deployment.check_engine(engine.host)
    return image.choose_image(engine, options.image, pull=options.pull)


def _deploy(
    lab: Lab, job: _Job, by_path: dict[str, list[Slot]], recording: Recording, progress: Progress
) -> list[Replica]:
    rows = [slot.replica for each in by_path.values() for slot in each if not slot.has_node]
    placed = {path: [slot for slot in each if slot.has_node] for path, each in by_path.items()}
    # Every path is set going before any is waited for.
    started = {path: job.deployments[path].deploy(lab, each) for path, each in placed.items() if each}
    for path, replicas in started.items():
        progress(f"Deploying through {path}")
        try:
            for count, replica in enumerate(replicas, 1):
                rows.append(replica)
                progress(f"Deploying through {path}: {count} of {len(placed[path])}")
        except DeployerError as error:
            recording.fail(error.status, *error.problems)
            done = {(row.workload, row.container, row.replica) for row in rows if row.path == path}
            rows += [
                slot.filled(None, state="untried", reason=str(error))
                for slot in placed[path]
                if (slot.replica.workload, slot.replica.container, slot.replica.replica) not in done
            ]
    workloads = {workload.name: index for index, workload in enumerate(job.workloads)}
    path_order = list(by_path)
    return sorted(
        rows,
        key=lambda row: (
            workloads.get(row.workload, len(workloads)),
            path_order.index(row.path),
            row.replica,
        ),
    )
