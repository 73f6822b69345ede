"""Wait until Swarm has dealt with each task, and turn the tasks into rows."""

import time
from collections import Counter
from collections.abc import Iterator, Mapping

from msgspec.structs import replace

from auditor.model.instance import Instance
from auditor.model.observation import Cause, State
from auditor.model.placement import Placement
from auditor.model.resources import Requests, Resources
from auditor.model.workload import Style
from auditor.runtimes.deployment import PlannedContainer, beyond_host
from auditor.runtimes.docker.client import Engine
from auditor.runtimes.docker.hops import OLD_API_FIX
from auditor.runtimes.docker.swarm import api as swarm
from auditor.runtimes.docker.swarm.objects import Service, Task
from auditor.runtimes.docker.swarm.specs import Spec

_PAUSE = 0.05
# A global service gets no task at all where no node qualifies, and Swarm does not say so.
_GLOBAL_PATIENCE = 2.0


def await_tasks(engine: Engine, specs: Mapping[str, Spec], deadline: float) -> list[Task]:
    """`specs` is by service ID. At the deadline, some of the tasks may still be on their way."""
    started = time.monotonic()
    while True:
        tasks = swarm.tasks(engine, list(specs))
        counts, now = Counter(task.service_id for task in tasks), time.monotonic()
        least_global = 1 if now < started + _GLOBAL_PATIENCE else 0
        all_made = all(counts[each] >= (spec.replicas or least_global) for each, spec in specs.items())
        if (all_made and all(map(is_decided, tasks))) or now > deadline:
            return tasks
        time.sleep(_PAUSE)


def is_decided(task: Task) -> bool:
    # Every task is pending for a moment. It has an error once the scheduler has found no node.
    state = task.status.state
    return state == "running" or task.ended or (state == "pending" and bool(task.status.err))


def rows_without_tasks(spec: Spec, start: int, hops: dict[str, Resources], reason: str) -> Iterator[Instance]:
    for row in spec.service.unmade(start, hops=hops, state="not-running", reason=reason):
        yield replace(row, placement=Placement(strategy="swarm", node=None, reason=reason))


class Decisions:
    """What Swarm did with the run's tasks."""

    def __init__(self, engine: Engine, tasks: list[Task]) -> None:
        self._host = engine.host
        self._tasks = sorted(tasks, key=lambda task: (task.slot, task.node_id))
        self._node_names = {node.id: node.name for node in swarm.nodes(engine)}
        ours = {task.id for task in tasks}
        self._booked: dict[str, Requests] = {}
        for task in swarm.tasks(engine):
            if task.id not in ours:
                self._book(task)

    def rows(self, spec: Spec, service: Service) -> Iterator[Instance]:
        hops = {"resolved": spec.resources, "service": service.spec.task_template.resources()}
        tasks = [task for task in self._tasks if task.service_id == service.id]
        for index, task in enumerate(tasks):
            yield self._row(spec, spec.service.nth(index), task, hops | {"task": task.spec.resources()})
        if spec.replicas is None:
            reason = "Swarm made no task for it, as no node meets its constraints"
        else:
            reason = (
                f"`docker stack config` gives it only {spec.replicas} of {len(spec.service.planned)} replicas"
            )
        yield from rows_without_tasks(spec, len(tasks), hops, reason)

    def _row(self, spec: Spec, one: PlannedContainer, task: Task, hops: dict[str, Resources]) -> Instance:
        here, node = task.node_id == self._host.swarm_node_id, self._node_names.get(task.node_id)
        placed = task.status.state != "pending" and node is not None
        placement = Placement(
            strategy="swarm",
            node=node if placed else None,
            assumed=spec.assumed,
            reserved=self._booked.get(task.node_id, Requests()),
            reason=None if placed else task.status.err or task.status.message,
        )
        self._book(task)
        state, reason = self._state(spec, task, here)
        unread = None
        if state == "running" and not here:
            unread = f"Swarm put it on {node}, and a manager reads only its own containers"
        container_id = task.container_id if here and task.status.state != "rejected" else None
        row = one.made(container_id, hops=hops, state=state, reason=reason, kernel_unread=unread)
        style: Style | None = "stack" if spec.printed is not None else None
        causes = (
            (Cause("service", "", OLD_API_FIX, ("pids",)),)
            if spec.resources.pids != hops["service"].pids
            else ()
        )
        return replace(row, placement=placement).seen(style=style, causes=causes)

    def _state(self, spec: Spec, task: Task, here: bool) -> tuple[State, str | None]:
        if task.status.state == "running":
            return "running", None
        if "executable file not found" in task.status.err:
            return "untried", "the stand-in image cannot run `sleep` in `sh`, so name a busybox with --image"
        if task.status.state in ("complete", "shutdown") or "non-zero exit" in task.status.err:
            return "untried", f"its stand-in started, and then ended: {task.reason}"
        if task.node_id and not here and "No such image" in task.status.err:
            return "untried", "the node that Swarm chose does not have the stand-in image"
        if (here or self._host.swarm_nodes == 1) and beyond_host(spec.resources, self._host):
            return "untried", task.reason
        return "not-running", task.reason

    def _book(self, task: Task) -> None:
        if task.node_id and not task.ended:
            before, asked = self._booked.get(task.node_id, Requests()), task.spec.requests()
            self._booked[task.node_id] = Requests(
                (before.nano_cpus or 0) + (asked.nano_cpus or 0) or None,
                (before.memory_bytes or 0) + (asked.memory_bytes or 0) or None,
            )
