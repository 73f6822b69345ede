"""Inspect containers and read their cgroups, with GET requests and local files alone."""

import time
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

from msgspec.structs import replace

from auditor.kernel.host_files import HostFiles
from auditor.kernel.layout import UnreadError, settings_of
from auditor.kernel.local import LocalKernel
from auditor.lab.errors import EngineError, NotFoundError, UnreachableError
from auditor.model.host import Host
from auditor.model.observation import Observation
from auditor.model.record import Replica
from auditor.runtimes.docker import confinement
from auditor.runtimes.docker.client import Engine
from auditor.runtimes.docker.reasons import harmless
from auditor.runtimes.docker.replies import Inspection
from auditor.runtimes.docker.stats import stats_of

T = TypeVar("T")

# A local engine is bound by the CPU, and a remote one by its round trips.
_LOCAL_THREADS = 3
_REMOTE_THREADS = 16
_SECONDS_TO_SETTLE = 0.25


def observe(engine: Engine, replicas: Sequence[Replica]) -> list[Replica]:
    """Where the cgroup files are out of reach, this takes what the stats API tells."""
    observed = inspect_and_read(engine, replicas)
    # Podman's stats leave out the pids limit, so they would tell of a loss where there is none.
    if engine.host.product == "podman":
        return observed
    unread = {index: replica for index, replica in enumerate(observed) if replica.observation.kernel_unread}
    answers = _ask_each(lambda container_id: stats_of(engine.api, container_id), unread, _REMOTE_THREADS)
    silent = {}
    counts_pids = "pids" not in engine.host.cannot_limit
    for index, stats in answers.items():
        replica = observed[index]
        if not isinstance(stats, EngineError) and (reading := stats.reading(counts_pids=counts_pids)):
            observed[index] = with_observation(replica, stats=reading)
        else:
            silent[index] = replica
    # It may have stopped since it was inspected.
    for index, replica in zip(silent, inspect_and_read(engine, list(silent.values())), strict=True):
        observed[index] = replica
    return observed


def inspect_and_read(engine: Engine, replicas: Sequence[Replica]) -> list[Replica]:
    kernel = None if engine.host.endpoint.is_remote else LocalKernel()
    threads = _LOCAL_THREADS if kernel else _REMOTE_THREADS
    answers = _ask_each(engine.inspect, dict(enumerate(replicas)), threads)
    unsettled = {
        index: replicas[index]
        for index, answer in answers.items()
        if isinstance(answer, Inspection) and answer.phase == "unsettled"
    }
    if unsettled:
        time.sleep(_SECONDS_TO_SETTLE)
        answers |= _ask_each(engine.inspect, unsettled, threads)
    return [
        with_inspection(replica, answers[index], engine.host, kernel) if index in answers else replica
        for index, replica in enumerate(replicas)
    ]


def with_observation(replica: Replica, **changes: object) -> Replica:
    return replace(replica, observation=replace(replica.observation, **changes))


def _ask_each(
    ask: Callable[[str], T], replicas: dict[int, Replica], threads: int
) -> dict[int, T | EngineError]:
    """Ask about each replica that has a container. An engine that stops answering is asked no more."""
    waiting = iter(
        [(index, replica.container_id) for index, replica in replicas.items() if replica.container_id]
    )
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
        for worker in [pool.submit(work) for _ in range(min(threads, len(replicas)))]:
            worker.result()
    finally:
        # After an interruption, the workers must not go on through the list.
        outage.append(EngineError("Interrupted."))
        pool.shutdown(wait=False)
    return answers


def with_inspection(
    replica: Replica, answer: Inspection | EngineError, host: Host, kernel: HostFiles | None
) -> Replica:
    # What an earlier look found must not stand in for this one.
    before = replace(replica.observation, kernel=None, kernel_unread=None, stats=None)
    if isinstance(answer, EngineError):
        if before.state == "not-running":
            return replica
        if isinstance(answer, NotFoundError):
            return replace(replica, observation=replace(before, state="vanished"))
        return replace(
            replica, observation=replace(before, state="untried", reason=before.reason or str(answer))
        )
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
        pid=answer.state.pid or None,
        host_size=host.size,
        runtime=answer.host_config.runtime or None,
        unverifiable=confinement.unverifiable(answer, host),
        default_pids=confinement.default_pids(answer, host),
        writable_by=confinement.writable_by(answer, host),
    )
    if state in ("running", "paused"):
        observation = with_kernel(observation, answer.id, kernel)
    ports = answer.ports
    return replace(
        replica,
        container_id=answer.id,
        container_name=answer.name.lstrip("/"),
        host_config=answer.host_config.as_given(),
        placement=replace(replica.placement, ports=ports) if ports else replica.placement,
        observation=observation,
    )


def with_kernel(observation: Observation, container_id: str, kernel: HostFiles | None) -> Observation:
    if kernel is None:
        return replace(observation, kernel_unread="the engine is remote")
    try:
        reading = kernel.read(container_id, observation.pid or 0, settings_of(observation))
    except UnreadError as error:
        return replace(observation, kernel_unread=str(error))
    return replace(observation, kernel=reading, host_size=kernel.size, kernel_unread=None, stats=None)
