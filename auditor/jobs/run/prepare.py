"""All that a run does before it makes anything: read the files, find the engine, pass the guard."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import NamedTuple

from auditor.jobs.run import layout
from auditor.lab import guard
from auditor.lab.errors import EngineError, NoEngineError
from auditor.model.placement import Node, Strategy
from auditor.model.record import Policy
from auditor.model.result import Finding, UsageError
from auditor.model.workload import Input, Workload
from auditor.runtimes.deployment import Deployment, Order
from auditor.runtimes.docker import image, paths, private_engine
from auditor.runtimes.docker.client import Engine
from auditor.runtimes.docker.endpoint import DEFAULT_ENDPOINT, named_endpoint
from auditor.sources import ReadOptions, load

Progress = Callable[[str], None]


class RunOptions(NamedTuple):
    """Made by `options.run`, which has the defaults."""

    files: Sequence[str]
    reading: ReadOptions
    paths: Sequence[str]
    contract: str | None
    deployer: str | None
    nodes: Sequence[str]
    strategy: Strategy | None
    policy: Policy
    host: str | None
    context: str | None
    private_engine: bool
    shared_host: bool
    image: str | None
    pull: bool
    publish: bool
    max_containers: int
    dry_run: bool
    evidence: Path | None
    timeout: float
    deploy_timeout: float


class Job(NamedTuple):
    """What the files ask for. Working it out touches no engine."""

    workloads: Sequence[Workload]
    by_path: dict[str, list[Workload]]
    nodes: Sequence[Node] | None
    deployments: dict[str, Deployment]
    inputs: tuple[Input, ...]
    findings: tuple[Finding, ...]


def read_job(options: RunOptions, announce: Progress) -> Job:
    declared = load(options.files, options.reading, as_deployed=True)
    workloads = declared.workloads
    inputs, findings = declared.inputs, (*declared.findings, *layout.not_tried(workloads))
    nodes = None
    if options.nodes:
        from auditor.sources.nodes import load_nodes

        cluster = load_nodes(options.nodes, workloads)
        inputs, findings, nodes = inputs + cluster.inputs, findings + cluster.findings, cluster.nodes
        if cluster.is_swarm:
            workloads = tuple(workload.as_stack() for workload in workloads)
    by_path = layout.workloads_by_path(workloads, options.paths)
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
    return Job(workloads, by_path, nodes, deployments, inputs, findings)


def existing_engine(options: RunOptions, announce: Progress) -> Engine | None:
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


def pass_guard(options: RunOptions, job: Job, engine: Engine | None) -> image.ImageChoice:
    guard.check_count(layout.container_count(job.by_path, len(job.nodes or [None])), options.max_containers)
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
