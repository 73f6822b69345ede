"""What `run` and `scan` share once they have instances: inspect, read the kernel, and build each replica."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

from msgspec.structs import replace

from auditor.jobs.recording import Recording
from auditor.judge.findings import findings_of
from auditor.judge.suggestions import with_suggestions
from auditor.judge.verdicts import checks_of
from auditor.model.host import Host
from auditor.model.instance import Instance
from auditor.model.record import Replica
from auditor.model.workload import Origin
from auditor.runtimes.interface import Runtime

if TYPE_CHECKING:
    from auditor.lab.session import Session


def look(runtime: Runtime, instances: Sequence[Instance]) -> list[Instance]:
    return runtime.read_kernels(runtime.inspect(instances))


def look_closer(runtime: Runtime, instances: list[Instance], session: "Session | None") -> list[Instance]:
    if session is None or not any(
        each.observation.kernel_unread or each.observation.unverifiable for each in instances
    ):
        return instances
    return runtime.read_with_agent(instances, session)


def conclude(
    recording: Recording, runtime: Runtime, instances: Sequence[Instance], ended: Sequence[Instance] = ()
) -> None:
    hosts, config = tuple(runtime.hosts), recording.record.config
    replicas, stopped = (
        [replica_of(each, hosts[each.engine], config, apart=runtime.books_apart(each)) for each in some]
        for some in (instances, ended)
    )
    recording.update(
        engines=hosts, image=runtime.image, replicas=with_suggestions(replicas, stopped), ended=tuple(stopped)
    )
    recording.update(findings=(*findings_of(recording.record), *recording.record.findings, *runtime.findings))


def replica_of(instance: Instance, host: Host, config: str | None = None, *, apart: bool = False) -> Replica:
    """`apart` is for a container that has a booking of its own."""
    workload, container = instance.declaration or (None, None)
    style = instance.observation.style or (container and container.style) or None
    observation = replace(instance.observation, declared=instance.declared, style=style)
    origin, origins = workload.origin if workload else None, dict(container.origins) if container else {}
    if config and (wanted := instance.wanted):
        origin = origin or Origin(config, wanted.line)
        origins = {resource: Origin(config, line) for resource, line in wanted.lines.items()} | origins
    return Replica(
        workload=instance.workload,
        full_name=instance.full_name,
        container=container.name if container else instance.container,
        path=instance.path,
        replica=instance.number or 1,
        dialect=workload.dialect if workload else None,
        origin=origin,
        origins=origins,
        requests=workload.requests if workload and not apart else instance.requests,
        placement=instance.placement,
        engine=instance.engine,
        container_id=instance.id,
        container_name=instance.name,
        namespace=instance.namespace,
        pod=instance.pod,
        host_config=instance.host_config,
        checks=instance.checks or checks_of(observation, host),
        observation=observation,
    )
