"""Keep stand-ins from preempting any pod. Only a PriorityClass can: a pod may not ask for that by itself."""

from typing import NamedTuple

from msgspec import Struct

from auditor.lab.guard import GuardError
from auditor.runtimes.kubernetes.client import Client
from auditor.runtimes.kubernetes.errors import ForbiddenError, RefusedError
from auditor.runtimes.kubernetes.owner import PRIORITY_CLASSES, Stored, pods_in
from auditor.runtimes.kubernetes.stand_in import Object

# Under the cluster autoscaler's cut-off of -10, so that no node is bought for a stand-in.
_VALUE = -1000
# An administrator may make this one for those who have only a namespace.
_STANDING = "auditor-stand-in"
_REVIEWS = "/apis/authorization.k8s.io/v1/selfsubjectaccessreviews"

OWN_CLASS: Object = {"value": _VALUE, "preemptionPolicy": "Never"}


class _Class(Stored, rename="camel"):
    value: int = 0
    global_default: bool = False
    preemption_policy: str = ""


class _Verdict(Struct):
    allowed: bool = False


class _Review(Struct):
    status: _Verdict


class Priority(NamedTuple):
    # What a pod's spec needs.
    fields: Object
    # The run is to make a class of its own.
    own_class: bool = False


def in_class(name: str) -> Priority:
    """The server refuses such a pod if its class would preempt."""
    return Priority({"priorityClassName": name, "preemptionPolicy": "Never"})


def is_unknown_class(error: RefusedError) -> bool:
    return "no PriorityClass with name" in str(error)


def may(client: Client, verb: str, resource: str, **attributes: str) -> bool:
    """A review is answered, and never stored."""
    review = {"spec": {"resourceAttributes": {"verb": verb, "resource": resource, **attributes}}}
    return client.decode(client.send("POST", _REVIEWS, body=review), _Review).status.allowed


def choose(client: Client, namespace: str, sample: Object) -> Priority:
    """Makes nothing. `sample` is a stand-in's spec."""
    verbs = ("create", "list", "get", "delete")
    if all(may(client, verb, "priorityclasses", group="scheduling.k8s.io") for verb in verbs):
        return Priority({}, own_class=True)
    try:
        classes = [each for page in client.pages(PRIORITY_CLASSES, _Class) for each in page]
    except ForbiddenError:
        if _is_standing(client, namespace, sample):
            return in_class(_STANDING)
    else:
        for each in classes:
            if each.metadata.name == _STANDING and each.preemption_policy == "Never":
                return in_class(_STANDING)
        # A pod with no class has 0, and only a lower priority can be preempted.
        if all(each.value == 0 if each.global_default else each.value >= 0 for each in classes):
            return Priority({})
    raise GuardError(
        "A stand-in might preempt a pod here, and this login may not make the PriorityClass that prevents "
        "it. Ask an administrator to run this once: "
        f"kubectl create priorityclass {_STANDING} --value={_VALUE} --preemption-policy=Never"
    )


def _is_standing(client: Client, namespace: str, sample: Object) -> bool:
    pod = {"metadata": {"generateName": "auditor-"}, "spec": sample | in_class(_STANDING).fields}
    try:
        client.send("POST", pods_in(namespace), {"dryRun": "All"}, pod)
    except RefusedError as error:
        # Any other refusal is the workload's own, and shows again when it is deployed.
        return not is_unknown_class(error)
    return True
