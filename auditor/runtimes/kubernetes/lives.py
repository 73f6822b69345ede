"""What a pod's status remembers of a container's life, and what its spec permits it."""

from collections.abc import Iterator

from auditor.kubeapi.memory_settings import settings_of
from auditor.model.instance import Instance
from auditor.model.usage import Life
from auditor.runtimes.kubernetes.replies import ContainerStatus, Pod


def kills_of(status: ContainerStatus) -> Iterator[float]:
    """A status keeps only the last end, and the one before while the container is down."""
    for end in (status.last_state.terminated, status.state.terminated):
        # With status 0, it was a child that was killed, and the container then did its work.
        if end and end.reason == "OOMKilled" and end.exit_code and end.finished_at:
            yield end.finished_at.timestamp()


def with_life(instance: Instance, pod: Pod, now: float) -> Instance:
    seen, spec = instance.observation, pod.spec
    status = next((each for each in pod.status.of_all if each.name == instance.container), None)
    if status is None:
        return instance
    started = status.state.running and status.state.running.started_at
    life = Life(
        seen_at=now,
        started_at=started.timestamp() if started else None,
        restarts=status.restart_count,
        killed_at=tuple(dict.fromkeys(kills_of(status))),
    )
    own = (each for each in spec.containers + spec.init_containers if each.name == instance.container)
    host_memory = seen.host_size.memory_bytes if seen.host_size else None
    settings = tuple(found for each in own for found in settings_of(each, spec.volumes, host_memory))
    return instance.seen(life=life, settings=settings)
