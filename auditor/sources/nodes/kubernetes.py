"""Kubernetes nodes and pods, as `kubectl get -o json` or `-o yaml` prints them."""

from typing import Literal

from msgspec import Struct

from auditor.kubeapi import pod_resources as pods
from auditor.kubeapi.kinds import owners_of
from auditor.kubeapi.objects import Pod
from auditor.model.placement import Node, Occupant, Taint
from auditor.model.resources import Limits
from auditor.model.result import InputError
from auditor.sources.documents import Document, Item
from auditor.sources.kubernetes.objects import Located, Manifests
from auditor.sources.nodes.inventory import Inventory, Task
from auditor.units.errors import QuantityRangeError
from auditor.units.kubernetes import Quantity

_CORDON = Taint("node.kubernetes.io/unschedulable")


class _Taint(Struct, frozen=True):
    key: str
    effect: Literal["NoSchedule", "PreferNoSchedule", "NoExecute"]
    value: str = ""


class _Metadata(Struct, frozen=True):
    name: str
    labels: dict[str, str] | None = None


class _Spec(Struct, frozen=True):
    unschedulable: bool = False
    taints: list[_Taint] | None = None


class _Condition(Struct, frozen=True):
    type: str
    status: str | bool


class _Status(Struct, frozen=True):
    capacity: dict[str, str | int | float] = {}
    allocatable: dict[str, str | int | float] | None = None
    conditions: list[_Condition] | None = None


class _Node(Struct, frozen=True):
    metadata: _Metadata
    spec: _Spec = _Spec()
    status: _Status = _Status()


def read(document: Document, inventory: Inventory) -> None:
    """Other kinds take no room on a node, so the output of `kubectl get all` will do."""
    manifests = Manifests([document])
    if manifests.problems:
        raise InputError(*manifests.problems)
    for located in manifests.objects:
        found = located.item
        if isinstance(found, Pod):
            if found.spec.node_name and not found.finished:
                task = Task(document.file, found.spec.node_name, None, _occupant(found, located))
                inventory.tasks[found.metadata.namespace, found.name] = task
        elif found.kind == "Node" and not found.group:
            item = Item(located.document, located.path, located.data)
            inventory.add_node(_node(item), item)


def _node(item: Item) -> Node:
    node = item.decode(_Node)
    field = "allocatable" if node.status.allocatable else "capacity"
    written = node.status.allocatable or node.status.capacity
    amounts = {
        resource: item.parse(Quantity.parse, str(text), "status", field, resource)
        for resource, text in written.items()
    }
    ready = next((str(each.status) for each in node.status.conditions or () if each.type == "Ready"), None)
    taints = [Taint(taint.key, taint.value, taint.effect) for taint in node.spec.taints or ()]
    if node.spec.unschedulable:
        taints.append(_CORDON)
    return Node(
        name=node.metadata.name,
        id=node.metadata.name,
        nano_cpus=pods.nano_cpus(amounts) or 0,
        memory_bytes=pods.memory_bytes(amounts) or 0,
        other_resources={resource: amount.units for resource, amount in amounts.items()},
        max_replicas=amounts["pods"].units if "pods" in amounts else None,
        status="ready" if ready == "True" else "NotReady" if ready == "False" else "Unknown",
        labels=node.metadata.labels or {},
        taints=tuple(dict.fromkeys(taints)),
    )


def _occupant(pod: Pod, located: Located) -> Occupant:
    owners = owners_of(pod)
    try:
        # A server has given its pods their defaults.
        spec = pod.spec if pod.metadata.uid else pods.with_defaults(pod.spec)
        requests, caps = pods.booked(spec, pod.status), pods.caps(spec)
        others = pods.other_requests(spec)
    except QuantityRangeError as error:
        raise InputError(
            located.problem("range", f"In the sum over {pod.name}'s containers, {error}.")
        ) from error
    limits = Limits(pods.nano_cpus(caps), pods.memory_bytes(caps))
    return Occupant(owners[-1][1] if owners else pod.name, requests, limits, pods.host_ports(spec), others)
