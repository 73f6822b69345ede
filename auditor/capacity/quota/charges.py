"""What one object counts for, under each key that a quota can have."""

from datetime import datetime
from functools import cache

from msgspec import Struct

from auditor.kubeapi.kinds import Service, is_stored
from auditor.kubeapi.objects import NO_POD_LEVEL, SIDES, Amounts, Claim, Object, Pod, PodSpec
from auditor.kubeapi.pod_resources import effective, is_extended, is_hugepages
from auditor.kubeapi.validation import CONTAINER_RESOURCES
from auditor.units.kubernetes import Quantity

ONE = Quantity(1000)
DEVICE_CLAIMS = "resourceclaims.resource.k8s.io"
STORAGE_CLASS = ".storageclass.storage.k8s.io/"

# The kinds whose count also has a key without `count/`.
_OLDER_COUNTS = (
    "configmaps",
    "persistentvolumeclaims",
    "replicationcontrollers",
    "resourcequotas",
    "secrets",
    "services",
)


class Charge(Struct, frozen=True, gc=False):
    # As in `deployments.apps`.
    resource: str
    name: str
    amounts: Amounts
    # A server has counted it, so it is part of a quota's `status.used`.
    stored: bool = False
    # The scopes that it is in, each with the class that it names, if any.
    scopes: tuple[tuple[str, str], ...] = ()
    spec: PodSpec | None = None


@cache
def resource_of(kind: str, group: str) -> str:
    """The plural is guessed as kubectl guesses it, since only a server knows a custom kind's."""
    singular = kind.lower()
    if singular == "endpoints":
        plural = singular
    elif singular.endswith("y") and singular[-2:-1] not in "aeiou":
        plural = f"{singular[:-1]}ies"
    else:
        plural = f"{singular}es" if singular.endswith(("s", "x", "ch", "sh")) else f"{singular}s"
    return f"{plural}.{group}" if group else plural


def resource_metered_by(key: str) -> str | None:
    """None for a key that a quota may have and that meters nothing, such as `limits.example.com/gpu`."""
    if key.startswith("count/"):
        return key.removeprefix("count/")
    if key == "requests.storage" or STORAGE_CLASS in key:
        return "persistentvolumeclaims"
    if ".deviceclass.resource.k8s.io/" in key:
        return DEVICE_CLAIMS
    if key in (*_OLDER_COUNTS, "services.nodeports", "services.loadbalancers"):
        return key.partition(".")[0]
    side = "limits" if key.startswith("limits.") else "requests"
    return "pods" if key == "pods" or key in _keys(side, key.removeprefix(f"{side}.")) else None


def count_charge(resource: str, name: str, *, stored: bool = False) -> Charge:
    amounts = {f"count/{resource}": ONE} | ({resource: ONE} if resource in _OLDER_COUNTS else {})
    return Charge(resource, name, amounts, stored)


def charge_of(item: Object, now: datetime) -> Charge:
    """A pod or a claim must have its defaults."""
    if isinstance(item, Pod):
        amounts = {"count/pods": ONE} if _is_over(item, now) else _pod_amounts(item)
        return Charge("pods", item.name, amounts, is_stored(item), _pod_scopes(item), item.spec)
    count = count_charge(resource_of(item.kind, item.group), item.name, stored=is_stored(item))
    if isinstance(item, Claim):
        attributes = item.spec.volume_attributes_class_name
        scopes = (("VolumeAttributesClass", attributes),) if attributes else ()
        return Charge(count.resource, item.name, count.amounts | _claim_amounts(item), count.stored, scopes)
    if isinstance(item, Service):
        return Charge(count.resource, item.name, count.amounts | _service_amounts(item), count.stored)
    return count


def _is_over(pod: Pod, now: datetime) -> bool:
    """A pod that is stuck past its grace period no longer counts, so that a lost node blocks nothing."""
    deleted, grace = pod.metadata.deletion_timestamp, pod.metadata.deletion_grace_period_seconds
    return pod.finished or (
        deleted is not None and grace is not None and (now - deleted).total_seconds() > grace
    )


@cache
def _keys(side: str, resource: str) -> tuple[str, ...]:
    if side == "limits":
        return (f"limits.{resource}",) if resource in CONTAINER_RESOURCES else ()
    if resource in CONTAINER_RESOURCES or is_hugepages(resource):
        return resource, f"requests.{resource}"
    return (f"requests.{resource}",) if is_extended(resource) else ()


def _pod_amounts(pod: Pod) -> Amounts:
    amounts = {"count/pods": ONE, "pods": ONE}
    for side in SIDES:
        for resource, amount in effective(pod.spec, side, pod.status).items():
            for key in _keys(side, resource):
                amounts[key] = amount
    return amounts


def _pod_scopes(pod: Pod) -> tuple[tuple[str, str], ...]:
    spec = pod.spec
    scopes = [
        ("NotTerminating" if spec.active_deadline_seconds is None else "Terminating", ""),
        ("BestEffort" if _is_best_effort(pod) else "NotBestEffort", ""),
    ]
    if spec.priority_class_name:
        scopes.append(("PriorityClass", spec.priority_class_name))
    for affinity in (spec.affinity.pod_affinity, spec.affinity.pod_anti_affinity):
        if (affinity.required or affinity.preferred) and any(
            term.namespaces or term.namespace_selector is not None for term in affinity.terms
        ):
            scopes.append(("CrossNamespacePodAffinity", ""))
    return tuple(scopes)


def _is_best_effort(pod: Pod) -> bool:
    if pod.status.qos_class:
        return pod.status.qos_class == "BestEffort"
    spec = pod.spec
    # Even an empty pod-level `resources` hides the containers' own from the server.
    pod_level = spec.resources is not NO_POD_LEVEL
    for resources in [spec.resources] if pod_level else [each.resources for each in spec.all_containers]:
        for amounts in (resources.requests, resources.limits):
            if amounts.get("cpu") or amounts.get("memory"):
                return False
    return True


def _claim_amounts(claim: Claim) -> Amounts:
    requested = claim.spec.resources.requests.get("storage", Quantity())
    size = max(requested, claim.status.allocated_resources.get("storage", requested))
    # A claim counts in whole bytes.
    size += Quantity(size.units * 1000 - size.milli)
    amounts = {"requests.storage": size}
    if name := claim.spec.storage_class_name:
        amounts[f"{name}{STORAGE_CLASS}requests.storage"] = size
        amounts[f"{name}{STORAGE_CLASS}persistentvolumeclaims"] = ONE
    return amounts


def _service_amounts(service: Service) -> Amounts:
    spec = service.spec
    if spec.type == "NodePort":
        return {"services.nodeports": ONE * len(spec.ports)}
    if spec.type == "LoadBalancer":
        node_ports = sum(
            bool(spec.allocate_load_balancer_node_ports or port.node_port) for port in spec.ports
        )
        return {"services.loadbalancers": ONE, "services.nodeports": ONE * node_ports}
    return {}
