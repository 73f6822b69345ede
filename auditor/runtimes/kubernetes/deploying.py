"""Make a stand-in pod for each replica, and see how far each comes."""

import time
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

from auditor.model.workload import Workload
from auditor.runtimes.deployment import PlannedContainer
from auditor.runtimes.kubernetes import priority
from auditor.runtimes.kubernetes.errors import ForbiddenError, RefusedError
from auditor.runtimes.kubernetes.lab import KubernetesLab, MadePod, Progress
from auditor.runtimes.kubernetes.stand_in import Object

# Admission learns of a new PriorityClass a moment after it is stored.
_CLASS_PATIENCE = 5.0
_CONFLICT = 409
_NOT_ADMITTED = (400, 403, 422)
AGAIN = "Fix that, and run it again."
_ELSEWHERE = "Run it on a cluster that has that runtime, with --shared-host."
_ROOM = (
    "Make room, or change what the workload asks for. A stand-in comes on top of the pods that run, preempts "
    "none, and makes no autoscaler add a node."
)
_LARGER = "Run it on a larger machine, with fewer replicas, or on your cluster with --shared-host."


class Order(NamedTuple):
    """One replica, and the pod that stands in for it."""

    containers: list[PlannedContainer]
    namespace: str
    spec: Object

    @property
    def workload(self) -> Workload:
        return self.containers[0].workload


class Outcome(NamedTuple):
    pod: MadePod | None
    # Why it does not run.
    reason: str | None = None
    # That is no fault of its workload.
    excused: bool = False
    advice: str | None = None


def replicas_in(planned: Sequence[PlannedContainer]) -> list[list[PlannedContainer]]:
    """Every workload's first replica comes first, so that each is tried where not all fit."""
    by_replica: dict[tuple[str, int], list[PlannedContainer]] = {}
    for one in sorted(planned, key=lambda one: one.instance.number or 0):
        by_replica.setdefault((one.workload.name, one.instance.number or 0), []).append(one)
    return list(by_replica.values())


def deploy(
    lab: KubernetesLab, orders: Sequence[Order], seconds: float, obstacle: Callable[[Order], str | None]
) -> Iterator[Outcome]:
    # In turn, so that a quota refuses the same replicas each time.
    created = [
        Outcome(None, why, True, _ELSEWHERE) if (why := obstacle(order)) else _create(lab, order)
        for order in orders
    ]
    latest: dict[MadePod, Progress] = {}
    for latest in lab.watch((each.pod for each in created if each.pod), seconds):
        if all(each.is_settled for each in latest.values()):
            break
    for each in created:
        yield _outcome(lab, each.pod, latest.get(each.pod), seconds) if each.pod else each


def _create(lab: KubernetesLab, order: Order) -> Outcome:
    deadline = time.monotonic() + _CLASS_PATIENCE
    while True:
        try:
            return Outcome(lab.create_pod(order.namespace, order.workload.name, order.spec))
        except RefusedError as error:
            passing = priority.is_unknown_class(error) or error.http_status == _CONFLICT
            if not passing or time.monotonic() > deadline:
                reason = lab.without_names(str(error))
                if passing or isinstance(error, ForbiddenError) or error.http_status not in _NOT_ADMITTED:
                    return Outcome(None, reason, True, AGAIN)
                return Outcome(None, reason)
            time.sleep(0.1)


def _outcome(lab: KubernetesLab, pod: MadePod, progress: Progress | None, seconds: float) -> Outcome:
    if progress is None:
        return Outcome(None, "its stand-in was removed by somebody else", True, AGAIN)
    if why := progress.unschedulable:
        # The lab's machine says nothing of the nodes that the workload is meant for.
        private = lab.owner.host.private
        why = why.partition(" no new claims")[0].partition(" preemption:")[0]
        return Outcome(pod, why, private, _LARGER if private else _ROOM)
    if why := progress.lacks_image:
        return Outcome(pod, why, True, AGAIN)
    if obstacle := progress.obstacle:
        excused = not progress.ran_out_of_memory
        return Outcome(pod, lab.without_names(str(obstacle)), excused, AGAIN if excused else None)
    if not progress.is_settled:
        said = lab.last_warning(pod)
        why = f"its stand-in did not start within {seconds:g} s" + (f" ({said})" if said else "")
        return Outcome(pod, lab.without_names(why), True, "Fix that, or raise --deploy-timeout.")
    return Outcome(pod)
