"""The control: one create call with the declared limits. Where it loses one, the host is at fault."""

from collections.abc import Iterable

from auditor.model.instance import Instance
from auditor.model.record import Deployer
from auditor.model.workload import Workload
from auditor.runtimes.deployment import PathOptions, PlannedContainer
from auditor.runtimes.docker.lab import DockerLab
from auditor.runtimes.docker.paths import Deployment
from auditor.runtimes.docker.paths.adapter import launch


def prepare(workloads: list[Workload], options: PathOptions) -> Deployment:
    def deploy(lab: DockerLab, planned: list[PlannedContainer]) -> Iterable[Instance]:
        return lab.session.workers.map(lambda one: launch(lab, one, one.resources, one.ports, {}), planned)

    return Deployment(Deployer("direct", "the engine's API"), deploy)
