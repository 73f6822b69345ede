"""A throwaway dockerd, with its own socket, data root, network namespace and cgroup parent."""

import os
import shutil
import subprocess
import sys
import time
from collections.abc import Sequence

from msgspec.structs import replace

from auditor.lab import cgroups
from auditor.lab.entries import PrivateEngine
from auditor.lab.errors import EngineError, UnreachableError
from auditor.lab.session import Session
from auditor.lab.stand_in import search_path
from auditor.model.host import Endpoint, Host
from auditor.runtimes.docker.client import Engine

_START_PATIENCE = 60.0
_LONGEST_SOCKET_PATH = 107
_NEEDS_LINUX = "A private engine needs Linux and root."

# It joins the cgroup before anything else, so the clean-up finds whatever follows. The mounts hide the
# system's containerd, and catch what dockerd writes outside its data root. The containerd image store
# always uses overlayfs, which cannot stand on every file system: not on another overlay, as in a container.
_LAUNCH = """
set -e
echo $$ > "$1/cgroup.procs"
layers=$2/data/containerd/daemon/io.containerd.snapshotter.v1.overlayfs
case $(stat -f -c %T "$2") in
    ext* | xfs | btrfs | tmpfs) ;;
    *)
        mkdir -p "$layers"
        # Unless its data root is a shared mount, dockerd makes one, which would hide the next.
        mount --bind --make-shared "$2/data" "$2/data"
        mount -t tmpfs tmpfs "$layers"
        ;;
esac
shift 2
mount -t tmpfs tmpfs /run
for folder in /etc/docker /opt/containerd; do
    parent=${folder%/*}
    if [ -d $folder ]; then
        mount -t tmpfs tmpfs $folder
    elif [ -d $parent ]; then
        mkdir -p /run$parent/up /run$parent/work
        mount -t overlay -o lowerdir=$parent,upperdir=/run$parent/up,workdir=/run$parent/work overlay $parent
    fi
done
ip link set lo up || busybox ip link set lo up || true
"$@" &
wait $!
"""
_WITHOUT_NETWORK = ("--bridge=none", "--iptables=false", "--ip-forward=false")


def obstacle() -> str | None:
    """Why no private engine can start here."""
    if sys.platform != "linux" or os.geteuid() != 0:
        return _NEEDS_LINUX
    for program, package in (("dockerd", "docker.io"), ("unshare", "util-linux")):
        if shutil.which(program, path=search_path()) is None:
            return f"A private engine needs {program} (on Debian and Ubuntu: apt-get install {package})."
    return None


def expected_host() -> Host:
    """What a private engine would say of this machine."""
    if sys.platform != "linux":
        raise EngineError(_NEEDS_LINUX)
    memory = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")
    name, cpus = os.uname().nodename, len(os.sched_getaffinity(0))
    return Host(endpoint=Endpoint("unix://"), private=True, name=name, cpus=cpus, memory_bytes=memory)


class Daemon:
    """The session's clean-up ends it, by emptying its cgroup."""

    def __init__(self, session: Session, *, network: bool = False, options: Sequence[str] = ()) -> None:
        self.folder = session.folder
        self.cgroup = session.name
        self.endpoint = Endpoint(f"unix://{self.folder}/docker.sock")
        self._session = session
        self.options = [*(() if network else _WITHOUT_NETWORK), *options]
        self.launcher: subprocess.Popen[bytes] | None = None

    def start(self) -> Engine:
        session = self._session
        if len(os.fsencode(self.folder / "docker.sock")) > _LONGEST_SOCKET_PATH:
            raise EngineError(f"{self.folder} is too long a path for a socket. Set TMPDIR to a shorter one.")
        session.journal.write(PrivateEngine(self.cgroup))
        try:
            self.launcher = self._launch()
        except OSError as error:
            raise EngineError(f"A private engine cannot start here: {error}") from error
        session.connections.callback(self.launcher.wait)
        session.connections.callback(self.launcher.kill)
        deadline = time.monotonic() + _START_PATIENCE
        while self.launcher.poll() is None and time.monotonic() < deadline:
            try:
                engine = session.connections.enter_context(Engine(self.endpoint, session.timeout))
            except UnreachableError:
                time.sleep(0.01)
            else:
                engine.host = replace(engine.host, private=True)
                return engine
        last_words = (self.folder / "dockerd.log").read_text(errors="replace").strip().splitlines()[-1:]
        raise EngineError(f"The private engine did not start: {''.join(last_words) or 'it said nothing'}")

    def _launch(self) -> subprocess.Popen[bytes]:
        cgroup = cgroups.daemon_cgroup(self.cgroup)
        cgroup.mkdir(parents=True, exist_ok=True)
        (self.folder / "daemon.json").write_text("{}")
        dockerd = [
            "dockerd",
            f"--config-file={self.folder}/daemon.json",
            f"--data-root={self.folder}/data",
            f"--host={self.endpoint.url}",
            f"--cgroup-parent=/{self.cgroup}",
            "--exec-opt=native.cgroupdriver=cgroupfs",
            *self.options,
        ]
        with (self.folder / "dockerd.log").open("ab") as log:
            return subprocess.Popen(
                [
                    "unshare",
                    "--net",
                    "--mount",
                    "--uts",
                    "/bin/sh",
                    "-c",
                    _LAUNCH,
                    "sh",
                    str(cgroup),
                    str(self.folder),
                    *dockerd,
                ],
                cwd="/",
                env={"PATH": search_path(), "HOME": str(self.folder)},
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                start_new_session=True,
            )
