"""On Swarm's nodes a Compose file is a stack, even one with no setting that says so."""

from collections.abc import Sequence
from functools import cache

from msgspec import structs

from auditor.model.workload import Workload
from auditor.sources.compose import placement
from auditor.sources.compose.config import resolve


def as_stack(workloads: Sequence[Workload]) -> tuple[Workload, ...]:
    """Ports go to the routing mesh unless they say `mode: host`, which only the resolved file shows."""
    resolved = cache(resolve)

    def deployed(workload: Workload) -> Workload:
        if workload.project is None or all(port.ingress for port in workload.ports):
            return workload
        service = resolved(workload.project)["services"][workload.name]
        return structs.replace(workload, ports=placement.ports(service, swarm=True))

    return tuple(map(deployed, workloads))
