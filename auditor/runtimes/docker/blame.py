"""A stand-in that does not run is a finding only where the workload's own settings stopped it."""

from collections.abc import Callable

from auditor.lab.errors import EngineError
from auditor.model.instance import Instance
from auditor.model.resources import Resources
from auditor.runtimes.docker.lab import DockerLab
from auditor.runtimes.docker.stand_in import container_body

# The engine's zero time.
_NEVER = "0001-"


def excuse(lab: DockerLab, instance: Instance, can_start: Callable[[], bool]) -> str | None:
    observation = instance.observation
    if observation.state != "not-running" or instance.id is None:
        return None
    try:
        state = lab.engine.inspect(instance.id).state
    except EngineError as error:
        return f"its stand-in is not running, and the engine cannot say why: {error}"
    if state.oom_killed and instance.declared and instance.declared.memory_bytes:
        return None
    if state.command_unrunnable:
        return f"the stand-in's command cannot run: {state.error}"
    if not state.error and not state.started_at.startswith(_NEVER):
        return (
            f"its stand-in started, and then ended with status {state.exit_code}: "
            "the engine restarted, something stopped it, or its command does not stay up"
        )
    return None if can_start() else f"not even a stand-in without limits starts here: {observation.reason}"


def starts_without_settings(lab: DockerLab) -> bool:
    try:
        lab.engine.start(lab.create_container("control", container_body(lab.image_id, Resources())).id)
    except EngineError:
        return False
    return True
