"""Calls to Kubernetes' API. Each has a deadline, and fails only with a `ClusterError`."""

from collections.abc import Iterator, Mapping
from contextlib import ExitStack, closing
from pathlib import Path
from typing import Generic, Literal, NamedTuple, Self, TypeVar
from urllib.parse import quote, urlencode, urlsplit

import msgspec

from auditor.kubeapi.objects import decode_quantity
from auditor.model.timeouts import DEFAULT_TIMEOUT
from auditor.runtimes.kubernetes.errors import (
    ClusterError,
    ExpiredError,
    ForbiddenError,
    ListMetadata,
    RefusedError,
    UnreachableError,
)
from auditor.runtimes.kubernetes.proxy import Context, Proxy, find_context
from auditor.runtimes.kubernetes.routes import ProxyRoute, Request, Route, TokenRoute, own_pod
from auditor.units.errors import QuantityRangeError
from auditor.units.kubernetes import MAX_MILLI, Quantity

T = TypeVar("T")
Query = Mapping[str, str | int]
NodePage = Literal["metrics/cadvisor", "configz"]

PAGE_SIZE = 500
_HUGE = Quantity(MAX_MILLI >> 10)


class Kubelet(NamedTuple):
    """From a Node: its name, its InternalIP, and the port in `status.daemonEndpoints`."""

    node: str
    address: str | None = None
    port: int = 10250


class _Page(msgspec.Struct, Generic[T]):
    # Both are required, so that no other reply can pass for an empty or finished list.
    items: list[T] | None
    metadata: ListMetadata


def _quantity(kind: type, value: object) -> Quantity:
    """A server stores amounts that no sum can hold, and one such pod must not spoil a whole list."""
    try:
        amount = decode_quantity(kind, value)
    except QuantityRangeError:
        return _HUGE
    return amount if amount < _HUGE else _HUGE


class Client:
    """Safe to share between threads. Get one from `connect`, and close it."""

    def __init__(self, context: Context, route: Route, *, writes: bool, timeout: float) -> None:
        self.context = context
        self.timeout = timeout
        self._route = route
        self._writes = writes

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self._route.close()

    def get(self, path: str, reply: type[T], query: Query | None = None) -> T:
        return self.decode(self.send("GET", path, query), reply)

    def pages(
        self, path: str, item: type[T], query: Query | None = None, size: int = PAGE_SIZE
    ) -> Iterator[list[T]]:
        """A list, fetched as it is used. If this ends with no error, it gave all that existed throughout."""
        asked = {**(query or {}), "limit": size}
        page_type: type[_Page[T]] = _Page[item]  # type: ignore[valid-type]
        while True:
            try:
                page = self.get(path, page_type, asked)
            except ExpiredError as error:
                if not error.resume:
                    raise
                page = self.get(path, page_type, asked | {"continue": error.resume})
            yield page.items or []
            if not page.metadata.resume:
                return
            if page.metadata.resume == asked.get("continue"):
                raise ClusterError(f"{self._route.peer} keeps sending the same page of {path}.")
            asked["continue"] = page.metadata.resume

    def node_page(self, kubelet: Kubelet, page: NodePage) -> bytes:
        return self.send("GET", f"/api/v1/nodes/{quote(kubelet.node, safe='')}/proxy/{page}")

    def send(
        self,
        method: str,
        path: str,
        query: Query | None = None,
        body: object = None,
        media: str = "application/json",
    ) -> bytes:
        """Send `body` as JSON, and return the whole reply. A PATCH names its kind in `media`."""
        if method != "GET" and not self._writes:
            raise ClusterError(f"{method} {path} was not sent: this connection only reads.")
        url = f"{path}?{urlencode(query)}" if query else path
        payload = None if body is None else msgspec.json.encode(body)
        return self._route.call(Request(method, url, payload, media), self.timeout)

    def decode(self, data: bytes, reply: type[T]) -> T:
        try:
            return msgspec.json.decode(data, type=reply, dec_hook=_quantity)
        except (msgspec.DecodeError, UnicodeError) as error:
            raise ClusterError(f"{self._route.peer} did not answer as Kubernetes does: {error}") from error


class _PodClient(Client):
    """Asks kubelets itself, since `get nodes/proxy` would also allow it to run commands in any container."""

    def __init__(self, context: Context, *, writes: bool, timeout: float, verify_kubelets: bool) -> None:
        server = urlsplit(context.server)
        route = TokenRoute(f"The cluster at {context.server}", server.hostname or "", server.port or 443)
        super().__init__(context, route, writes=writes, timeout=timeout)
        self._verify_kubelets = verify_kubelets

    def node_page(self, kubelet: Kubelet, page: NodePage) -> bytes:
        peer = f"The kubelet of {kubelet.node}"
        if not kubelet.address:
            raise UnreachableError(f"{peer} cannot be reached: its node has no address.")
        with closing(TokenRoute(peer, kubelet.address, kubelet.port, verify=self._verify_kubelets)) as route:
            try:
                return route.call(Request("GET", f"/{page}"), self.timeout)
            except RefusedError as error:
                if error.http_status == 403:
                    raise ForbiddenError("get", f"nodes/{page.partition('/')[0]}") from error
                raise


def connect(
    context: str | None = None,
    *,
    writes: bool = False,
    timeout: float = DEFAULT_TIMEOUT,
    verify_kubelets: bool = True,
    within: Path | None = None,
) -> Client:
    """The cluster that kubectl would use. Without `verify_kubelets`, a pod's token goes to any peer."""
    if context is None and (pod := own_pod()):
        return _PodClient(pod, writes=writes, timeout=timeout, verify_kubelets=verify_kubelets)
    with ExitStack() as on_failure:
        proxy = on_failure.enter_context(closing(Proxy(context, writes=writes, within=within)))
        found = find_context(context, timeout)
        proxy.wait(timeout)
        on_failure.pop_all()
    return Client(found, ProxyRoute(found, proxy), writes=writes, timeout=timeout)
