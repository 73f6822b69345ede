"""Pools of connections over a Unix socket, TCP or TLS, whose timeouts cover a whole reply."""

import http.client
import io
import socket
import ssl
import time
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import Any

import urllib3
from urllib3.connection import HTTPConnection, HTTPSConnection
from urllib3.util import create_urllib3_context

_IDLE_CONNECTIONS = 16
_ON_THEIR_WAY = 4

# All that a call on a pool can raise.
FAILURES = (urllib3.exceptions.HTTPError, OSError)


class _ReaderWithDeadline(io.RawIOBase):
    def __init__(self, raw: io.RawIOBase, sock: socket.socket) -> None:
        self._raw = raw
        self._socket = sock
        self._deadline = time.monotonic() + (sock.gettimeout() or 0)

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int | None:
        remaining = self._deadline - time.monotonic()
        if remaining <= 0:
            raise TimeoutError
        self._socket.settimeout(remaining)
        return self._raw.readinto(buffer)

    def close(self) -> None:
        self._raw.close()
        super().close()


class _Response(http.client.HTTPResponse):
    """A reply that trickles in never trips the socket's own timeout."""

    def __init__(self, sock: socket.socket, *arguments: Any, **options: Any) -> None:
        super().__init__(sock, *arguments, **options)
        raw: Any = self.fp.detach()
        self.fp = io.BufferedReader(_ReaderWithDeadline(raw, sock), 1 << 16)


class Connection(HTTPConnection):
    response_class = _Response


class _TlsConnection(HTTPSConnection):
    response_class = _Response


class _UnixConnection(Connection):
    def __init__(self, path: str) -> None:
        super().__init__("localhost")
        self.path = path

    def connect(self) -> None:
        self.sock = socket.socket(socket.AF_UNIX)
        self.sock.settimeout(self.timeout)
        self.sock.connect(self.path)


class Pool(urllib3.HTTPConnectionPool):
    def __init__(
        self, connection: Callable[[], HTTPConnection], size: int = _IDLE_CONNECTIONS, *, block: bool = False
    ) -> None:
        super().__init__("localhost", maxsize=size, block=block)
        self._connection = connection

    def _new_conn(self) -> HTTPConnection:
        return self._connection()

    def quick_replies(self, urls: Sequence[str], timeout: float) -> Iterator[bytes | None]:
        """GET each, from this thread. It gives None for a refusal, and ends early at any other trouble.

        Against a local server, threads spend as long handing over the interpreter as they do on the calls.
        """
        connections = [self._connection() for _ in range(_ON_THEIR_WAY)]
        try:
            for number in range(len(urls) + _ON_THEIR_WAY):
                connection = connections[number % _ON_THEIR_WAY]
                if number >= _ON_THEIR_WAY:
                    reply = connection.getresponse()
                    yield reply.data if reply.status == 200 else None
                if number < len(urls):
                    connection.timeout = timeout
                    connection.request("GET", urls[number])
        except (*FAILURES, http.client.HTTPException):
            return
        finally:
            for connection in connections:
                connection.close()


def unix_pool(path: str) -> Pool:
    return Pool(partial(_UnixConnection, path))


def tcp_pool(host: str, port: int | None) -> Pool:
    return Pool(partial(Connection, host, port))


def tls_pool(
    host: str,
    port: int | None,
    *,
    ca: str | None,
    verify: bool = True,
    certificate: str | None = None,
    key: str | None = None,
    ca_folder: str | None = None,
    server_name: str | None = None,
) -> Pool:
    """With no `ca`, it trusts the system's."""

    def connection() -> HTTPSConnection:
        context = _context_like_go(verify=verify)
        if verify and ca is None and ca_folder is None:
            context.load_default_certs()
        return _TlsConnection(
            host,
            port,
            ssl_context=context,
            server_hostname=server_name,
            ca_certs=ca,
            ca_cert_dir=ca_folder,
            cert_file=certificate,
            key_file=key,
        )

    return Pool(connection)


def _context_like_go(*, verify: bool) -> ssl.SSLContext:
    """It checks a certificate as the docker CLI and kubectl do, on every Python."""
    context = create_urllib3_context(cert_reqs=ssl.CERT_REQUIRED if verify else ssl.CERT_NONE)
    # Python 3.13's strict checks refuse the CA of Docker's own guide, which has no keyUsage.
    context.verify_flags &= ~ssl.VERIFY_X509_STRICT
    # A trusted certificate ends the chain, though it is no root.
    context.verify_flags |= ssl.VERIFY_X509_PARTIAL_CHAIN
    return context


def root_cause(error: BaseException) -> BaseException:
    """urllib3 wraps the socket's own error, at times twice."""
    while isinstance(error, urllib3.exceptions.HTTPError) and (inner := error.__context__) is not None:
        error = inner
    return error
