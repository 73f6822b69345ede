"""Turn a family's pods into instances, with their hops up to the kernel."""

from collections.abc import Iterator, Mapping
from datetime import timedelta
from functools import lru_cache
from typing import NamedTuple

from msgspec.structs import replace

from auditor.kubeapi.objects import Amounts, PodSpec
from auditor.kubeapi.pod_resources import booked, memory_bytes, nano_cpus
from auditor.model.instance import CgroupRef, CountScope, Instance
from auditor.model.observation import Observation, State
from auditor.model.placement import Placement
from auditor.model.resources import CORE_RESOURCES, Limits, Requests, Resource, Resources
from auditor.model.workload import WHOLE_POD
from auditor.runtimes.kubernetes.families import Family, Member
from auditor.runtimes.kubernetes.listing import CONTROLLERS
from auditor.runtimes.kubernetes.lives import kills_of
from auditor.runtimes.kubernetes.replies import ContainerStatus, Controller, Pod, Spec
from auditor.runtimes.kubernetes.states import PATIENCE, Standing, is_over, standings_in, steps_in, why_failed

_STATES: dict[str, State] = {"running": "running", "passing": "unsettled", "failed": "not-running"}
_ADVICE = {
    "passing": "Scan again in a moment.",
    "failed": "`kubectl describe pod` has its events. Remove that cause, or change what the pod asks for.",
}
# How long a controller may take to make its pods.
_TIME_TO_CREATE = timedelta(seconds=20)
# The API server's own refusals. A webhook's may quote anything in the pod.
_OWN_WORDS = ("exceeded quota", "failed quota", "maximum ", "minimum ", "[maximum ", "[minimum ")

# A large cluster has few distinct values.
_resources = lru_cache(maxsize=4096)(Resources)


class Site(NamedTuple):
    """A cluster's place among a runtime's hosts."""

    first: int
    by_node: Mapping[str, int]


def limits_of(own: Amounts, pod_level: Amounts) -> Resources:
    """The kubelet copies the pod's limits to a container that has none."""
    if pod_level:
        own = pod_level | {name: amount for name, amount in own.items() if amount}
    return _resources(nano_cpus(own), memory_bytes(own))


def limits_by_container(spec: Spec | PodSpec) -> dict[str, Resources]:
    whole = spec.resources.limits
    ephemeral = spec.ephemeral_containers if isinstance(spec, Spec) else ()
    containers = (*spec.containers, *spec.init_containers, *ephemeral)
    limits = {each.name: limits_of(each.resources.limits, whole) for each in containers}
    return limits | {WHOLE_POD: limits_of(whole, {})}


def instances_of(family: Family, site: Site) -> Iterator[tuple[Instance, Member | None]]:
    """Each container that runs or should, with its pod if it has one."""
    current = limits_by_container(family.controller.template) if family.controller else None
    is_changing = False
    for member in family.members:
        pod, maker = member
        # A controller replaces a failed pod, and one that ran and failed by itself is a finished job.
        if is_over(pod) and (pod.metadata.owner or not pod.status.reason):
            continue
        template, outgoing = current, pod.metadata.deletion_timestamp is not None
        if family.is_old(member) and (outgoing or family.hold is None):
            outgoing = True
            template = (
                limits_by_container(maker.template) if maker and maker is not family.controller else None
            )
        for instance in _of_pod(family, member, site, template, outgoing=outgoing):
            is_changing |= instance.passing
            yield instance, member
        is_changing |= outgoing
    if current is not None and family.wanted > len(family.live):
        yield from ((each, None) for each in _absent(family, site, current, is_changing=is_changing))


def killed_in(family: Family, site: Site) -> Iterator[tuple[Instance, Member]]:
    """The containers that an OOM kill ended, in pods that are over, such as a Job's."""
    for member in family.members:
        if is_over(member.pod):
            killed = {each.name for each in member.pod.status.of_all if any(kills_of(each))}
            ended = _of_pod(family, member, site, None, outgoing=False) if killed else ()
            yield from ((each, member) for each in ended if each.container in killed)


