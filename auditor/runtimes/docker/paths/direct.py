"""The control: one create call with the declared limits. Where it loses one, the host is at fault."""

from collections.abc import Iterable

from auditor.lab.session import Lab
from auditor.model.record import Deployer, Replica
from auditor.runtimes.deployment import Deployment, Order, Slot
from auditor.runtimes.docker.paths.adapter import launch


def prepare(order: Order) -> Deployment:
    def deploy(lab: Lab, slots: list[Slot]) -> Iterable[Replica]:
        return lab.session.workers.map(lambda slot: launch(lab, slot, slot.resources, slot.ports, {}), slots)

    return Deployment(Deployer("direct", "the engine's API"), deploy)
