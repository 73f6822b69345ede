"""One pool of connections to an engine. The SDK's client opens a pool for every URL."""

import socket
import subprocess
from pathlib import Path
from urllib.parse import urlsplit

import urllib3
from docker.transport.unixconn import UnixHTTPConnectionPool

from auditor.model.host import Endpoint

_IDLE_CONNECTIONS = 16


class _SshConnection(urllib3.connection.HTTPConnection):
    """The docker CLI's way over ssh, on a socket pair so that deadlines apply. The SDK's pipes have none."""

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


class _SshPool(urllib3.HTTPConnectionPool):
    def __init__(self, url: str) -> None:
        # sshd drops handshakes when many come at once.
        super().__init__("localhost", maxsize=4, block=True)
        self.url = url

    def _new_conn(self) -> _SshConnection:
        return _SshConnection(self.url)


def open_pool(endpoint: Endpoint) -> urllib3.HTTPConnectionPool:
    address = urlsplit(endpoint.url)
    if address.scheme == "unix":
        path = Path(endpoint.url.removeprefix("unix://"))
        return UnixHTTPConnectionPool(endpoint.url, str(path), maxsize=_IDLE_CONNECTIONS)
    if address.scheme == "ssh":
        return _SshPool(endpoint.url)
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
