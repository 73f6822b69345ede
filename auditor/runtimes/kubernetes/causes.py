"""Why a limit changed between the file, the template, the pod and its status, and how to mend that."""

import json
import shlex
from collections.abc import Iterator
from itertools import pairwise
from typing import NamedTuple

from auditor.kubeapi.objects import Amounts
from auditor.model.instance import Instance
from auditor.model.observation import Cause
from auditor.model.resources import Resource, Resources
from auditor.model.workload import WHOLE_POD
from auditor.runtimes.kubernetes.families import Family, Hold, Member
from auditor.runtimes.kubernetes.replies import Pod
from auditor.units.kubernetes import NANO_PER_MILLI, Quantity

SIZED: tuple[Resource, ...] = ("cpu", "memory")
_REPLACE_PODS = ("Deployment", "ReplicaSet", "ReplicationController", "StatefulSet", "DaemonSet")
_HOLDS: dict[Hold, tuple[str, str]] = {
    "paused": ("its rollout is paused", "Resume the rollout."),
    "on-delete": ("its update strategy is OnDelete", "Delete the pod, and its controller makes a new one."),
    "partition": ("a partition holds its rollout back", "Lower `updateStrategy.rollingUpdate.partition`."),
    "failing": (
        "its rollout is stuck, since new pods do not run",
        "Fix what stops the new pods, or go back with `kubectl rollout undo`.",
    ),
    "stalled": (
        "its rollout is stuck, and has made no progress within its deadline",
        "Find why the new pods are not ready, or go back with `kubectl rollout undo`.",
    ),
}


class Lineage(NamedTuple):
    family: Family
    member: Member
    # Unset in a pod, whose reader has contexts of their own.
    context: str | None

    def kubectl(self, *arguments: str) -> str:
        context = [f"--context={self.context}"] if self.context else []
        return shlex.join(["kubectl", *context, f"--namespace={self.family.service.project}", *arguments])

    @property
    def renewal(self) -> str | None:
        """The command that has the pod made again, where something will make it."""
        if self.member.maker is None or self.family.kind not in _REPLACE_PODS:
            return None
        return self.kubectl("delete", f"pod/{self.member.pod.metadata.name}")


def causes_of(instance: Instance, lineage: Lineage) -> Iterator[Cause]:
    hops = instance.observation.hops
    if instance.declared is not None:
        hops = {"declared": instance.declared} | hops
    for (source, before), (hop, after) in pairwise(hops.items()):
        if before == after:
            continue
        changed = tuple(each for each in SIZED if before.amount(each) != after.amount(each))
        if source == "declared" and (cause := _misspelt(instance, hop, changed)):
            yield cause
        elif hop == "template":
            yield _not_applied(instance, lineage, before, changed)
        elif hop == "pod":
            yield from _in_pod(instance, lineage, source, before, changed)
        elif cause := _resize(lineage.member.pod, changed):
            yield cause


def _misspelt(instance: Instance, hop: str, changed: tuple[Resource, ...]) -> Cause | None:
    if not (key := instance.declaration and instance.declaration.container.misspelt):
        return None
    fix = "Correct that key and apply the file. A pod with no controller must be deleted first."
    return Cause(hop, f"its limits are under `{key}`, a key that Kubernetes drops", fix, changed)


def _not_applied(
    instance: Instance, lineage: Lineage, declared: Resources, changed: tuple[Resource, ...]
) -> Cause:
    kind = lineage.family.kind
    text = f"the file was never applied, or the {kind} has been edited since"
    fix = "Apply the file, or write the cluster's value in it."
    return Cause("template", text, fix, changed, _patch(instance, lineage, declared, changed))


