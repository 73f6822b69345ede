"""Real deployers make services, not single containers. Group the planned so, and hand their rows back."""

import re
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from msgspec.structs import replace

from auditor.model.instance import Instance
from auditor.model.resources import Resource, Resources
from auditor.model.result import UsageError
from auditor.model.workload import Workload
from auditor.runtimes.deployment import PathOptions, PlannedContainer

# Swarm allows a service 63 characters, and the run's own name comes first.
_NAME_LENGTH = 14


class ReplicaGroup(NamedTuple):
    """The replicas of one container of one workload."""

    # Unique on its path, and valid in every deployer.
    name: str
    planned: list[PlannedContainer]

    @property
    def workload(self) -> Workload:
        return self.planned[0].workload

    @property
    def resources(self) -> Resources:
        return self.planned[0].resources

    @property
    def untried(self) -> tuple[Resource, ...]:
        return self.planned[0].instance.observation.untried

    def nth(self, index: int) -> PlannedContainer:
        """A deployer may make more replicas than were declared, and each is audited."""
        if index < len(self.planned):
            return self.planned[index]
        last = self.planned[-1]
        number = (last.instance.number or 0) + index - len(self.planned) + 1
        return last._replace(instance=replace(last.instance, number=number))

    def unmade(self, start: int = 0, **observed: Any) -> Iterator[Instance]:
        """Rows without a container, for the planned from `start` on."""
        return (one.made(None, **observed) for one in self.planned[start:])


def services_of(planned: Sequence[PlannedContainer]) -> list[ReplicaGroup]:
    groups: dict[tuple[str, str | None], list[PlannedContainer]] = {}
    for one in planned:
        groups.setdefault((one.workload.name, one.instance.container), []).append(one)
    return [
        ReplicaGroup(f"{_plain(container or workload)}-{number}", members)
        for number, ((workload, container), members) in enumerate(groups.items(), 1)
    ]


def refuse_publishing(options: PathOptions, path: str, why: str) -> None:
    if options.publish:
        raise UsageError(f"--publish cannot go with --path {path}: {why}. Try the ports with --path direct.")


def _plain(name: str) -> str:
    return re.sub("[^a-z0-9]+", "-", name.lower())[:_NAME_LENGTH].strip("-") or "service"
