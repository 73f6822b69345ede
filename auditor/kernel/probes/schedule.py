"""Choose one replica for each workload and path, and run its probes so that none disturbs another."""

from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import Protocol

from auditor.kernel.probes import cpu, memory, pids
from auditor.kernel.probes.shell import DEADLINE_SECONDS, Target, skipped
from auditor.lab.errors import EngineError
from auditor.lab.session import Lab
from auditor.model.host import Host
from auditor.model.observation import Probe
from auditor.model.record import Replica
from auditor.model.resources import Resource
from auditor.runtimes.docker.inspection import with_observation


class _Kind(Protocol):
    def demand(self, target: Target) -> int: ...

    def capacity(self, host: Host) -> int:
        """The most that probes of this kind may demand side by side."""

    def probe(self, target: Target) -> Probe: ...


# In the order they run. A memory fill runs up a debt of CPU time, so CPU goes first.
_KINDS: dict[Resource, _Kind] = {"cpu": cpu, "memory": memory, "pids": pids}
_MOST_AT_ONCE = 8


def probed(lab: Lab, replicas: Sequence[Replica]) -> list[Replica]:
    probes: dict[int, dict[Resource, Probe]] = {index: {} for index in _chosen(lab, replicas)}
    for resource, kind in _KINDS.items():
        targets: dict[int, Target] = {}
        for index in probes:
            replica = replicas[index]
            declared, kernel = replica.observation.declared, replica.observation.kernel
            limit = declared.amount(resource) if declared else None
            if not isinstance(limit, int):
                continue
            if not lab.owns(replica.container_id or ""):
                probes[index][resource] = skipped(limit, "the container does not carry this run's label")
            elif kernel is None:
                probes[index][resource] = skipped(limit, "its cgroup could not be read")
            elif resource == "memory" and replica.host_config.get("OomKillDisable"):
                probes[index][resource] = skipped(limit, "the OOM killer is off, so the load would hang")
            else:
                execute = partial(_execute, lab, replica.container_id or "")
                targets[index] = Target(limit, kernel, lab.engine.host, execute)
        for batch in _batches(kind, targets, lab.engine.host):
            for index, result in zip(batch, _side_by_side(kind, batch.values()), strict=True):
                probes[index][resource] = result
    return [
        with_observation(replica, probes=probes[index]) if index in probes else replica
        for index, replica in enumerate(replicas)
    ]


def _chosen(lab: Lab, replicas: Sequence[Replica]) -> list[int]:
    chosen: dict[tuple[str, str | None, str], int] = {}
    for index, replica in sorted(
        enumerate(replicas), key=lambda pair: not lab.owns(pair[1].container_id or "")
    ):
        if replica.observation.state == "running":
            chosen.setdefault((replica.workload, replica.container, replica.path), index)
    return list(chosen.values())


def _batches(kind: _Kind, targets: dict[int, Target], host: Host) -> Iterator[dict[int, Target]]:
    batch: dict[int, Target] = {}
    for index, target in targets.items():
        if batch and sum(map(kind.demand, [*batch.values(), target])) > kind.capacity(host):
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


def _execute(lab: Lab, container_id: str, command: list[str]) -> str:
    return lab.engine.execute(container_id, command, DEADLINE_SECONDS + lab.engine.api.timeout).output


def _attempt(kind: _Kind, target: Target) -> Probe:
    try:
        return kind.probe(target)
    except EngineError as error:
        return Probe("inconclusive", f"the probe could not run: {error}", target.limit)
