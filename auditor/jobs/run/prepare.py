"""What a run is asked to do. Working that out touches no runtime."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import NamedTuple

from auditor import runtimes
from auditor.jobs.recording import Caller
from auditor.jobs.run import control, layout
from auditor.judge.catalogue.declarations import KUBERNETES_LIMIT_RANGE
from auditor.lab import guard
from auditor.meanwhile import importing
from auditor.model.host import Host
from auditor.model.instance import Instance
from auditor.model.placement import Node, Placed, Strategy
from auditor.model.record import Policy
from auditor.model.result import Finding, UsageError
from auditor.model.workload import Input, Workload
from auditor.naming import listed
from auditor.runtimes.deployment import PathOptions, Testbed
from auditor.sources import ReadOptions, lint, load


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
    kube_context: str | None
    private_cluster: bool
    kubelet_config: str | None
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
    workloads: Sequence[Workload]
    by_path: dict[str, list[Workload]]
    nodes: Sequence[Node] | None
    testbed: Testbed
    inputs: tuple[Input, ...]
    findings: tuple[Finding, ...]
    # The workloads that take the control only if they lose a limit.
    control_waits: frozenset[str]

    def pass_guard(self, most_containers: int) -> None:
        guard.check_count(layout.container_count(self.by_path, len(self.nodes or [None])), most_containers)
        self.testbed.pass_guard()

    def in_order(self, rows: list[Instance]) -> list[Instance]:
        order, paths = {each.name: index for index, each in enumerate(self.workloads)}, list(self.by_path)
        return sorted(rows, key=lambda row: (order[row.workload], paths.index(row.path), row.number))

    def placed(self, host: Host, strategy: Strategy | None) -> Placed:
        if scheduler := self.testbed.scheduler:
            return layout.left_to(scheduler, self.workloads)
        return layout.placed(self.workloads, self.nodes, host, strategy)


def read_job(options: RunOptions, caller: Caller, folder: Callable[[], Path] | None = None) -> Job:
    # Importing a runtime takes as long as Compose does to read a project.
    with importing(runtimes.testbed_module(options.paths)):
        declared = load(options.files, options.reading, as_deployed=True)
    workloads = declared.workloads
    inputs, findings = declared.inputs, (*declared.findings, *layout.not_tried(workloads))
    nodes = None
    if options.nodes:
        from auditor.sources.nodes import load_nodes

        cluster = load_nodes(options.nodes, workloads, runtimes.read_node_item)
        inputs, findings, nodes = inputs + cluster.inputs, findings + cluster.findings, cluster.nodes
        if cluster.is_swarm:
            workloads = tuple(workload.as_stack() for workload in workloads)
    by_path = layout.workloads_by_path(workloads, options.paths)
    named = [name for name, paths in runtimes.RUNTIMES.items() if by_path.keys() & paths]
    if len(named) > 1:
        raise UsageError(f"One run takes the paths of one runtime, and these are for {listed(named)}.")
    shared = {name: getattr(options, name) for name in PathOptions._fields if name in options._fields}
    path_options = PathOptions(caller.announce, caller.progress, folder, **shared)
    testbed = runtimes.prepare(named[0] if named else runtimes.DEFAULT, by_path, path_options)
    if testbed.scheduler:
        # It makes whole pods, and a LimitRange acts on them.
        findings = tuple(each for each in findings if each.code != KUBERNETES_LIMIT_RANGE.code)
    else:
        findings += (*lint.pod_limits(workloads), *lint.unsettled_limits(workloads))
    waiting = control.only_after_a_loss(workloads, options.paths, options.policy)
    return Job(workloads, by_path, nodes, testbed, (*inputs, *testbed.inputs), findings, waiting)
