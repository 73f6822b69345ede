"""Choose one replica for each workload and path, and run its probes so that none disturbs another."""

from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import Protocol

from auditor.kernel.probes import cpu, memory, pids
from auditor.kernel.probes.shell import DEADLINE_SECONDS, Target, skipped
from auditor.model.host import Host
from auditor.model.instance import Instance
from auditor.model.observation import Probe
from auditor.model.resources import Resource
from auditor.model.result import AuditorError


class Access(Protocol):
    """A run's way into its own containers."""

    def owns(self, instance: Instance) -> bool: ...

    def host_of(self, instance: Instance) -> Host: ...

    def probe_obstacle(self, instance: Instance, resource: Resource) -> str | None: ...

    def execute(self, instance: Instance, command: list[str], seconds: float) -> str:
        """The output of a command that takes up to that long."""


class _Kind(Protocol):
    def demand(self, target: Target) -> int: ...

    def capacity(self, host: Host) -> int:
        """The most that probes of this kind may demand side by side."""

    def probe(self, target: Target) -> Probe: ...


# In the order they run. A memory fill runs up a debt of CPU time, so CPU goes first.
_KINDS: dict[Resource, _Kind] = {"cpu": cpu, "memory": memory, "pids": pids}
_MOST_AT_ONCE = 8


def probed(instances: Sequence[Instance], lab: Access) -> list[Instance]:
    probes: dict[int, dict[Resource, Probe]] = {index: {} for index in _chosen(instances, lab)}
    for resource, kind in _KINDS.items():
        targets: dict[int, Target] = {}
        for index in probes:
            instance = instances[index]
            limit = instance.declared.amount(resource) if instance.declared else None
            if not isinstance(limit, int):
                continue
            if not lab.owns(instance):
                probes[index][resource] = skipped(limit, "the container does not carry this run's label")
            elif (kernel := instance.observation.kernel) is None:
                probes[index][resource] = skipped(limit, "its cgroup could not be read")
            elif obstacle := lab.probe_obstacle(instance, resource):
                probes[index][resource] = skipped(limit, obstacle)
            else:
                execute = partial(lab.execute, instance, seconds=DEADLINE_SECONDS)
                targets[index] = Target(
                    limit, kernel, lab.host_of(instance), execute, instance.observation.pod_cgroup
                )
        for batch in _batches(kind, targets):
            for index, result in zip(batch, _side_by_side(kind, batch.values()), strict=True):
                probes[index][resource] = result
    return [each.seen(probes=probes[i]) if i in probes else each for i, each in enumerate(instances)]


def _chosen(instances: Sequence[Instance], lab: Access) -> list[int]:
    chosen: dict[tuple[str, str | None, str], int] = {}
    for index, instance in sorted(enumerate(instances), key=lambda pair: not lab.owns(pair[1])):
        if instance.observation.state == "running" and instance.observation.takes_load:
            chosen.setdefault((instance.workload, instance.container, instance.path), index)
    return list(chosen.values())


def _batches(kind: _Kind, targets: dict[int, Target]) -> Iterator[dict[int, Target]]:
    batch: dict[int, Target] = {}
    for index, target in targets.items():
        if batch and sum(map(kind.demand, [*batch.values(), target])) > kind.capacity(target.host):
            yield batch
            batch = {}
        batch[index] = target
    yield batch


def _side_by_side(kind: _Kind, targets: Iterable[Target]) -> list[Probe]:
    # Not on the session's workers, which a clean-up waits for: removing a container is what ends its load.
    pool = ThreadPoolExecutor(_MOST_AT_ONCE)
    try:
        return list(pool.map(partial(_attempt, kind), targets))
    finally:
        pool.shutdown(wait=False, cancel_futures=True)


def _attempt(kind: _Kind, target: Target) -> Probe:
    try:
        return kind.probe(target)
    except AuditorError as error:
        return Probe("inconclusive", f"the probe could not run: {error}", target.limit)
