"""One pool of connections to an engine.

The SDK's client opens a pool for every URL, and over ssh it has no deadlines, so calls go through urllib3.
"""

import socket
import subprocess
from collections.abc import Callable
from functools import partial
from urllib.parse import urlsplit

import urllib3
from urllib3.connection import HTTPConnection

from auditor.model.host import Endpoint

_IDLE_CONNECTIONS = 16
# sshd drops handshakes when many come at once.
_SSH_CONNECTIONS = 4


class _UnixConnection(HTTPConnection):
    def __init__(self, path: str) -> None:
        super().__init__("localhost")
        self.path = path

    def connect(self) -> None:
        self.sock = socket.socket(socket.AF_UNIX)
        self.sock.settimeout(self.timeout)
        self.sock.connect(self.path)


class _SshConnection(HTTPConnection):
    """The docker CLI's way over ssh, on a socket pair so that deadlines apply."""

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
        self.sock, theirs = socket.socketpair()
        with theirs:
            # In its own session, so that Ctrl-C does not cut the line that the clean-up needs.
            self.ssh = subprocess.Popen(
                command, stdin=theirs.fileno(), stdout=theirs.fileno(), start_new_session=True
            )

    def __del__(self) -> None:
        if self.ssh is not None:
            self.ssh.kill()
            self.ssh.wait()


class _Pool(urllib3.HTTPConnectionPool):
    def __init__(self, connection: Callable[[], HTTPConnection], size: int, *, block: bool) -> None:
        super().__init__("localhost", maxsize=size, block=block)
        self._connection = connection

    def _new_conn(self) -> HTTPConnection:
        return self._connection()


def open_pool(endpoint: Endpoint) -> urllib3.HTTPConnectionPool:
    if endpoint.url.startswith("unix://"):
        return _Pool(
            partial(_UnixConnection, endpoint.url.removeprefix("unix://")), _IDLE_CONNECTIONS, block=False
        )
    if endpoint.url.startswith("ssh://"):
        return _Pool(partial(_SshConnection, endpoint.url), _SSH_CONNECTIONS, block=True)
    address = urlsplit(endpoint.url)
    host, tls = address.hostname or "", endpoint.tls
    if tls is None:
        return urllib3.HTTPConnectionPool(host, address.port, maxsize=_IDLE_CONNECTIONS)
    return urllib3.HTTPSConnectionPool(
        host,
        address.port,
        maxsize=_IDLE_CONNECTIONS,
        ca_certs=tls.ca,
        cert_file=tls.certificate,
        key_file=tls.key,
        cert_reqs="CERT_REQUIRED" if tls.verify else "CERT_NONE",
    )
