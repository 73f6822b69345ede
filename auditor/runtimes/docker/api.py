"""Calls to the Engine API. Each has a deadline, and fails only with an `EngineError`."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import TypeVar
from urllib.parse import urlencode

import msgspec

from auditor import log
from auditor.lab.errors import (
    EngineError,
    NoEngineError,
    NotFoundError,
    RefusedError,
    TimedOutError,
    UnreachableError,
)
from auditor.model.host import Endpoint
from auditor.model.timeouts import DEFAULT_TIMEOUT
from auditor.privacy import without_credentials
from auditor.runtimes.docker.transport import base_path, open_pool
from auditor.runtimes.http import FAILURES, root_cause

T = TypeVar("T")
Query = Mapping[str, str | int | Mapping[str, list[str]]]

_ALREADY_SO = 304
_FORBIDDEN = 403
_QUICK_SECONDS = 1


class _ErrorReply(msgspec.Struct):
    message: str


class Api:
    """Safe to share between threads."""

    def __init__(self, endpoint: Endpoint, timeout: float = DEFAULT_TIMEOUT) -> None:
        self.endpoint = endpoint
        self.timeout = timeout
        # Empty until the engine has named its version.
        self.version = ""
        self._pool = open_pool(endpoint)

    def close(self) -> None:
        self._pool.close()

    def get(self, path: str, reply: type[T], query: Query | None = None) -> T:
        return self.decode(self.send("GET", path, query), reply)

    def get_quickly(self, paths: Sequence[str], reply: type[T]) -> dict[str, T]:
        """Those that are answered at once and well. Only `get` can say what is wrong with the others."""
        answers = {}
        replies = self._pool.quick_replies(list(map(self._url, paths)), min(self.timeout, _QUICK_SECONDS))
        for path, data in zip(paths, replies, strict=False):
            log.debug("GET %s at %s", path, self.endpoint.url)
            with suppress(EngineError):
                answers[path] = self.decode(data or b"", reply)
        return answers

    def _url(self, path: str) -> str:
        return base_path(self.endpoint) + (f"/v{self.version}{path}" if self.version else path)

    def post(self, path: str, reply: type[T], body: object = None, query: Query | None = None) -> T:
        return self.decode(self.send("POST", path, query, body), reply)

    def decode(self, data: bytes, reply: type[T]) -> T:
        try:
            return msgspec.json.decode(data, type=reply)
        except msgspec.DecodeError as error:
            raise EngineError(
                f"{self.endpoint.url} did not answer as a Docker engine does: {error}"
            ) from error

    def send(
        self,
        method: str,
        path: str,
        query: Query | None = None,
        body: object = None,
        timeout: float | None = None,
    ) -> bytes:
        """Send `body` as a tar archive if it is bytes, else as JSON, and return the whole reply."""
        url = self._url(path)
        if query:
            encoded = {k: msgspec.json.encode(v) if isinstance(v, Mapping) else v for k, v in query.items()}
            url += "?" + urlencode(encoded)
        headers = {"Content-Type": "application/x-tar" if isinstance(body, bytes) else "application/json"}
        payload = body if body is None or isinstance(body, bytes) else msgspec.json.encode(body)
        timeout = timeout or self.timeout
        log.debug("%s %s at %s", method, path, self.endpoint.url)
        try:
            response = self._pool.urlopen(
                method,
                url,
                payload,
                headers,
                retries=False,
                redirect=False,
                assert_same_host=False,
                timeout=timeout,
                pool_timeout=int(timeout) + 1,
            )
        except FAILURES as error:
            raise self._unreachable(error, timeout) from error
        status, data = response.status, response.data
        if status < 300 or status == _ALREADY_SO:
            return data
        try:
            message = without_credentials(msgspec.json.decode(data, type=_ErrorReply).message)
        except msgspec.DecodeError:
            # A proxy's own 404 must not count as the engine's "not found".
            message = f"{self.endpoint.url} answered {method} {path} with HTTP {status}"
            raise RefusedError(status, message + _proxy_advice(status, method, path)) from None
        raise (NotFoundError if status == 404 else RefusedError)(status, message)

    def _unreachable(self, error: BaseException, timeout: float) -> UnreachableError:
        url = self.endpoint.url
        error = root_cause(error)
        if isinstance(error, TimeoutError):
            return TimedOutError(
                f"The engine at {url} did not answer within {timeout:g} s. Check it, or raise --timeout."
            )
        if isinstance(error, PermissionError):
            return UnreachableError(f"Permission denied on {url}. Run as root, or join the docker group.")
        if isinstance(error, ConnectionRefusedError | FileNotFoundError) and not self.endpoint.tls:
            return NoEngineError(
                f"No engine answers at {url} ({error.strerror}). Start Docker, or name one with --host."
            )
        return UnreachableError(f"The connection to the engine at {url} failed: {error}")


def _proxy_advice(status: int, method: str, path: str) -> str:
    """The usual socket proxies have a variable for each first part of a path, and one for all writes."""
    if status != _FORBIDDEN:
        return ""
    variables = f"{path.split('/')[1].upper()}=1{'' if method == 'GET' else ' and POST=1'}"
    return f". If that is a socket proxy, allow the call with {variables}."
