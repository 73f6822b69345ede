"""List what a cluster has. A list that could not be read to its end is dropped whole, and said to be."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import UTC, datetime
from functools import partial
from typing import Any
from urllib.parse import quote

from msgspec.structs import replace

from auditor.runtimes.kubernetes.client import Client
from auditor.runtimes.kubernetes.errors import ClusterError
from auditor.runtimes.kubernetes.replies import Autoscaler, Controller, Event, Node, Pod, RuntimeClass
from auditor.runtimes.threads import as_they_finish

CALLS_AT_ONCE = 8
# Each kind that makes pods, with its API.
CONTROLLERS = {
    "Deployment": "apis/apps/v1",
    "ReplicaSet": "apis/apps/v1",
    "StatefulSet": "apis/apps/v1",
    "DaemonSet": "apis/apps/v1",
    "Job": "apis/batch/v1",
    "CronJob": "apis/batch/v1",
    "ReplicationController": "api/v1",
}
AUTOSCALER = "HorizontalPodAutoscaler"
_KINDS: dict[str, tuple[str, type]] = {
    "Pod": ("api/v1", Pod),
    "Node": ("api/v1", Node),
    **{kind: (api, Controller) for kind, api in CONTROLLERS.items()},
    AUTOSCALER: ("apis/autoscaling/v2", Autoscaler),
}


@dataclass
class Listing:
    # Empty for all.
    namespaces: Sequence[str] = ()
    pods: list[Pod] = field(default_factory=list)
    nodes: list[Node] = field(default_factory=list)
    controllers: list[Controller] = field(default_factory=list)
    autoscalers: list[Autoscaler] = field(default_factory=list)
    # The handler of each runtime class.
    handlers: dict[str, str] = field(default_factory=dict)
    # By a controller's UID: why a pod of its was last refused. Read only where one lacks pods.
    refusals: dict[str, str] = field(default_factory=dict)
    # By kind.
    unread: dict[str, ClusterError] = field(default_factory=dict)
    taken_at: datetime = field(default_factory=partial(datetime.now, UTC))


def path_of(kind: str, namespace: str = "") -> str:
    scope = f"namespaces/{quote(namespace, safe='')}/" if namespace else ""
    return f"/{_KINDS[kind][0]}/{scope}{kind.lower()}s"


def list_cluster(
    client: Client,
    namespaces: Sequence[str] = (),
    selector: str = "",
    *,
    autoscalers: bool = False,
    controllers: bool = True,
    on_nodes: Callable[[list[Node]], None] | None = None,
) -> Listing:
    """With no namespaces, all of them. `selector` is for the pods' labels. Without pods it is an error."""
    listing = Listing(namespaces)
    found: dict[tuple[str, str], list[Any]] = {
        (kind, namespace): []
        for kind in _KINDS
        if (autoscalers or kind != AUTOSCALER) and (controllers or kind not in CONTROLLERS)
        for namespace in (namespaces if namespaces and kind != "Node" else ("",))
    }

    def fetch(key: tuple[str, str]) -> None:
        query = {"labelSelector": selector} if selector and key[0] == "Pod" else None
        try:
            pages: Any = client.pages(path_of(*key), _KINDS[key[0]][1], query)
            found[key] = [each for page in pages for each in page]
        except ClusterError as error:
            listing.unread[key[0]] = error
        if on_nodes and key[0] == "Node":
            on_nodes(found[key])

    list(as_they_finish(fetch, list(found), CALLS_AT_ONCE))
    if "Pod" in listing.unread:
        raise listing.unread["Pod"]
    keep: dict[str, Callable[[list[Any]], None]] = {
        "Pod": listing.pods.extend,
        "Node": listing.nodes.extend,
        AUTOSCALER: listing.autoscalers.extend,
    }
    for (kind, _), items in found.items():
        if kind in CONTROLLERS:
            listing.controllers += [replace(each, kind=kind) for each in items]
        else:
            keep[kind](items)
    if any(pod.spec.runtime_class_name for pod in listing.pods):
        try:
            classes = client.pages("/apis/node.k8s.io/v1/runtimeclasses", RuntimeClass)
            listing.handlers = {each.metadata.name: each.handler for page in classes for each in page}
        except ClusterError as error:
            listing.unread["RuntimeClass"] = error
    return listing


def list_again(client: Client, listing: Listing, namespaces: Sequence[str]) -> None:
    """Bring those namespaces up to date, and learn why pods are refused in them."""
    with suppress(ClusterError):
        fresh = list_cluster(client, namespaces)
        if fresh.unread.keys() <= listing.unread.keys():
            pods, controllers = listing.pods, listing.controllers
            listing.pods = [each for each in pods if each.metadata.namespace not in namespaces] + fresh.pods
            listing.controllers = [each for each in controllers if each.metadata.namespace not in namespaces]
            listing.controllers += fresh.controllers
            listing.taken_at = fresh.taken_at
        for name in namespaces:
            path = f"/api/v1/namespaces/{quote(name, safe='')}/events"
            for page in client.pages(path, Event, {"fieldSelector": "reason=FailedCreate"}):
                listing.refusals |= {each.involved_object.uid: each.message for each in page}
