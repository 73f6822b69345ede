"""One pool of connections to an engine, whose timeouts cover a whole reply.

The SDK's client opens a pool for every URL, and its timeouts cover one wait, or over ssh nothing.
"""

import re
import shlex
import socket
import subprocess
import weakref
from collections.abc import Callable
from functools import partial
from urllib.parse import unquote, urlsplit

from auditor.model.host import Endpoint
from auditor.runtimes.http import Connection, Pool, tcp_pool, tls_pool, unix_pool

# sshd drops handshakes when many come at once.
_SSH_CONNECTIONS = 4


class _SshConnection(Connection):
    """The docker CLI's way over ssh, on a socket pair so that timeouts apply."""

    def __init__(self, url: str) -> None:
        super().__init__("localhost")
        self.address = urlsplit(url)
        self._hang_up: Callable[[], object] = lambda: None

    def connect(self) -> None:
        command = ["ssh", "-T", "-o", "BatchMode=yes"]
        address = self.address
        if address.username:
            command += ["-l", unquote(address.username)]
        if address.port:
            command += ["-p", str(address.port)]
        # `hostname` is in lower case, which would miss a `Host` of the user's ssh configuration.
        name = re.sub(r"^.*@|:\d*$", "", address.netloc).strip("[]")
        far_socket = [f"--host=unix://{unquote(address.path)}"] if address.path.strip("/") else []
        command += ["--", name, shlex.join(["docker", *far_socket, "system", "dial-stdio"])]
        self._hang_up()
        self.sock, theirs = socket.socketpair()
        self.sock.settimeout(self.timeout)
        with theirs:
            # In its own session, so that Ctrl-C does not cut the line that the clean-up needs.
            ssh = subprocess.Popen(
                command, stdin=theirs.fileno(), stdout=theirs.fileno(), start_new_session=True
            )
        # Not on close, which comes before the body of a connection's last reply is read.
        self._hang_up = weakref.finalize(self, _end, ssh)


def _end(ssh: subprocess.Popen[bytes]) -> None:
    ssh.kill()
    ssh.wait()


def base_path(endpoint: Endpoint) -> str:
    """What goes before each call's path, for an engine behind a reverse proxy."""
    return urlsplit(endpoint.url).path if endpoint.url.startswith("tcp://") else ""


def open_pool(endpoint: Endpoint) -> Pool:
    url, tls = endpoint.url, endpoint.tls
    if url.startswith("unix://"):
        return unix_pool(url.removeprefix("unix://"))
    if url.startswith("ssh://"):
        return Pool(partial(_SshConnection, url), _SSH_CONNECTIONS, block=True)
    host, port = urlsplit(url).hostname or "", urlsplit(url).port
    if tls is None:
        return tcp_pool(host, port)
    return tls_pool(host, port, ca=tls.ca, verify=tls.verify, certificate=tls.certificate, key=tls.key)
