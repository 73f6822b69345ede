"""GET requests to the Nomad that its own variables name. No message quotes the token, or a reply."""

import os
from base64 import b64encode
from collections.abc import Mapping
from typing import Any, TypeVar
from urllib.parse import quote, unquote, urlencode, urlsplit

import msgspec
import urllib3

from auditor import log
from auditor.lab.errors import EngineError, NotFoundError, RefusedError, UnreachableError
from auditor.model.result import UsageError
from auditor.runtimes import http

T = TypeVar("T")

_DEFAULT_ADDRESS = "http://127.0.0.1:4646"
_PAGE = 1000
FORBIDDEN = 403


class Client:
    """Safe to share between threads. Making one sends nothing."""

    def __init__(self, timeout: float) -> None:
        self._timeout = timeout
        self._region = os.environ.get("NOMAD_REGION")
        self._headers: dict[str, str] = {}
        self._prefix = ""
        login = os.environ.get("NOMAD_HTTP_AUTH")
        try:
            address = urlsplit(os.environ.get("NOMAD_ADDR") or _DEFAULT_ADDRESS)
            if address.scheme == "unix" and address.path:
                self._pool = http.unix_pool(address.path)
            elif address.scheme in ("http", "https") and address.hostname and "@" not in address.path:
                self._pool = _pool(address.scheme, address.hostname.encode("idna").decode(), address.port)
                self._prefix = quote(address.path.rstrip("/"), "/%")
            else:
                raise ValueError
        except ValueError:
            raise UsageError("NOMAD_ADDR is not an address such as https://nomad.example:4646.") from None
        in_address, _, place = address.netloc.rpartition("@")
        self.url = f"{address.scheme}://{place}{address.path.rstrip('/')}"
        if login := unquote(in_address) or login:
            self._headers["authorization"] = f"Basic {b64encode(os.fsencode(login)).decode()}"
        if token := os.environ.get("NOMAD_TOKEN", "").strip():
            if not (token.isascii() and token.isprintable()):
                raise UsageError("NOMAD_TOKEN has a character that no token has.")
            self._headers["X-Nomad-Token"] = token

    def close(self) -> None:
        self._pool.close()

    def get(self, kind: str, name: str, reply: type[T], **query: str) -> T:
        return self._decoded(self._send(f"/v1/{kind}/{quote(name, safe='')}", query).data, reply)

    def listed(self, kinds: str, item: type[T], **query: str) -> list[T]:
        """Whole, or an error."""
        items: list[T] = []
        pages: set[str] = set()
        shape: Any = list[item] | None  # type: ignore[valid-type]
        while True:
            response = self._send(f"/v1/{kinds}", {**query, "per_page": str(_PAGE)})
            items += self._decoded(response.data, shape) or ()
            if not (page := response.headers.get("X-Nomad-NextToken")):
                return items
            if page in pages:
                raise EngineError(f"Nomad at {self.url} gave the same page of {kinds} twice.")
            pages.add(page)
            query["next_token"] = page

    def _decoded(self, data: bytes, reply: type[T]) -> T:
        try:
            return msgspec.json.decode(data, type=reply)
        except (msgspec.DecodeError, UnicodeError, RecursionError) as error:
            raise EngineError(f"{self.url} did not answer as Nomad does. Check NOMAD_ADDR.") from error

    def _send(self, path: str, query: Mapping[str, str]) -> urllib3.BaseHTTPResponse:
        query = {**query, "region": self._region} if self._region else query
        log.debug("GET %s at %s", path, self.url)
        try:
            response = self._pool.urlopen(
                "GET",
                f"{self._prefix}{path}?{urlencode(query)}",
                headers=self._headers,
                retries=False,
                # The token must not follow one.
                redirect=False,
                assert_same_host=False,
                timeout=self._timeout,
            )
        except http.FAILURES as error:
            raise UnreachableError(self._unreachable(http.root_cause(error))) from error
        if (status := response.status) == 200:
            return response
        message = f"Nomad at {self.url} answered GET {path} with HTTP {status}."
        if status == FORBIDDEN:
            needed = '`node { policy = "read" }`' if path.startswith("/v1/node") else "`read-job`"
            where = f" in the namespace {query['namespace']}" if query.get("namespace", "*") != "*" else ""
            message += f" Set NOMAD_TOKEN to a token that has {needed}{where}."
        elif status == 400 and b"HTTPS" in response.data:
            message += " It speaks TLS: start NOMAD_ADDR with https://."
        raise (NotFoundError if status == 404 else RefusedError)(status, message)

    def _unreachable(self, error: BaseException) -> str:
        if isinstance(error, TimeoutError):
            return f"Nomad at {self.url} did not answer within {self._timeout:g} s. Raise --timeout."
        why = error.strerror if isinstance(error, OSError) and error.strerror else type(error).__name__
        check = "NOMAD_ADDR, NOMAD_CACERT and NOMAD_CLIENT_CERT" if "https:" in self.url else "NOMAD_ADDR"
        return f"Nomad at {self.url} cannot be reached ({why}). Check {check}."


def _pool(scheme: str, host: str, port: int | None) -> http.Pool:
    if scheme == "http":
        return http.tcp_pool(host, port)

    def variable(name: str) -> str | None:
        return os.environ.get(f"NOMAD_{name}") or None

    return http.tls_pool(
        host,
        port,
        ca=variable("CACERT"),
        ca_folder=variable("CAPATH"),
        verify=(variable("SKIP_VERIFY") or "").lower() not in ("1", "t", "true"),
        certificate=variable("CLIENT_CERT"),
        key=variable("CLIENT_KEY"),
        server_name=variable("TLS_SERVER_NAME"),
    )
