"""The user's own `kubectl proxy` on a private socket, so that every kind of login works."""

import os
import secrets
import selectors
import shutil
import signal
import subprocess
import tempfile
import time
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from auditor.privacy import without_credentials
from auditor.runtimes.kubernetes.errors import ClusterError, TimedOutError, quotable

# macOS's limit. Linux allows four bytes more.
_LONGEST_SOCKET_PATH = 103
IN_CLUSTER = "in-cluster"
_LOG_TAIL = 1 << 16
_NO_WRITES = "--reject-methods=^(POST|PUT|PATCH|DELETE|CONNECT)$"
_CONTEXT_FIELDS = (
    r'{.contexts[0].name}{"\n"}{.clusters[0].cluster.server}{"\n"}{.contexts[0].context.namespace}'
)

# Standard input closes when we end, however we end. The shell makes the folder, so that there is never one
# without a guard. The socket may appear during the first `rm`. The last line also ends a login plugin, and
# a kubectl behind a wrapper.
_GUARD = """
folder=$1
shift
mkdir -m 700 "$folder" || exit
"$@" </dev/null &
trap '' HUP INT TERM
exec >/dev/null
read -r never
rm -rf "$folder" || rm -rf "$folder"
kill -s KILL 0
"""


class Context(NamedTuple):
    name: str
    server: str
    namespace: str = "default"

    @property
    def name_for_kubectl(self) -> str | None:
        return None if self.name == IN_CLUSTER else self.name


def kubectl(context: str | None) -> list[str]:
    program = shutil.which("kubectl")
    if program is None:
        raise ClusterError(
            "Reading a cluster needs kubectl, which is not on PATH. "
            "Get it from https://kubernetes.io/docs/tasks/tools/, or with `brew install kubectl`."
        )
    return [program] if context is None else [program, f"--context={context}"]


def find_context(name: str | None, timeout: float) -> Context:
    """With no context at all, kubectl would try port 8080 of this machine. This fails instead."""
    command = [*kubectl(name), "config", "view", "--minify", f"--output=jsonpath={_CONTEXT_FIELDS}"]
    try:
        done = subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True, timeout=timeout)
    except subprocess.TimeoutExpired:
        raise TimedOutError(f"kubectl did not read its configuration within {timeout:g} s.") from None
    except OSError as error:
        raise ClusterError(f"kubectl cannot be run: {error}") from error
    fields = done.stdout.decode(errors="replace").split("\n")[-3:]
    if done.returncode or len(fields) < 3 or not fields[1]:
        raise ClusterError(
            "kubectl has no cluster to use. Check KUBECONFIG and `kubectl config get-contexts`. "
            f"It said: {quotable(done.stderr) or 'nothing'}"
        )
    return Context(fields[0], without_credentials(fields[1]), fields[2] or "default")


class Proxy:
    """It starts in the background. Call `wait`, and `close` whatever happens."""

    def __init__(self, context: str | None, *, writes: bool, within: Path | None = None) -> None:
        command = kubectl(context)
        try:
            alone = Path(tempfile.gettempdir(), f"auditor-kube-{secrets.token_hex(6)}")
            self.socket = (within / "proxy" if within else alone) / "api"
            if len(os.fsencode(self.socket)) > _LONGEST_SOCKET_PATH:
                raise ClusterError(
                    f"{self.socket} is too long a path for a socket. Set TMPDIR to a shorter one."
                )
            # Rancher and other gateways give each cluster a path.
            command += ["proxy", f"--unix-socket={self.socket}", "--append-server-path"]
            command += [] if writes else [_NO_WRITES]
            self._log = tempfile.TemporaryFile()  # noqa: SIM115
            self._guard = subprocess.Popen(
                ["/bin/sh", "-c", _GUARD, "auditor-proxy", str(self.socket.parent), *command],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=self._log,
                start_new_session=True,
            )
        except OSError as error:
            raise ClusterError(f"kubectl proxy cannot start: {error}") from error

    def wait(self, timeout: float) -> None:
        """kubectl prints a line once it listens."""
        assert self._guard.stdout is not None
        output, deadline = self._guard.stdout.fileno(), time.monotonic() + timeout
        with selectors.DefaultSelector() as selector:
            selector.register(output, selectors.EVENT_READ)
            while time.monotonic() < deadline and selector.select(deadline - time.monotonic()):
                if not os.read(output, 4096):
                    raise ClusterError(
                        f"kubectl proxy did not start: {self.last_words() or 'it said nothing'}"
                    )
                if self.socket.exists():
                    return
        raise TimedOutError(f"kubectl proxy did not start within {timeout:g} s. {self.last_words()}".strip())

    def last_words(self) -> str:
        """What kubectl and its login plugin have complained of."""
        # A call that nothing waits for may fail after the log is closed.
        with suppress(OSError, ValueError):
            log = self._log.fileno()
            return quotable(os.pread(log, _LOG_TAIL, max(os.fstat(log).st_size - _LOG_TAIL, 0)))
        return ""

    def close(self) -> None:
        if self._guard.returncode is None:
            with suppress(OSError):
                os.killpg(self._guard.pid, signal.SIGKILL)
            # This returns when kubectl has let go of its output.
            self._guard.communicate()
            shutil.rmtree(self.socket.parent, ignore_errors=True)
            self._log.close()
