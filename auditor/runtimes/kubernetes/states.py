"""Whether a pod's container runs, is done, is on its way, or has failed."""

from datetime import datetime, timedelta
from typing import Literal, NamedTuple

from auditor.kubeapi.objects import PodContainer
from auditor.kubeapi.pod_resources import memory_bytes
from auditor.runtimes.kubernetes.replies import ContainerStatus, Pod, Spec

# How long a start or a resize may take before it counts as stuck.
PATIENCE = timedelta(minutes=2)
_STARTING = ("", "ContainerCreating", "PodInitializing")
# No sandbox starts in less. It is what `memory: 128m` comes to.
_LEAST_MEMORY = 1 << 20


class Standing(NamedTuple):
    kind: Literal["running", "done", "passing", "failed"]
    reason: str | None = None


_RUNNING, _DONE = Standing("running"), Standing("done")


def is_over(pod: Pod) -> bool:
    return pod.status.phase in ("Succeeded", "Failed")


def steps_in(spec: Spec) -> set[str]:
    """The init containers that run to an end, unlike sidecars."""
    return {each.name for each in spec.init_containers if each.restart_policy != "Always"}


def why_failed(pod: Pod) -> str:
    return ": ".join(filter(None, (pod.status.reason, pod.status.message))) or "its pod has failed"


def standing_of(pod: Pod, container: PodContainer, status: ContainerStatus | None, now: datetime) -> Standing:
    if status and status.state.running and status.container_id and not is_over(pod):
        resize = pod.status.condition("PodResizeInProgress")
        if resize and not resize.reason and _is_recent(resize.last_transition_time, now):
            return Standing("passing", "it is being resized")
        return _RUNNING
    if pod.metadata.deletion_timestamp or pod.status.phase == "Succeeded":
        return _DONE
    if pod.status.phase == "Failed":
        return Standing("failed", why_failed(pod))
    if container in pod.spec.ephemeral_containers:
        return _DONE
    if status and (end := status.state.terminated):
        runs_once = container.name in steps_in(pod.spec)
        if not end.exit_code and (runs_once or pod.spec.restart_policy != "Always"):
            return _DONE
        return Standing("failed", f"it ended with status {end.exit_code} ({end.reason or 'no reason given'})")
    return _waiting(pod, container, status, now)


def _waiting(pod: Pod, container: PodContainer, status: ContainerStatus | None, now: datetime) -> Standing:
    if unscheduled := pod.status.condition("PodScheduled", "False"):
        return Standing("failed", f"{unscheduled.reason}: {unscheduled.message}")
    reason = status.state.waiting.reason if status and status.state.waiting else ""
    if reason not in _STARTING:
        return Standing("failed", f"it is waiting, with {reason}")
    if 0 < (memory := memory_bytes(container.resources.limits) or 0) < _LEAST_MEMORY:
        limit = container.resources.limits["memory"]
        return Standing("failed", f"nothing can start under a memory limit of {limit} ({memory:,} B)")
    steps = steps_in(pod.spec)
    stages = [each.state for each in pod.status.init_container_statuses if each.name in steps]
    if any(each.running and not _has_crashed(pod) for each in stages):
        return Standing("passing", "it waits for an init container")
    scheduled = pod.status.condition("PodScheduled")
    news = (
        pod.metadata.creation_timestamp,
        scheduled.last_transition_time if scheduled else None,
        *(each.terminated.finished_at for each in stages if each.terminated and not _has_crashed(pod)),
    )
    if any(_is_recent(each, now) for each in news) and not _has_crashed(pod):
        return Standing("passing", "it is still starting")
    return Standing("failed", f"it has not started ({reason or 'Pending'})")


def _has_crashed(pod: Pod) -> bool:
    """Whether an init container has failed, and has not succeeded since."""
    ends = (
        each.state.terminated or each.last_state.terminated for each in pod.status.init_container_statuses
    )
    return any(end and end.exit_code for end in ends)


def _is_recent(time: datetime | None, now: datetime) -> bool:
    return time is not None and now - time < PATIENCE


def standings_in(pod: Pod, now: datetime) -> list[tuple[PodContainer, ContainerStatus | None, Standing]]:
    statuses, spec = {each.name: each for each in pod.status.of_all}, pod.spec
    return [
        (each, status := statuses.get(each.name), standing_of(pod, each, status, now))
        for each in spec.containers + spec.init_containers + spec.ephemeral_containers
    ]
