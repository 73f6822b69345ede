"""The one step from a container spec to a running container. `direct` and `envelope` both end here."""

from collections.abc import Sequence

from auditor.lab.errors import EngineError, NotFoundError, RefusedError
from auditor.lab.session import Lab
from auditor.model.record import Replica
from auditor.model.resources import Resources
from auditor.model.workload import Port
from auditor.runtimes.deployment import Slot
from auditor.runtimes.docker.stand_in import container_body


def launch(
    lab: Lab, slot: Slot, resources: Resources, ports: Sequence[Port], hops: dict[str, Resources]
) -> Replica:
    slot = slot._replace(resources=resources).within(lab.engine.host)
    body = container_body(lab.image_id, slot.resources, ports if slot.address else (), slot.address)
    try:
        created = lab.create_container(slot.replica.path, body)
    except NotFoundError:
        raise
    except RefusedError as error:
        # A fault of the engine's own says nothing about the declaration.
        state = "not-running" if error.http_status == 400 else "untried"
        return slot.filled(None, hops=hops, state=state, reason=str(error))
    warnings = tuple(created.warnings or ())
    try:
        lab.engine.start(created.id)
    except RefusedError as error:
        outcome = lab.engine.inspect(created.id).state
        if outcome.command_unrunnable:
            raise EngineError(
                f"The stand-in image cannot run `sleep` in `sh`. Name a busybox with --image: {error}"
            ) from error
        if not outcome.error and lab.engine.host.product == "docker":
            # Docker notes on the container whatever kept it from starting. This was something else.
            raise
        return slot.filled(
            created.id, hops=hops, state="not-running", reason=str(error), create_warnings=warnings
        )
    return slot.filled(created.id, hops=hops, state="running", create_warnings=warnings)
