"""The one step from a container spec to a running container. `direct` and `envelope` both end here."""

from collections.abc import Sequence

from auditor.lab.errors import EngineError, NotFoundError, RefusedError
from auditor.model.instance import Instance
from auditor.model.resources import Resources
from auditor.model.workload import Port
from auditor.runtimes.deployment import PlannedContainer
from auditor.runtimes.docker.lab import DockerLab
from auditor.runtimes.docker.stand_in import container_body


def launch(
    lab: DockerLab,
    one: PlannedContainer,
    resources: Resources,
    ports: Sequence[Port],
    hops: dict[str, Resources],
) -> Instance:
    one = one._replace(resources=resources).within(lab.engine.host)
    body = container_body(lab.image_id, one.resources, ports if one.address else (), one.address)
    try:
        created = lab.create_container(one.instance.path, body)
    except NotFoundError:
        raise
    except RefusedError as error:
        # A fault of the engine's own says nothing about the declaration.
        state = "not-running" if error.http_status == 400 else "untried"
        return one.made(None, hops=hops, state=state, reason=str(error))
    return started(lab, one, created.id, hops).seen(create_warnings=tuple(created.warnings or ()))


def started(lab: DockerLab, one: PlannedContainer, container_id: str, hops: dict[str, Resources]) -> Instance:
    reason = refusal_to_start(lab, container_id)
    return one.made(
        container_id, hops=hops, state="running" if reason is None else "not-running", reason=reason
    )


def refusal_to_start(lab: DockerLab, container_id: str) -> str | None:
    try:
        lab.engine.start(container_id)
    except RefusedError as error:
        outcome = lab.engine.inspect(container_id).state
        if outcome.command_unrunnable:
            raise EngineError(
                f"The stand-in image cannot run `sleep` in `sh`. Name a busybox with --image: {error}"
            ) from error
        if not outcome.error and lab.engine.host.product == "docker":
            # Docker notes on the container whatever kept it from starting. This was something else.
            raise
        return str(error)
    return None
