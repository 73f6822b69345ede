"""One pool of connections to an engine, whose timeouts cover a whole reply.

The SDK's client opens a pool for every URL, and its timeouts cover one wait, or over ssh nothing.
"""

import http.client
import io
import socket
import subprocess
import time
from collections.abc import Callable
from functools import partial
from typing import Any
from urllib.parse import urlsplit

import urllib3
from urllib3.connection import HTTPConnection, HTTPSConnection

from auditor.model.host import Endpoint

_IDLE_CONNECTIONS = 16
# sshd drops handshakes when many come at once.
_SSH_CONNECTIONS = 4


class _ReaderWithDeadline(io.RawIOBase):
    def __init__(self, raw: io.RawIOBase, seconds: float) -> None:
        self._raw = raw
        self._deadline = time.monotonic() + seconds

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int | None:
        if time.monotonic() > self._deadline:
            raise TimeoutError
        return self._raw.readinto(buffer)

    def close(self) -> None:
        self._raw.close()
        super().close()


class _Response(http.client.HTTPResponse):
    """A reply that trickles in never trips the socket's own timeout."""

    def __init__(self, sock: socket.socket, *arguments: Any, **options: Any) -> None:
        super().__init__(sock, *arguments, **options)
        raw: Any = self.fp.detach()
        self.fp = io.BufferedReader(_ReaderWithDeadline(raw, sock.gettimeout() or 0), 1 << 16)


class _TcpConnection(HTTPConnection):
    response_class = _Response


class _TlsConnection(HTTPSConnection):
    response_class = _Response


class _UnixConnection(_TcpConnection):
    def __init__(self, path: str) -> None:
        super().__init__("localhost")
        self.path = path

    def connect(self) -> None:
        self.sock = socket.socket(socket.AF_UNIX)
        self.sock.settimeout(self.timeout)
        self.sock.connect(self.path)


class _SshConnection(_TcpConnection):
    """The docker CLI's way over ssh, on a socket pair so that timeouts apply."""

    ssh: subprocess.Popen[bytes] | None = None

    def __init__(self, url: str) -> None:
        super().__init__("localhost")
        self.address = urlsplit(url)

    def connect(self) -> None:
        command = ["ssh", "-T", "-o", "BatchMode=yes"]
        if self.address.username:
            command += ["-l", self.address.username]
        if self.address.port:
            command += ["-p", str(self.address.port)]
        command += ["--", self.address.hostname or "", "docker", "system", "dial-stdio"]
        self._hang_up()
        self.sock, theirs = socket.socketpair()
        self.sock.settimeout(self.timeout)
        with theirs:
            # In its own session, so that Ctrl-C does not cut the line that the clean-up needs.
            self.ssh = subprocess.Popen(
                command, stdin=theirs.fileno(), stdout=theirs.fileno(), start_new_session=True
            )

    def _hang_up(self) -> None:
        if self.ssh is not None:
            self.ssh.kill()
            self.ssh.wait()

    # Not on close, which comes before the body of a connection's last reply is read.
    __del__ = _hang_up


class _Pool(urllib3.HTTPConnectionPool):
    def __init__(self, connection: Callable[[], HTTPConnection], size: int, *, block: bool = False) -> None:
        super().__init__("localhost", maxsize=size, block=block)
        self._connection = connection

    def _new_conn(self) -> HTTPConnection:
        return self._connection()


def open_pool(endpoint: Endpoint) -> urllib3.HTTPConnectionPool:
    url, tls = endpoint.url, endpoint.tls
    if url.startswith("unix://"):
        return _Pool(partial(_UnixConnection, url.removeprefix("unix://")), _IDLE_CONNECTIONS)
    if url.startswith("ssh://"):
        return _Pool(partial(_SshConnection, url), _SSH_CONNECTIONS, block=True)
    host, port = urlsplit(url).hostname or "", urlsplit(url).port
    if tls is None:
        return _Pool(partial(_TcpConnection, host, port), _IDLE_CONNECTIONS)
    files = {"ca_certs": tls.ca, "cert_file": tls.certificate, "key_file": tls.key}
    settings: dict[str, Any] = {**files, "cert_reqs": "CERT_REQUIRED" if tls.verify else "CERT_NONE"}
    return _Pool(partial(_TlsConnection, host, port, **settings), _IDLE_CONNECTIONS)
