"""Tie each pod to its owners, and tell a rollout that is under way from one that is stuck."""

from collections import Counter
from collections.abc import Collection
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from functools import cached_property
from typing import Literal, NamedTuple

from auditor.kubeapi.objects import Amounts
from auditor.model.instance import ServiceName
from auditor.runtimes.kubernetes.listing import CONTROLLERS, Listing
from auditor.runtimes.kubernetes.replies import Controller, Pod, Spec
from auditor.runtimes.kubernetes.states import is_over, standings_in

# Why old pods stay.
Hold = Literal["paused", "on-delete", "partition", "failing", "stalled"]


class Member(NamedTuple):
    pod: Pod
    # The controller that made it.
    maker: Controller | None


@dataclass(eq=False)
class Family:
    """The highest owner whose template can be read, and its pods. A pod with none is a family of its own."""

    service: ServiceName
    # Its top owner, which may be a custom resource.
    top: ServiceName
    controller: Controller | None
    now: datetime
    members: list[Member] = field(default_factory=list)
    # Its ReplicaSets or Jobs.
    children: list[Controller] = field(default_factory=list)
    workload: str = ""
    # From an event, for a controller that has no condition to say so.
    last_refusal: str | None = None

    @property
    def kind(self) -> str:
        return self.service.deployer

    @cached_property
    def live(self) -> list[Pod]:
        return [pod for pod, _ in self.members if not (is_over(pod) or pod.metadata.deletion_timestamp)]

    @property
    def wanted(self) -> int:
        """How many pods its controller keeps running. A Job must have begun, or be suspended."""
        if self.controller is None or self.controller.metadata.deletion_timestamp:
            return 0
        if self.kind == "DaemonSet":
            return self.controller.status.desired_number_scheduled
        if self.kind == "Job":
            return int(
                not (self.members or self.controller.spec.suspend or self.controller.status.conditions)
            )
        return self.controller.spec.replicas

    @property
    def is_news(self) -> bool:
        """Whether its controller has yet to see its latest spec."""
        own = self.controller
        return own is not None and own.status.observed_generation < own.metadata.generation

    def is_old(self, member: Member) -> bool:
        """Whether it was made from an earlier template."""
        own, (pod, maker) = self.controller, member
        if own is None or maker is None:
            return False
        labels, notes = pod.metadata.labels, own.metadata.annotations
        if maker is not own:
            revised = maker.metadata.annotations.revision != notes.revision
            return revised or limits_in(maker.template) != limits_in(own.template)
        if self.kind == "StatefulSet":
            return self.is_news or labels.get("controller-revision-hash") != own.status.update_revision
        if self.kind == "DaemonSet":
            return labels.get("pod-template-generation") != notes.template_generation
        return False

    @cached_property
    def hold(self) -> Hold | None:
        """Unset where its old pods are on their way out. A CronJob's end by themselves."""
        own = self.controller
        if own is None or self.kind == "CronJob":
            return None
        if own.spec.paused:
            return "paused"
        if own.spec.update_strategy.type == "OnDelete":
            return "on-delete"
        if own.spec.update_strategy.rolling_update.partition:
            return "partition"
        if self.is_news:
            return None
        new = (each.pod for each in self.members if not self.is_old(each) and not is_over(each.pod))
        failed = (standing.kind == "failed" for pod in new for *_, standing in standings_in(pod, self.now))
        if self.refusal is not None or any(failed):
            return "failing"
        if own.status.condition("Progressing", "False"):
            return "stalled"
        steps = [each.last_update_time for each in own.status.conditions if each.type == "Progressing"]
        for pod, _ in self.members:
            steps += [pod.metadata.creation_timestamp, pod.metadata.deletion_timestamp]
        since = self.now - timedelta(seconds=own.spec.progress_deadline_seconds)
        return None if any(step and step > since for step in steps) else "stalled"

    @property
    def refusal(self) -> str | None:
        """Why the API server turns its new pods away."""
        for each in filter(None, (self.controller, *self.children)):
            if each.spec.replicas and (failure := each.status.condition("ReplicaFailure")):
                return failure.message
        return self.last_refusal


def limits_in(spec: Spec) -> dict[str, Amounts]:
    named = {each.name: each.resources.limits for each in spec.containers + spec.init_containers}
    return named | {"": spec.resources.limits}


def _by_name_alone(pod: Pod, top: ServiceName) -> ServiceName:
    """For a pod whose owner was not listed. A static pod's name is that in its file, and its node's."""
    suffix = f"-{pod.metadata.labels.get('pod-template-hash')}"
    if top.deployer == "ReplicaSet" and top.name.endswith(suffix):
        return ServiceName("Deployment", top.project, top.name.removesuffix(suffix))
    if any(each.kind == "Node" for each in pod.metadata.owner_references):
        return top._replace(name=top.name.removesuffix(f"-{pod.spec.node_name}"))
    return top


def families_in(listing: Listing, declared: Collection[ServiceName] = ()) -> list[Family]:
    """What is `declared` heads a family, even where it has an owner."""
    by_uid = {each.metadata.uid: each for each in listing.controllers}
    families: dict[ServiceName, Family] = {}

    def family_of(kind: str, item: Pod | Controller) -> Family:
        namespace, owner = item.metadata.namespace, item.metadata.owner
        own = ServiceName(kind, namespace, item.metadata.name)
        # Two steps reach from a pod to its Deployment or CronJob, and a ring of owners cannot trap them.
        for _ in range(2):
            if own in declared or owner is None or (above := by_uid.get(owner.uid)) is None:
                break
            item, owner = above, above.metadata.owner
            own = ServiceName(above.kind, namespace, above.metadata.name)
        top = ServiceName(owner.kind, namespace, owner.name) if owner else own
        if isinstance(item, Pod) and own not in declared:
            top = _by_name_alone(item, top)
            own = top if top.deployer in (*CONTROLLERS, "Pod") else own
        if own not in families:
            families[own] = Family(own, top, item if isinstance(item, Controller) else None, listing.taken_at)
            families[own].last_refusal = listing.refusals.get(item.metadata.uid)
        return families[own]

    for each in listing.controllers:
        if (family := family_of(each.kind, each)).controller is not each:
            family.children.append(each)
    by_maker: dict[tuple[str, str], Family] = {}
    for pod in listing.pods:
        meta, owner = pod.metadata, pod.metadata.owner
        maker = by_uid.get(owner.uid) if owner else None
        if maker is None or (declared and ("Pod", meta.namespace, meta.name) in declared):
            family = family_of("Pod", pod)
        elif (key := (meta.namespace, maker.metadata.uid)) in by_maker:
            family = by_maker[key]
        else:
            family = by_maker[key] = family_of("Pod", pod)
        family.members.append(Member(pod, maker))
    kinds = Counter((top.project, top.name) for top in {family.top for family in families.values()})
    for family in families.values():
        kind, namespace, name = family.top
        family.workload = "/".join((namespace, *[kind.lower()] * (kinds[namespace, name] > 1), name))
    return list(families.values())