def _patch(
    instance: Instance, lineage: Lineage, declared: Resources, changed: tuple[Resource, ...]
) -> str | None:
    """It sets these limits alone, where applying the file might change much else."""
    family = lineage.family
    assert family.controller is not None
    spec = family.controller.template
    # A Job's template cannot change, and a container's limit may be only a copy of its pod's.
    if (
        family.kind not in (*_REPLACE_PODS, "CronJob")
        or spec.resources.limits
        or instance.container == WHOLE_POD
    ):
        return None
    groups = (("containers", spec.containers), ("initContainers", spec.init_containers))
    group, container = next((key, c) for key, each in groups for c in each if c.name == instance.container)
    limits: Amounts = {
        "cpu": Quantity((declared.nano_cpus or 0) // NANO_PER_MILLI),
        "memory": Quantity((declared.memory_bytes or 0) * 1000, "binary"),
    }
    resources = {"limits": {name: str(limits[name]) if limits[name] else None for name in changed}}
    asked = container.resources.requests
    if too_high := [name for name in changed if limits[name] and asked.get(name, Quantity()) > limits[name]]:
        resources["requests"] = {name: str(limits[name]) for name in too_high}
    patch: object = {
        "spec": {"template": {"spec": {group: [{"name": container.name, "resources": resources}]}}}
    }
    if family.kind == "CronJob":
        patch = {"spec": {"jobTemplate": patch}}
    text = json.dumps(patch, separators=(",", ":"))
    return lineage.kubectl("patch", f"{family.kind.lower()}/{family.service.name}", f"--patch={text}")


def _in_pod(
    instance: Instance, lineage: Lineage, source: str, before: Resources, changed: tuple[Resource, ...]
) -> Iterator[Cause]:
    family, member = lineage.family, lineage.member
    meta = member.pod.metadata
    defaulted = tuple(
        each
        for each in changed
        if before.amount(each) is None and _is_defaulted(meta.annotations.limit_ranger, instance, each)
    )
    if defaulted:
        fix = "Declare a limit of its own, or remove the default from the LimitRange."
        yield Cause(
            "pod", f"a LimitRange of the namespace {meta.namespace} set it by default", fix, defaulted
        )
    if not (rest := tuple(each for each in changed if each not in defaulted)):
        return
    if not instance.outgoing and family.is_old(member) and family.hold:
        why, fix = _HOLDS[family.hold]
        commands = {
            "paused": lineage.kubectl("rollout", "resume", f"deployment/{family.service.name}"),
            "on-delete": lineage.renewal,
        }
        older = "ReplicaSet" if family.kind == "Deployment" else "template"
        yield Cause("pod", f"the pod is of an older {older}, and {why}", fix, rest, commands.get(family.hold))
        return
    # The generation rises with each change to a pod's spec.
    if meta.generation > 1 + len(member.pod.spec.ephemeral_containers) and not meta.deletion_timestamp:
        text = "the pod has been changed since it was created, as by a resize in place"
        fix = "Create the pod again, or declare the new size. A vertical autoscaler may resize it again."
        yield Cause("pod", text, fix, rest, lineage.renewal)
        return
    text = "an admission webhook or policy rewrote the pod as it was created"
    fix = (
        "Find it with `kubectl get mutatingwebhookconfigurations,mutatingadmissionpolicies`, exempt the"
        " workload, and create its pods again."
    )
    if source == "declared" or family.kind in ("ReplicaSet", "ReplicationController"):
        text = f"the pod was made from another version of the file, or {text}"
        fix = f"Create the pod again from the file. If it still differs, something rewrites it. {fix}"
    yield Cause("pod", text, fix, rest)


def _is_defaulted(note: str, instance: Instance, resource: Resource) -> bool:
    """The note reads `...set: cpu request for container a; cpu, memory limit for init container b`."""
    return any(
        resource in names and container.rpartition(" ")[2] == instance.container
        for names, _, container in (part.partition(" limit for ") for part in note.split("; "))
    )


def _resize(pod: Pod, changed: tuple[Resource, ...]) -> Cause | None:
    if pending := pod.status.condition("PodResizePending"):
        text = f"a resize is pending ({pending.reason}: {pending.message})"
        return Cause("status", text, "Make room on the node, or resize the pod back.", changed)
    if stuck := pod.status.condition("PodResizeInProgress"):
        text = f"a resize has not gone through ({stuck.message or 'no reason given'})"
        return Cause("status", text, "Resize the pod back, or create it again at the new size.", changed)
    return None
