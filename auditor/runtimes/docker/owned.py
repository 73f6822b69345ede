"""Observe a run's own containers, which may also be read from a container and put under load."""

from collections.abc import Sequence

from msgspec.structs import replace

from auditor.kernel import reader
from auditor.kernel.layout import UnreadError
from auditor.kernel.probes import probed
from auditor.lab.errors import EngineError
from auditor.lab.session import Lab
from auditor.model.record import Replica
from auditor.model.resources import Resources
from auditor.runtimes.docker.inspection import inspect_and_read, with_kernel, with_observation
from auditor.runtimes.docker.stand_in import container_body


def observe_owned(lab: Lab, replicas: Sequence[Replica], *, prove: bool) -> list[Replica]:
    observed = read_through_container(lab, inspect_and_read(lab.engine, replicas))
    return probed(lab, observed) if prove else observed


def read_through_container(lab: Lab, replicas: Sequence[Replica]) -> list[Replica]:
    """Read the cgroups that are still unread, whoever's containers they are, from one owned container."""
    if not any(replica.observation.kernel_unread for replica in replicas):
        return list(replicas)
    body = container_body(lab.image_id, Resources())
    body["HostConfig"]["Mounts"] = reader.mounts(lab.engine.host)
    try:
        container_id = lab.create_container("reader", body).id
        lab.engine.start(container_id)
        dump = reader.Dump(lab.engine.execute(container_id, reader.COMMAND).output)
    except (EngineError, UnreadError) as error:
        reason = f"reading it from a container failed: {error}"
        return [
            with_observation(replica, kernel_unread=reason) if replica.observation.kernel_unread else replica
            for replica in replicas
        ]
    return [with_dump(replica, dump) for replica in replicas]


def with_dump(replica: Replica, dump: reader.Dump) -> Replica:
    if not replica.observation.kernel_unread or replica.container_id is None:
        return replica
    return replace(replica, observation=with_kernel(replica.observation, replica.container_id, dump))
