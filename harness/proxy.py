"""A proxy before a real engine that lists its calls, and drops, delays or fails those that a rule picks."""

import re
import shutil
import socket
import socketserver
import ssl
import tempfile
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from io import BufferedIOBase
from pathlib import Path
from typing import Literal, NamedTuple, Self


class Call(NamedTuple):
    method: str
    # With its query, and without the API version.
    path: str


class Fault(NamedTuple):
    """`drop`, `fail` and `page` (a proxy's own HTML) never reach the engine. With the others, it acts."""

    kind: Literal["drop", "fail", "page", "lose-reply", "fail-after", "delay", "delay-reply", "trickle"]
    # How long it holds the call first.
    seconds: float = 0.0
    status: int = 500


Rule = Callable[[Call], Fault | None]


class FaultProxy:
    """Listens on a Unix socket, or with `tcp` on loopback, which makes the engine count as remote."""

    def __init__(
        self,
        upstream: Path,
        rule: Rule | None = None,
        *,
        tcp: bool = False,
        tls: ssl.SSLContext | None = None,
        prefix: str = "",
    ) -> None:
        """With a `prefix`, it serves only the paths under that, as a reverse proxy would."""
        self.upstream = upstream
        self._prefix = prefix.encode()
        self.rule = rule
        self.calls: list[Call] = []
        self._folder = Path(tempfile.mkdtemp(prefix="proxy-"))
        self._closing = threading.Event()
        self._busy: set[socket.socket] = set()
        proxy = self

        class Handler(socketserver.StreamRequestHandler):
            def handle(self) -> None:
                proxy._busy.add(self.request)
                with suppress(OSError):
                    proxy._serve(self.rfile, self.request)
                proxy._busy.discard(self.request)

        self._server: socketserver.ThreadingTCPServer | socketserver.ThreadingUnixStreamServer
        if tcp:
            self._server = socketserver.ThreadingTCPServer(("127.0.0.1", 0), Handler)
            self.url = f"tcp://127.0.0.1:{self._server.socket.getsockname()[1]}"
        else:
            self._server = socketserver.ThreadingUnixStreamServer(str(self._folder / "sock"), Handler)
            self.url = f"unix://{self._folder}/sock"
        self._server.socket.listen(128)
        if tls:
            self._server.socket = tls.wrap_socket(self._server.socket, server_side=True)
        self._server.daemon_threads = True

    def __enter__(self) -> Self:
        threading.Thread(target=self._server.serve_forever, args=(0.02,), daemon=True).start()
        return self

    def __exit__(self, *exception: object) -> None:
        self._closing.set()
        self._server.shutdown()
        self._server.server_close()
        for client in list(self._busy):
            with suppress(OSError):
                client.shutdown(socket.SHUT_RDWR)
        shutil.rmtree(self._folder)

    def drain(self, timeout: float = 10.0) -> None:
        """Wait for the calls that are still held up."""
        deadline = time.monotonic() + timeout
        while self._busy and time.monotonic() < deadline:
            time.sleep(0.02)

    def _serve(self, reader: BufferedIOBase, client: socket.socket) -> None:
        request = _read_request(reader)
        if not request:
            return
        method, target, rest = request.split(b" ", 2)
        if not target.startswith(self._prefix + b"/"):
            return
        target = target.removeprefix(self._prefix)
        request = b" ".join((method, target, rest))
        call = Call(method.decode(), re.sub(r"^/v[\d.]+", "", target.decode()))
        self.calls.append(call)
        kind, seconds, status = (self.rule and self.rule(call)) or Fault("delay")
        if kind in ("drop", "fail", "delay") and self._closing.wait(seconds):
            return
        if kind not in ("drop", "fail", "page"):
            with socket.socket(socket.AF_UNIX) as engine:
                engine.connect(str(self.upstream))
                engine.sendall(request)
                while reply := engine.recv(1 if kind == "trickle" else 65536):
                    if kind in ("delay-reply", "trickle") and self._closing.wait(seconds):
                        return
                    if kind not in ("lose-reply", "fail-after"):
                        client.sendall(reply)
        if kind in ("fail", "page", "fail-after"):
            body = b"<html>Refused</html>" if kind == "page" else b'{"message": "injected fault"}'
            head = f"HTTP/1.1 {status} Fault\r\nConnection: close\r\nContent-Type: application/json\r\n"
            client.sendall(f"{head}Content-Length: {len(body)}\r\n\r\n".encode() + body)


def _read_request(reader: BufferedIOBase) -> bytes:
    """One whole request, changed so that its connection carries no other."""
    head = b""
    while (line := reader.readline()) not in (b"\r\n", b""):
        head += line
    if not line:
        return b""
    if not re.search(rb"(?im)^upgrade:", head):
        head = re.sub(rb"(?im)^connection:.*\n", b"", head) + b"Connection: close\r\n"
    length = re.search(rb"(?im)^content-length: *(\d+)", head)
    body = reader.read(int(length[1])) if length else b""
    if re.search(rb"(?im)^transfer-encoding: *chunked", head):
        while size_line := reader.readline():
            size = int(size_line, 16)
            body += size_line + reader.read(size + 2)
            if size == 0:
                break
    return head + b"\r\n" + body