def _of_pod(
    family: Family, member: Member, site: Site, template: Mapping[str, Resources] | None, *, outgoing: bool
) -> Iterator[Instance]:
    pod, meta, spec = member.pod, member.pod.metadata, member.pod.spec
    in_pod = limits_by_container(spec)
    rows: list[tuple[str, ContainerStatus | None, Standing, Amounts, Requests]] = []
    for container, status, standing in standings_in(pod, family.now):
        if standing.kind != "done":
            asked = container.resources.requests
            requests = Requests(nano_cpus(asked), memory_bytes(asked))
            rows.append((container.name, status, standing, container.resources.limits, requests))
    if not rows:
        return
    if template and family.controller and not outgoing:
        lacking = Standing("failed", "its template has it, and its pod does not")
        rows += [
            (name, None, lacking, {}, Requests())
            for name in _lasting(family.controller.template)
            if name not in in_pod
        ]
    if spec.resources.limits or (template and template[WHOLE_POD] != in_pod[WHOLE_POD]):
        standing = next((row[2] for row in rows if row[2].kind == "running"), rows[0][2])
        rows.insert(0, (WHOLE_POD, None, standing, spec.resources.limits, Requests()))
    if spec.init_containers or spec.overhead or spec.resources.requests:
        rows[0] = (*rows[0][:4], _unshared(spec, [row[4] for row in rows[1:]]))
    steps = steps_in(spec)
    # The lists are not taken at one instant, so a new pod's maker may be in none.
    is_early = (
        member.maker is None
        and meta.owner is not None
        and meta.owner.kind in CONTROLLERS
        and meta.creation_timestamp >= family.now.replace(microsecond=0)
    )
    for name, status, standing, written, requests in rows:
        if is_early:
            standing = Standing("passing", "it is still starting")
        hops = {"template": template[name]} if template and name in template else {}
        hops["pod"] = in_pod.get(name, Resources())
        if status and status.resources and standing.kind == "running":
            hops["status"] = limits_of(status.resources.limits, spec.resources.limits)
        container_id = (status and status.bare_id) or None
        overhead = spec.overhead if name == WHOLE_POD else None
        yield Instance(
            workload=family.workload,
            placement=Placement(
                strategy="observed",
                node=spec.node_name or None,
                reason=None if spec.node_name else standing.reason,
            ),
            observation=Observation(
                declared=None,
                style="kubernetes",
                hops=hops,
                state=_STATES[standing.kind],
                reason=standing.reason,
                advice=_ADVICE.get(standing.kind),
                overhead=Limits(nano_cpus(overhead), memory_bytes(overhead)) if overhead else None,
                zeroed=tuple(each for each in CORE_RESOURCES if each in written and not written[each]),
                is_whole_pod=name == WHOLE_POD,
                pooled=() if name == WHOLE_POD else _pooled(spec),
            ),
            engine=site.by_node.get(spec.node_name, site.first),
            id=container_id,
            name=f"{meta.namespace}/{meta.name}/{name}",
            cgroup=CgroupRef(container_id) if container_id else None,
            labels=meta.labels,
            service=family.service,
            namespace=meta.namespace,
            pod=meta.name,
            container=name,
            created=int(meta.creation_timestamp.timestamp()),
            outgoing=outgoing,
            passing=standing.kind == "passing",
            injected="template" not in hops,
            meant_to_run=standing.kind == "failed" or not (family.kind == "CronJob" or name in steps),
            scope=CountScope("cluster", site.first, meta.namespace),
            requests=requests,
        )


def _lasting(spec: Spec) -> list[str]:
    return [each.name for each in PodSpec(spec.containers, spec.init_containers).lasting_containers]


def _pooled(spec: Spec) -> tuple[Resource, ...]:
    limits = spec.resources.limits
    return tuple(each for each in CORE_RESOURCES if limits.get(each)) if limits else ()


def _unshared(spec: Spec, others: list[Requests]) -> Requests:
    """What is booked for a pod beyond its other containers, so that its rows add up to the booking."""
    total = booked(PodSpec(spec.containers, spec.init_containers, spec.resources, spec.overhead))
    return Requests(
        max((total.nano_cpus or 0) - sum(each.nano_cpus or 0 for each in others), 0) or None,
        max((total.memory_bytes or 0) - sum(each.memory_bytes or 0 for each in others), 0) or None,
    )


def _absent(
    family: Family, site: Site, template: Mapping[str, Resources], *, is_changing: bool
) -> Iterator[Instance]:
    """One for each container of each pod that its controller wants and lacks."""
    assert family.controller is not None
    kind, namespace, name = family.service
    refusal, passing = family.refusal, False
    advice = f"`kubectl describe {kind.lower()} {name} --namespace {namespace}` has its events."
    if refusal is not None:
        words = refusal.partition("is forbidden: ")[2]
        reason = f"its pod was refused: {words}" if words.startswith(_OWN_WORDS) else "its pod was refused"
        if words.startswith(_OWN_WORDS[:2]):
            advice = "Raise the ResourceQuota, or change the workload to fit it: `auditor quota` says how."
    elif failed := next((pod for pod, _ in family.members if pod.status.reason and is_over(pod)), None):
        reason = why_failed(failed)
    else:
        made_by: list[Pod | Controller] = [family.controller, *family.children, *family.live]
        made = (each.metadata.creation_timestamp for each in made_by)
        # A StatefulSet makes each pod once the one before is ready.
        patience = PATIENCE if any(pod.status.condition("Ready", "False") for pod in family.live) else None
        passing = is_changing or family.is_news or family.now - max(made) < (patience or _TIME_TO_CREATE)
        reason = f"its {kind} has {len(family.live):,} of the {family.wanted:,} pods that it wants"
    spec = family.controller.template
    for container in _lasting(spec) + [WHOLE_POD] * bool(spec.resources.limits):
        absent = Instance(
            workload=family.workload,
            placement=Placement(strategy="observed", node=None, reason=reason),
            observation=Observation(
                declared=None,
                style="kubernetes",
                hops={"template": template[container]},
                state="not-running",
                reason=reason,
                advice=advice,
                is_whole_pod=container == WHOLE_POD,
                pooled=() if container == WHOLE_POD else _pooled(spec),
            ),
            engine=site.first,
            labels=family.controller.spec.template.metadata.labels,
            service=family.service,
            namespace=namespace,
            container=container,
            created=int(family.now.timestamp()) + 1,
            meant_to_run=True,
            scope=CountScope("cluster", site.first, namespace),
        )
        if passing:
            absent = replace(absent.seen(state="unsettled"), passing=True)
        yield from [absent] * (family.wanted - len(family.live))
