"""Find, remove and look for what a run can leave in a cluster. Names are reused, so all goes by UID."""

from collections.abc import Sequence
from contextlib import ExitStack
from urllib.parse import quote

from msgspec import Struct, field
from msgspec.structs import replace

from auditor.lab.owner import Found, Owner
from auditor.model.host import Endpoint, Host
from auditor.model.record import ObjectKind
from auditor.runtimes.kubernetes import client as clients
from auditor.runtimes.kubernetes.client import Client
from auditor.runtimes.kubernetes.errors import ClusterError, ForbiddenError, NotFoundError, RefusedError
from auditor.runtimes.kubernetes.private_cluster.cluster import client_at
from auditor.runtimes.kubernetes.proxy import Context

PRIORITY_CLASSES = "/apis/scheduling.k8s.io/v1/priorityclasses"

_CONFLICT = 409
# With none, the object would go at once, and nobody would know whether its containers had.
_GRACE_SECONDS = 1


class _Metadata(Struct, rename="camel"):
    name: str
    uid: str
    namespace: str = ""
    labels: dict[str, str] = {}
    deletion_timestamp: str | None = None


class Stored(Struct):
    """An object of any kind."""

    metadata: _Metadata

    @property
    def id(self) -> str:
        """The server finds an object only by its name, so that is kept with its UID."""
        return f"{self.metadata.namespace}/{self.metadata.name}/{self.metadata.uid}".lstrip("/")


class _Container(Struct):
    image: str = ""


class _Spec(Struct):
    containers: tuple[_Container, ...] = ()


class _Listed(Stored):
    spec: _Spec = field(default_factory=_Spec)

    def found(self, kind: ObjectKind) -> Found:
        image = next((each.image for each in self.spec.containers), "")
        return Found(kind, self.id, self.metadata.name, self.metadata.labels, image=image)


def pods_in(namespace: str) -> str:
    return f"/api/v1/namespaces/{quote(namespace, safe='')}/pods" if namespace else "/api/v1/pods"


def _path_and_uid(kind: ObjectKind, object_id: str) -> tuple[str, str]:
    namespace, name, uid = ["", "", *object_id.split("/")][-3:]
    return f"{pods_in(namespace) if kind == 'pod' else PRIORITY_CLASSES}/{name}", uid


def connect(endpoint: Endpoint, timeout: float) -> "KubernetesOwner":
    if not endpoint.is_remote and not endpoint.context:
        return KubernetesOwner(client_at(endpoint.url, timeout), Host(endpoint=endpoint, private=True))
    with ExitStack() as on_failure:
        client = on_failure.enter_context(
            clients.connect(
                Context(endpoint.context or "", "").name_for_kubectl, writes=True, timeout=timeout
            )
        )
        owner = KubernetesOwner.identified(
            client, Host(endpoint=replace(endpoint, url=client.context.server))
        )
        on_failure.pop_all()
    return owner


class KubernetesOwner(Owner):
    kinds = ("pod", "priority-class")

    def __init__(self, client: Client, host: Host) -> None:
        self.client = client
        self._host = host
        self._ending: set[str] = set()

    @classmethod
    def identified(cls, client: Client, host: Host) -> "KubernetesOwner":
        """A cluster is known by the UID of an object that lasts as long as it does, or as our pods can."""
        endpoint = host.endpoint
        namespaces = [
            f"/api/v1/namespaces/{quote(each, safe='')}" for each in ("kube-system", *endpoint.namespaces[:1])
        ]
        anchors = [endpoint.anchor] if endpoint.anchor else namespaces
        for anchor in anchors:
            try:
                identity = _uid_at(client, anchor)
            except ForbiddenError:
                if anchor == anchors[-1]:
                    raise
            else:
                break
        return cls(client, replace(host, endpoint=replace(endpoint, anchor=anchor, cluster_id=identity)))

    @property
    def host(self) -> Host:
        return self._host

    def identity(self) -> str | None:
        anchor = self._host.endpoint.anchor
        return _uid_at(self.client, anchor) if anchor else None

    def listed(self, kind: ObjectKind, labels: Sequence[str] = ()) -> list[Found]:
        if kind == "pod":
            paths = list(map(pods_in, self._host.endpoint.namespaces or [""]))
        else:
            paths = [PRIORITY_CLASSES]
        query = {"labelSelector": ",".join(labels)}
        try:
            stored = [
                each for path in paths for page in self.client.pages(path, _Listed, query) for each in page
            ]
        except ForbiddenError:
            # A run makes a class only where it may also list them.
            if kind == "pod":
                raise
            return []
        self._ending.update(each.id for each in stored if each.metadata.deletion_timestamp)
        return [each.found(kind) for each in stored]

    def remove(self, kind: ObjectKind, object_id: str) -> None:
        if object_id in self._ending:
            return
        path, uid = _path_and_uid(kind, object_id)
        options = {"preconditions": {"uid": uid}, "gracePeriodSeconds": _GRACE_SECONDS}
        try:
            self.client.send("DELETE", path, body=options)
        except RefusedError as error:
            # In a conflict, the name has passed to another object.
            if not isinstance(error, NotFoundError) and error.http_status != _CONFLICT:
                raise

    def is_absent(self, kind: ObjectKind, object_id: str) -> bool:
        path, uid = _path_and_uid(kind, object_id)
        if path.endswith("/"):
            raise ClusterError(f"{object_id!r} is not the ID of a {kind}.")
        return _uid_at(self.client, path) != uid

    def close(self) -> None:
        self.client.close()


def _uid_at(client: Client, path: str) -> str | None:
    try:
        return client.get(path, Stored).metadata.uid
    except NotFoundError:
        return None
