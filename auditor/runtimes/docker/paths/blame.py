"""A stand-in that does not run is a finding only where the workload's own settings stopped it."""

from collections.abc import Callable, Sequence
from functools import cache

from msgspec.structs import replace

from auditor.lab.errors import EngineError
from auditor.lab.session import Lab
from auditor.model.record import Replica
from auditor.model.resources import Resources
from auditor.runtimes.docker.stand_in import container_body

# The engine's zero time.
_NEVER = "0001-"


def excused(lab: Lab, replicas: Sequence[Replica]) -> list[Replica]:
    """The same replicas, with `untried` for `not-running` where the cause was ours or the engine's."""
    can_start = cache(lambda: _starts_without_settings(lab))
    return [
        replace(replica, observation=replace(replica.observation, state="untried", reason=excuse))
        if (excuse := _excuse(lab, replica, can_start))
        else replica
        for replica in replicas
    ]


def _excuse(lab: Lab, replica: Replica, can_start: Callable[[], bool]) -> str | None:
    observation = replica.observation
    if observation.state != "not-running" or replica.container_id is None:
        return None
    try:
        state = lab.engine.inspect(replica.container_id).state
    except EngineError as error:
        return f"its stand-in is not running, and the engine cannot say why: {error}"
    if state.oom_killed and observation.declared and observation.declared.memory_bytes:
        return None
    if state.command_unrunnable:
        return f"the stand-in's command cannot run: {state.error}"
    if not state.error and not state.started_at.startswith(_NEVER):
        return (
            f"its stand-in started, and then ended with status {state.exit_code}: "
            "the engine restarted, something stopped it, or its command does not stay up"
        )
    return None if can_start() else f"not even a stand-in without limits starts here: {observation.reason}"


def _starts_without_settings(lab: Lab) -> bool:
    try:
        lab.engine.start(lab.create_container("control", container_body(lab.image_id, Resources())).id)
    except EngineError:
        return False
    return True
