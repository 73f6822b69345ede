"""Why a task has no container to read, and what to do."""

import re

from auditor.model.observation import Observation, State
from auditor.runtimes.docker.reasons import harmless
from auditor.runtimes.nomad.replies import Allocation, Event
from auditor.sources.nomad.job import Task

# Only what this matches is repeated, besides what is known of the engine's words.
_HARMLESS = re.compile(
    r'No argument or block type is named "\w{1,40}"'
    r"|pids_limit cannot be greater than nomad plugin config pids_limit: \d+"
    r"|Failed to pull"
)
_FAILURES = ("Driver Failure", "Failed Validation", "Setup Failure", "Failed Artifact Download", "Terminated")
# A part of the reason, and the cure.
_CURES = {
    "cfs quota": "Raise `resources.cpu`, or `config.cpu_cfs_period`, until the quota is 1 ms or more.",
    "Minimum memory limit": "Set `resources.memory_max`, or `config.memory_hard_limit`, to `memory` or more.",
    "pids_limit cannot": "Lower `config.pids_limit`, or raise `pids_limit` in the client's docker plugin.",
    "No argument": "Correct that key in the task's `config`.",
    "out of memory": "Raise `resources.memory`, or `memory_max` if it has one.",
}


def unseen(state: State, reason: str, advice: str) -> Observation:
    return Observation(declared=None, state=state, reason=reason, advice=advice, style="nomad")


def without_container(allocation: Allocation, task: Task, *, is_scanned: bool) -> Observation:
    """`is_scanned` says whether its node's engine was."""
    state, node = allocation.state_of(task.name), allocation.node_name
    failure = next((each for each in reversed(state.events or ()) if each.type in _FAILURES), None)
    why = _reason(failure) if failure else None
    cure = next((cure for part, cure in _CURES.items() if part in (why or "")), None)
    look = f"`nomad alloc status -namespace={allocation.namespace} {allocation.id[:8]}` says more."
    if allocation.has_failed or state.state == "dead":
        return unseen("not-running", why or "its allocation has failed", cure or look)
    if task.driver != "docker":
        reason = f"its driver is {task.driver}, and only the docker driver's limits can be read"
        return unseen("untried", reason, "Check it by other means, and leave it out with --exclude.")
    if state.state != "running":
        reason = f"it is restarting ({why})" if why else "it is still starting"
        return unseen("unsettled", reason, cure or f"Scan again when it is up. {look}")
    if is_scanned:
        reason = f"Nomad says that it runs on {node}, whose engine has no such container"
        return unseen("untried", reason, f"Scan again. {look}")
    advice = (
        "Name that engine too with --host, or scan there with --label com.hashicorp.nomad.node_name=NODE."
    )
    return unseen("untried", f"it runs on {node}, whose engine was not scanned", advice)


def _reason(event: Event) -> str:
    if event.is_oom_kill:
        return "it ran out of memory and was killed"
    if event.type == "Terminated":
        return f"it exited with status {event.exit_code}"
    known = _HARMLESS.search(event.display_message)
    said = known[0] if known else harmless(event.display_message, "nomad alloc status")
    return f"{event.type}: {said}" if said else event.type
