"""A throwaway one-node Nomad, on a private engine of its own.

Its docker driver removes what it takes for its own, so it never gets an engine that anybody else uses. The
agent has its own network (loopback only), process and mount namespaces. Nomad ignores `cgroup_parent`, so a
cgroup of the engine's is mounted over each tree that it writes to. It lives in the engine's cgroup and
folder, and so the engine's clean-up ends it, even if its user is killed.
"""

import json
import os
import shutil
import subprocess
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, TypeVar

from auditor.lab import cgroups
from auditor.lab.stand_in import search_path
from harness.engines import DisposableEngine, disposable_engine, import_busybox
from harness.tools import TOOLS

T = TypeVar("T")

# Nomad always pulls a `latest` tag.
IMAGE = "busybox:1"
_CGROUPS = Path("/sys/fs/cgroup")
_TREES = ("cpu", "cpuset", "memory", "freezer")
_PATIENCE = 120.0
CAN_BE_FENCED = (_CGROUPS / "cpuset").is_dir()

_JOIN = 'echo $$ > "$1/cgroup.procs"; shift; exec "$@"'
_UNSHARE = ("unshare", "--net", "--mount", "--pid", "--fork", "--kill-child", "--mount-proc")
_FENCE = f"""
ip link set lo up
for tree in {" ".join(_TREES)}; do mount --rbind "{_CGROUPS}/$tree/$1" "{_CGROUPS}/$tree"; done
exec nomad agent -dev "-config=$2"
"""
_CONFIGURATION = """
name                 = "node-1"
data_dir             = "%(folder)s/data"
log_level            = "INFO"
disable_update_check = true
acl { enabled = true }
consul {
  auto_advertise   = false
  server_auto_join = false
  client_auto_join = false
}
client {
  options = {
    "fingerprint.denylist" = "env_aws,env_gce,env_azure,env_digitalocean,consul,vault"
    "driver.allowlist"     = "docker"
  }
}
plugin "docker" {
  config {
    endpoint               = "%(engine)s"
    disable_log_collection = true
    gc {
      image = false
      dangling_containers { enabled = false }
    }
  }
}
"""


def wait_for(what: str, look: Callable[[], T | None]) -> T:
    deadline = time.monotonic() + _PATIENCE
    while not (found := look()):
        if time.monotonic() > deadline:
            raise TimeoutError(f"Waited in vain for {what}.")
        time.sleep(0.2)
    return found


class DisposableNomad:
    """ACLs are on. `environment` has the management token."""

    def __init__(self, engine: DisposableEngine) -> None:
        self.engine = engine
        self.folder = engine.daemon.folder / "nomad"
        (self.folder / "tmp").mkdir(parents=True)
        self.environment = {
            "PATH": os.pathsep.join((str(TOOLS / "bin"), search_path())),
            "HOME": str(self.folder),
            "CHECKPOINT_DISABLE": "1",
            "NOMAD_ADDR": "http://127.0.0.1:4646",
            "DOCKER_HOST": engine.url,
        }
        if shutil.which("nomad", path=self.environment["PATH"]) is None:
            raise RuntimeError("This needs nomad. `make test` installs it.")
        self.process = self._launch()
        # What goes in front of a command, for it to run in the agent's network.
        self.entrance = ["nsenter", f"--target={self.process.pid}", "--net", "--"]

    def _launch(self) -> subprocess.Popen[bytes]:
        own = f"{self.engine.daemon.cgroup}/nomad-agent"
        for tree in _TREES:
            (_CGROUPS / tree / own).mkdir(parents=True)
        # A new cpuset is empty, and takes no process until it is filled.
        for cpuset in ((_CGROUPS / "cpuset" / own).parent, _CGROUPS / "cpuset" / own):
            for name in ("cpuset.cpus", "cpuset.mems"):
                (cpuset / name).write_text((cpuset.parent / name).read_text())
        (_CGROUPS / "cpuset" / own / "docker").mkdir()
        settings = self.folder / "agent.hcl"
        settings.write_text(_CONFIGURATION % {"folder": self.folder, "engine": self.engine.url})
        join = ["/bin/sh", "-ec", _JOIN, "sh", str(cgroups.daemon_cgroup(self.engine.daemon.cgroup))]
        with (self.folder / "log").open("wb") as log:
            return subprocess.Popen(
                [*join, *_UNSHARE, "/bin/sh", "-ec", _FENCE, "sh", own, str(settings)],
                cwd="/",
                env=self.environment | {"TMPDIR": str(self.folder / "tmp")},
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                start_new_session=True,
            )

    def wait_until_ready(self) -> None:
        def is_registered() -> bool:
            log = (self.folder / "log").read_text(errors="replace")
            if self.process.poll() is not None:
                raise RuntimeError(f"Nomad did not start: {log[-2000:]}")
            return "node registration complete" in log

        wait_for("Nomad's node", is_registered)
        self.environment["NOMAD_TOKEN"] = json.loads(self.nomad("acl", "bootstrap", "-json"))["SecretID"]

    def inside(self, *command: str, stdin: str = "", **environment: str) -> subprocess.CompletedProcess[str]:
        """Run a command in the agent's network, where its loopback address is the agent's."""
        return subprocess.run(
            [*self.entrance, *command],
            cwd=self.folder,
            env=self.environment | environment,
            input=stdin,
            capture_output=True,
            text=True,
            timeout=_PATIENCE,
        )

    def nomad(self, *arguments: str, stdin: str = "") -> str:
        done = self.inside("nomad", *arguments, stdin=stdin)
        if done.returncode:
            raise RuntimeError(f"nomad {' '.join(arguments)} failed: {done.stderr or done.stdout}")
        return done.stdout

    def get(self, path: str) -> Any:
        return json.loads(self.nomad("operator", "api", "-X", "GET", path))

    def token(self, name: str, policy: str) -> str:
        self.nomad("acl", "policy", "apply", name, "-", stdin=policy)
        return str(json.loads(self.nomad("acl", "token", "create", "-json", f"-policy={name}"))["SecretID"])


@contextmanager
def disposable_nomad() -> Iterator[DisposableNomad]:
    if not CAN_BE_FENCED:
        raise RuntimeError("A throwaway Nomad can be fenced in only on cgroup v1.")
    agent = None
    try:
        with disposable_engine(busybox=False) as engine:
            import_busybox(engine.client, IMAGE)
            agent = DisposableNomad(engine)
            agent.wait_until_ready()
            yield agent
    finally:
        if agent is not None:
            agent.process.wait(_PATIENCE)
