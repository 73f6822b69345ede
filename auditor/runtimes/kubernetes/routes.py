"""The ways to a server: a `kubectl proxy`'s socket, or TLS with the token of the pod that we run in."""

import os
import ssl
import time
from pathlib import Path
from typing import NamedTuple

import urllib3

from auditor import log
from auditor.runtimes import http
from auditor.runtimes.kubernetes.errors import (
    ClusterError,
    TimedOutError,
    UnreachableError,
    quotable,
    refusal,
)
from auditor.runtimes.kubernetes.proxy import IN_CLUSTER, Context, Proxy

_SERVICE_ACCOUNT = Path("/var/run/secrets/kubernetes.io/serviceaccount")
_TOO_MANY_REQUESTS = 429
_SHORTEST_PAUSE = 0.05


class Request(NamedTuple):
    method: str
    url: str
    body: bytes | None = None
    media: str = "application/json"


class Route:
    """Safe to share between threads."""

    def __init__(self, peer: str, pool: http.Pool) -> None:
        # The subject of a sentence, such as "The cluster prod".
        self.peer = peer
        self._pool = pool

    def close(self) -> None:
        self._pool.close()

    def call(self, request: Request, timeout: float) -> bytes:
        """The timeout covers all of it, with the pauses that a busy server asks for."""
        deadline, remaining = time.monotonic() + timeout, timeout
        while True:
            log.debug("%s %s at %s", request.method, request.url.partition("?")[0], self.peer)
            try:
                response = self._pool.urlopen(
                    request.method,
                    request.url,
                    request.body,
                    {"Accept-Encoding": "gzip", "Content-Type": request.media, **self._credentials()},
                    retries=False,
                    redirect=False,
                    assert_same_host=False,
                    timeout=urllib3.Timeout(total=remaining),
                )
            except http.FAILURES as error:
                raise self._unanswered(error, timeout) from error
            if response.status < 300:
                return response.data
            pause = _pause(response.headers.get("Retry-After", ""))
            remaining = deadline - time.monotonic() - pause
            if response.status != _TOO_MANY_REQUESTS or remaining < _SHORTEST_PAUSE:
                raise self._refused(response)
            time.sleep(pause)

    def _credentials(self) -> dict[str, str]:
        return {}

    def _advice(self, cause: BaseException | None) -> str:
        return ""

    def _refused(self, response: urllib3.BaseHTTPResponse) -> ClusterError:
        return refusal(self.peer, response.status, response.data)

    def _unanswered(self, error: BaseException, timeout: float) -> UnreachableError:
        cause = http.root_cause(error)
        if isinstance(cause, TimeoutError | urllib3.exceptions.ReadTimeoutError):
            return TimedOutError(f"{self.peer} did not answer within {timeout:g} s.{self._advice(cause)}")
        return UnreachableError(f"{self.peer} cannot be reached: {cause}.{self._advice(cause)}")


def _pause(retry_after: str) -> float:
    """Kubernetes gives whole seconds. For anything else, client-go waits one."""
    return max(float(retry_after), _SHORTEST_PAUSE) if retry_after.isdecimal() else 1.0


class ProxyRoute(Route):
    def __init__(self, context: Context, proxy: Proxy) -> None:
        super().__init__(f"The cluster {context.name}", http.unix_pool(str(proxy.socket)))
        self._proxy = proxy

    def close(self) -> None:
        super().close()
        self._proxy.close()

    def _advice(self, cause: BaseException | None) -> str:
        said = self._proxy.last_words()
        return " Check that `kubectl get nodes` works." + (f" kubectl said: {said}" if said else "")

    def _refused(self, response: urllib3.BaseHTTPResponse) -> ClusterError:
        # kubectl reports its own failures so. What passed through an API server has an audit ID.
        if response.status in (500, 502) and "Audit-Id" not in response.headers:
            said = quotable(response.data) or f"HTTP {response.status}"
            return UnreachableError(f"{self.peer} cannot be reached: {said}.{self._advice(None)}")
        return super()._refused(response)


class TokenRoute(Route):
    """To the API server or a kubelet, as the service account of our pod."""

    def __init__(self, peer: str, host: str, port: int, *, verify: bool = True) -> None:
        super().__init__(peer, http.tls_pool(host, port, ca=str(_SERVICE_ACCOUNT / "ca.crt"), verify=verify))

    def _credentials(self) -> dict[str, str]:
        # Read each time, since the kubelet replaces it before it expires.
        return {"Authorization": f"Bearer {_account_file('token')}"}

    def _advice(self, cause: BaseException | None) -> str:
        if isinstance(cause, ssl.SSLCertVerificationError):
            return (
                " The token was not sent, since the cluster's authority does not vouch for that address. "
                "A kubelet gets such a certificate with `serverTLSBootstrap: true`. "
                "To send the token all the same, pass --insecure-kubelets."
            )
        return ""


def _account_file(name: str) -> str:
    try:
        return (_SERVICE_ACCOUNT / name).read_text(errors="replace").strip()
    except OSError as error:
        raise ClusterError(f"The pod's service account cannot be read: {error}") from error


def own_pod() -> Context | None:
    """The cluster that we run in, unless a kubeconfig would make kubectl use another."""
    host, port = os.environ.get("KUBERNETES_SERVICE_HOST"), os.environ.get("KUBERNETES_SERVICE_PORT", "")
    configured = os.environ.get("KUBECONFIG") or os.access(os.path.expanduser("~/.kube/config"), os.F_OK)  # noqa: PTH111
    if not host or configured or not os.access(_SERVICE_ACCOUNT / "token", os.F_OK):
        return None
    address = f"[{host}]" if ":" in host else host
    return Context(IN_CLUSTER, f"https://{address}:{port or 443}", _account_file("namespace"))
