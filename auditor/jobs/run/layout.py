"""Lay out a run: which container of which replica goes through which path, and on which node."""

from collections.abc import Iterator, Sequence
from ipaddress import IPv4Address

from msgspec.structs import replace

from auditor.capacity.placement import place, place_on_host
from auditor.judge.catalogue.limits import SETTING_NOT_TRIED
from auditor.judge.catalogue.placement import ROUND_ROBIN_PORT_CLASH
from auditor.model.host import Host
from auditor.model.instance import Declaration, Instance
from auditor.model.observation import Observation
from auditor.model.placement import Assignment, Node, Placed, Placement, Strategy
from auditor.model.result import Finding
from auditor.model.workload import Workload
from auditor.naming import listed
from auditor.runtimes import DEFAULT_PATHS
from auditor.runtimes.deployment import PlannedContainer
from auditor.sources import lint

_FIRST_ADDRESS = IPv4Address("127.1.0.1")


def workloads_by_path(workloads: Sequence[Workload], paths: Sequence[str]) -> dict[str, list[Workload]]:
    by_path: dict[str, list[Workload]] = {}
    for workload in workloads:
        for path in dict.fromkeys(paths or DEFAULT_PATHS[workload.dialect]):
            by_path.setdefault(path, []).append(workload)
    return by_path


def container_count(by_path: dict[str, list[Workload]], nodes: int) -> int:
    return sum(
        len(workload.containers) * (nodes if workload.placement.every_node else workload.replicas)
        for workloads in by_path.values()
        for workload in workloads
    )


def placed(
    workloads: Sequence[Workload], nodes: Sequence[Node] | None, host: Host, strategy: Strategy | None
) -> Placed:
    """orch deploys round-robin. So do we on the lab's host, whose size says nothing about production's."""
    if nodes is not None:
        from_orch = all(workload.dialect == "orch" for workload in workloads)
        return place(workloads, nodes, strategy or ("round-robin" if from_orch else "planner"))
    result = place_on_host(workloads, host, strategy or "round-robin")
    if strategy is not None:
        return result
    # Nobody asked about placement on this one host. A fixed port still limits it to one replica a node.
    kept = (
        replace(each, severity="warning")
        for each in result.findings
        if each.code == ROUND_ROBIN_PORT_CLASH.code
    )
    return replace(result, findings=tuple(kept))


def left_to(scheduler: str, workloads: Sequence[Workload]) -> Placed:
    undecided = Placement(strategy=scheduler, node=None)
    assignments = (
        Assignment(each.name, number, undecided)
        for each in workloads
        for number in range(1, each.replicas + 1)
    )
    return Placed(tuple(assignments), (), (), ())


def planned_by_path(
    by_path: dict[str, list[Workload]], placements: Placed, *, publish: bool
) -> dict[str, list[PlannedContainer]]:
    """With `publish`, each node on each path gets an address, so that only a true clash shows as one."""
    assigned: dict[str, list[tuple[int, Placement]]] = {}
    for each in placements.assignments:
        assigned.setdefault(each.workload, []).append((each.replica, each.placement))
    addresses: dict[tuple[str, str | None], str] = {}
    planned: dict[str, list[PlannedContainer]] = {path: [] for path in by_path}
    for path, workloads in by_path.items():
        for workload in workloads:
            for number, placement in assigned.get(workload.name, ()):
                address = addresses.setdefault((path, placement.node), str(_FIRST_ADDRESS + len(addresses)))
                planned[path] += _of_replica(path, workload, number, placement, address if publish else "")
    return planned


def _of_replica(
    path: str, workload: Workload, number: int, placement: Placement, address: str
) -> Iterator[PlannedContainer]:
    for index, container in enumerate(workload.containers):
        instance = Instance(
            workload=workload.name,
            declaration=Declaration(workload, container),
            container=container.name,
            path=path,
            number=number,
            placement=placement,
            # So it stays, for a replica that has no node.
            observation=Observation(declared=None, state="not-running", reason=placement.reason),
        )
        # A pod's containers share its ports.
        yield PlannedContainer(
            workload, instance, container.resources, () if index else placement.ports, address
        )


def not_loaded(instances: Sequence[Instance]) -> Iterator[Finding]:
    if names := [
        f"{each.workload}/{each.container}" for each in instances if not each.observation.takes_load
    ]:
        yield SETTING_NOT_TRIED(
            f"{listed(names)}: read from the kernel, and not put under load. No probe can run in a pod as a "
            "whole, or in an init container that has finished.",
            "To prove such a limit, give it to a container that stays.",
            severity="info",
        )


def not_tried(workloads: Sequence[Workload]) -> Iterator[Finding]:
    for workload in workloads:
        if settings := dict.fromkeys(
            name
            for container in workload.containers
            for name in container.not_tried
            if name not in lint.POD_LIMITS
        ):
            yield SETTING_NOT_TRIED(
                f"{workload.name}: a stand-in leaves out {', '.join(settings)}, so that was not tried.",
                "Check the real containers with `auditor scan`.",
                workload.origin.file,
                workload.origin.line,
                workload.name,
            )
