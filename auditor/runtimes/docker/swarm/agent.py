"""Run the cgroup reader once on every node of a Swarm, through its manager."""

import threading
import time
from collections.abc import Set
from concurrent.futures import ThreadPoolExecutor
from typing import Any

from auditor.kernel import reader
from auditor.kernel.layout import UnreadError
from auditor.kernel.reader import Dump
from auditor.lab.entries import Watched
from auditor.lab.errors import EngineError
from auditor.lab.stand_in import USER
from auditor.lab.sweep import WORKERS
from auditor.runtimes.docker.lab import DockerLab
from auditor.runtimes.docker.swarm import api as swarm
from auditor.runtimes.docker.swarm.cluster import task_output
from auditor.runtimes.docker.swarm.objects import Task

_PAUSE = 0.1
_PULL_SECONDS = 300.0


def _spec(lab: DockerLab, name: str, image: str) -> dict[str, Any]:
    return {
        "Name": name,
        "Labels": lab.labels,
        # With no restarts this runs once. Removing a `GlobalJob` leaves its tasks and containers for ever.
        "Mode": {"Global": {}},
        "TaskTemplate": {
            "ContainerSpec": {
                "Image": image,
                "Command": reader.COMMAND,
                "Labels": lab.labels,
                "User": USER,
                "ReadOnly": True,
                "CapabilityDrop": ["ALL"],
                "Privileges": {"NoNewPrivileges": True},
                "Mounts": reader.mounts(lab.engine.host),
                "StopSignal": "SIGKILL",
                "Healthcheck": {"Test": ["NONE"]},
            },
            "RestartPolicy": {"Condition": "none"},
            # A node's default driver may not be readable, or may rotate part of the output away.
            "LogDriver": {"Name": "json-file", "Options": {"max-size": "256m"}},
        },
    }


def read_nodes(
    lab: DockerLab, image: str, node_ids: Set[str], stop: threading.Event, *, pulls: bool
) -> dict[str, Dump | str]:
    """For each node, its cgroups or the reason why there are none."""
    name = lab.unique_name("agent")
    # The manager's own task has a container that can be asked about.
    containers = lab.claim("container", f"{name}.*")
    with lab.creating("service", name) as claim:
        service_id = swarm.create_service(lab.engine, _spec(lab, name, image))
    lab.settle(claim, (service_id, name))
    seconds = lab.session.timeout + (_PULL_SECONDS if pulls else 0)
    tasks = _wait(lab, service_id, node_ids, time.monotonic() + seconds, stop)
    if stop.is_set():
        return {}
    own = tasks.get(lab.engine.host.swarm_node_id or "")
    lab.collect(containers, settle=own is not None and own.ended)
    with ThreadPoolExecutor(WORKERS) as pool:
        dumps = pool.map(lambda node_id: _dump(lab, tasks.get(node_id)), node_ids)
        return dict(zip(node_ids, dumps, strict=True))


def _wait(
    lab: DockerLab, service_id: str, node_ids: Set[str], deadline: float, stop: threading.Event
) -> dict[str, Task]:
    """Each task is journalled, so that the clean-up waits until its node has let go of it."""
    watched: set[str] = set()
    while True:
        tasks = swarm.tasks(lab.engine, [service_id])
        if fresh := [task.id for task in tasks if task.id not in watched]:
            lab.session.journal.note(*(Watched(lab.index, "task", task_id) for task_id in fresh))
            watched.update(fresh)
        by_node = {task.node_id: task for task in tasks}
        done = all(node_id in by_node and by_node[node_id].ended for node_id in node_ids)
        if done or stop.is_set() or time.monotonic() > deadline:
            return by_node
        stop.wait(_PAUSE)


def _dump(lab: DockerLab, task: Task | None) -> Dump | str:
    if task is None:
        return "Swarm gave its node no task of the agent's job"
    if not task.ended:
        return f"the agent did not finish in time there, and {task.reason}"
    if task.status.state != "complete":
        hint = (
            " (load the manager's image on that node, or pass --pull)" if "image" in task.status.err else ""
        )
        return f"the agent could not run there, and {task.reason}{hint}"
    try:
        return Dump(task_output(lab.engine, task.id))
    except (EngineError, UnreadError) as error:
        return f"the agent's output could not be read: {error}"
