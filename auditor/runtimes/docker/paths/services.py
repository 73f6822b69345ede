"""Real deployers make services, not single containers. Group the slots so, and hand their rows back."""

import re
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from msgspec.structs import replace

from auditor.model.record import Replica
from auditor.model.resources import Resource, Resources
from auditor.model.result import UsageError
from auditor.model.workload import Workload
from auditor.runtimes.deployment import Order, Slot

# Swarm allows a service 63 characters, and the run's own name comes first.
_NAME_LENGTH = 14


class Service(NamedTuple):
    """The replicas of one container of one workload."""

    # Unique on its path, and valid in every deployer.
    name: str
    slots: list[Slot]

    @property
    def workload(self) -> Workload:
        return self.slots[0].workload

    @property
    def resources(self) -> Resources:
        return self.slots[0].resources

    @property
    def untried(self) -> tuple[Resource, ...]:
        return self.slots[0].replica.observation.untried

    def slot(self, index: int) -> Slot:
        """A deployer may make more replicas than were declared, and each is audited."""
        if index < len(self.slots):
            return self.slots[index]
        last = self.slots[-1]
        number = last.replica.replica + index - len(self.slots) + 1
        return last._replace(replica=replace(last.replica, replica=number))

    def unmade(self, start: int = 0, **observed: Any) -> Iterator[Replica]:
        """Rows without a container, for the slots from `start` on."""
        return (slot.filled(None, **observed) for slot in self.slots[start:])


def services_of(slots: Sequence[Slot]) -> list[Service]:
    groups: dict[tuple[str, str | None], list[Slot]] = {}
    for slot in slots:
        groups.setdefault((slot.workload.name, slot.replica.container), []).append(slot)
    return [
        Service(f"{_plain(container or workload)}-{number}", members)
        for number, ((workload, container), members) in enumerate(groups.items(), 1)
    ]


def refuse_publishing(order: Order, path: str, why: str) -> None:
    if order.publish:
        raise UsageError(f"--publish cannot go with --path {path}: {why}. Try the ports with --path direct.")


def _plain(name: str) -> str:
    return re.sub("[^a-z0-9]+", "-", name.lower())[:_NAME_LENGTH].strip("-") or "service"
