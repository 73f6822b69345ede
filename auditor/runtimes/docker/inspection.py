"""Inspect containers and read their cgroups, with GET requests and local files alone."""

import time
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import TypeVar

from msgspec.structs import replace

from auditor.kernel.local import LocalKernel
from auditor.lab.errors import EngineError, NotFoundError, UnreachableError
from auditor.model.host import Host
from auditor.model.instance import CgroupRef, Instance
from auditor.runtimes.docker import confinement
from auditor.runtimes.docker.client import Engine
from auditor.runtimes.docker.launch import with_launch
from auditor.runtimes.docker.reasons import harmless
from auditor.runtimes.docker.replies import Inspection
from auditor.runtimes.docker.stats import stats_of

T = TypeVar("T")

# A local engine is bound by the CPU, and a remote one by its round trips.
_LOCAL_THREADS = 3
_REMOTE_THREADS = 16
_MANY = 20
_SECONDS_TO_SETTLE = 0.25


def inspect(engine: Engine, instances: Sequence[Instance]) -> list[Instance]:
    threads = _REMOTE_THREADS if engine.host.endpoint.is_remote else _LOCAL_THREADS
    quick = _inspected_quickly(engine, instances)
    rest = {index: each for index, each in enumerate(instances) if index not in quick}
    answers = quick | ask_each(engine.inspect, rest, threads)
    unsettled = {
        index: instances[index]
        for index, answer in answers.items()
        if isinstance(answer, Inspection) and answer.phase == "unsettled"
    }
    if unsettled:
        time.sleep(_SECONDS_TO_SETTLE)
        answers |= ask_each(engine.inspect, unsettled, threads)
    return [
        with_inspection(instance, answers[index], engine.host) if index in answers else instance
        for index, instance in enumerate(instances)
    ]


def _inspected_quickly(engine: Engine, instances: Sequence[Instance]) -> dict[int, Inspection | EngineError]:
    if engine.host.endpoint.is_remote or len(instances) < _MANY:
        return {}
    places = {each.id: index for index, each in enumerate(instances) if each.id}
    return {places[container_id]: answer for container_id, answer in engine.inspect_quickly(places).items()}


def read_kernel(engine: Engine, instances: Sequence[Instance]) -> list[Instance]:
    if engine.host.endpoint.is_remote:
        return [
            each.seen(kernel_unread="the engine is remote") if each.cgroup else each for each in instances
        ]
    return list(map(LocalKernel().observed, instances))


def with_stats(engine: Engine, instances: Sequence[Instance]) -> list[Instance]:
    """Where the cgroup files are out of reach, take what the stats API tells."""
    told = list(instances)
    # Podman's stats leave out the pids limit, so they would tell of a loss where there is none.
    if engine.host.product == "podman":
        return told
    unread = {index: each for index, each in enumerate(told) if each.observation.kernel_unread}
    counts_pids, silent = "pids" not in engine.host.cannot_limit, {}
    for index, stats in ask_each(partial(stats_of, engine.api), unread, _REMOTE_THREADS).items():
        if not isinstance(stats, EngineError) and (reading := stats.reading(counts_pids=counts_pids)):
            told[index] = told[index].seen(stats=reading)
        else:
            silent[index] = told[index]
    # It may have stopped since it was inspected.
    for index, instance in zip(silent, read_kernel(engine, inspect(engine, [*silent.values()])), strict=True):
        told[index] = instance
    return told


def ask_each(
    ask: Callable[[str], T], instances: dict[int, Instance], threads: int
) -> dict[int, T | EngineError]:
    """Ask about each one that has a container. An engine that stops answering is asked no more."""
    waiting = iter([(index, each.id) for index, each in instances.items() if each.id])
    answers: dict[int, T | EngineError] = {}
    outage: list[EngineError] = []

    def work() -> None:
        for index, container_id in waiting:
            try:
                answers[index] = outage[0] if outage else ask(container_id)
            except EngineError as error:
                answers[index] = error
                if isinstance(error, UnreachableError):
                    outage.append(error)

    pool = ThreadPoolExecutor(threads)
    try:
        for worker in [pool.submit(work) for _ in range(min(threads, len(instances)))]:
            worker.result()
    finally:
        # After an interruption, the workers must not go on through the list.
        outage.append(EngineError("Interrupted."))
        pool.shutdown(wait=False)
    return answers


def with_inspection(instance: Instance, answer: Inspection | EngineError, host: Host) -> Instance:
    # What an earlier look found must not stand in for this one.
    before = replace(instance.observation, kernel=None, kernel_unread=None, stats=None)
    if isinstance(answer, EngineError):
        if before.state == "not-running":
            return instance
        unseen = replace(instance, observation=before, cgroup=None)
        if isinstance(answer, NotFoundError):
            return unseen.seen(state="vanished")
        return unseen.seen(state="untried", reason=before.reason or str(answer))

    state, reason = answer.phase, before.reason
    if state == "unsettled" and before.state in ("not-running", "untried"):
        # The path knows that it will never start.
        state = before.state
    if state == "not-running":
        reason = (
            reason
            or harmless(answer.state.error)
            or f"its container exited with status {answer.state.exit_code}"
        )
        state = "untried" if before.state == "untried" else state
    if answer.state.oom_killed and state in ("unsettled", "not-running"):
        reason = "it ran out of memory and was killed"
    hops = {**before.hops, "engine": answer.host_config.resources()}
    observation = replace(
        before,
        hops=hops,
        state=state,
        reason=reason,
        host_size=host.size,
        runtime=answer.host_config.runtime or None,
        unverifiable=confinement.unverifiable(answer, host),
        default_pids=confinement.default_pids(answer, host),
        writable_by=confinement.writable_by(answer, host),
    )
    placement = instance.placement
    if ports := answer.ports:
        # The engine does not list what Swarm's routing mesh publishes.
        mesh = [port for port in placement.ports if port.ingress and placement.strategy == "observed"]
        placement = replace(placement, ports=(*ports, *mesh))
    inspected = replace(
        instance,
        id=answer.id,
        name=answer.name.lstrip("/"),
        # The listing has whole seconds, too coarse to tell whether a file is newer.
        created=instance.created and (answer.created_at or instance.created),
        cgroup=CgroupRef(answer.id, answer.state.pid) if state in ("running", "paused") else None,
        host_config=answer.host_config.as_given(),
        placement=placement,
        observation=observation,
    )
    return with_launch(inspected, answer, host) if instance.path == "scan" else inspected
