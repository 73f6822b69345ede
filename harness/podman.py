"""A disposable Podman service, with its own namespaces, storage and cgroup."""

import shutil
import subprocess
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from auditor.lab import cgroups
from auditor.lab.session import Session
from auditor.lab.stand_in import search_path
from auditor.naming import new_run_id
from auditor.runtimes.docker.private_engine import Daemon
from harness.engines import DisposableEngine, import_busybox

_CONFIGURATION = """
[containers]
# Raising them needs a capability that a build machine may lack.
default_ulimits = []
[engine]
cgroup_manager = "cgroupfs"
events_logger = "file"
runtime = "runc"
"""

# Podman has no option for the parent of its cgroups, so ours is mounted as the top of each hierarchy.
# The other mounts catch its locks and caches.
_LAUNCH = """
set -e
echo $$ > "$1/cgroup.procs"
name=$2
shift 2
for folder in /run /dev/shm /var/lib /var/cache /var/tmp /etc/cni; do
    [ ! -d $folder ] || mount -t tmpfs tmpfs $folder
done
mkdir /run/cgroup
for procs in /sys/fs/cgroup/cgroup.procs /sys/fs/cgroup/*/cgroup.procs; do
    top=${procs%/*}
    [ -f $procs ] && [ ! -L $top ] || continue
    mkdir -p $top/$name
    for file in cpuset.cpus cpuset.mems; do
        [ ! -f $top/$file ] || cat $top/$file > $top/$name/$file
    done
    # runc is misled by a mount that is only covered, and not gone.
    mount --bind $top/$name /run/cgroup
    umount $top
    mount --move /run/cgroup $top
    [ $top != /sys/fs/cgroup ] || break
done
ip link set lo up
"$@" &
wait $!
"""


class _PodmanService(Daemon):
    def _launch(self) -> subprocess.Popen[bytes]:
        cgroup = cgroups.daemon_cgroup(self.cgroup)
        cgroup.mkdir(parents=True, exist_ok=True)
        configuration = Path(self.folder, "containers.conf")
        configuration.write_text(_CONFIGURATION)
        podman = ["podman", f"--root={self.folder}/data", "system", "service", "--time=0", self.endpoint.url]
        isolated = ["unshare", "--net", "--mount", "--uts", "--ipc", "/bin/sh", "-c", _LAUNCH, "sh"]
        with (self.folder / "dockerd.log").open("ab") as log:
            return subprocess.Popen(
                [*isolated, str(cgroup), self.cgroup, *podman],
                # It drops a file here whenever a container runs out of memory.
                cwd=self.folder,
                env={"PATH": search_path(), "HOME": str(self.folder), "CONTAINERS_CONF": str(configuration)},
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                start_new_session=True,
            )


@contextmanager
def disposable_podman(*, busybox: bool = True) -> Iterator[DisposableEngine]:
    """Its Docker-compatible socket. `busybox` caches the image in it."""
    with tempfile.TemporaryDirectory(prefix="auditor-harness-") as journals:
        session = Session(new_run_id(), timeout=120, journals=Path(journals))
        try:
            daemon = _PodmanService(session)
            client = daemon.start()
            if busybox:
                import_busybox(client)
            yield DisposableEngine(daemon, client)
        finally:
            left = [each for each in session.clean_up().objects if not each.absent]
            session.close(finished=True)
    if left:
        raise RuntimeError(f"A test Podman left something behind: {left}")


@contextmanager
def rootless_podman() -> Iterator[str]:
    """The address of a service that runs as `nobody`, with no systemd session. It is for questions only."""
    with tempfile.TemporaryDirectory(prefix="auditor-harness-") as folder:
        shutil.chown(folder, "nobody")
        Path(folder, "containers.conf").write_text(_CONFIGURATION)
        socket = Path(folder, "podman.sock")
        # Its own PID namespace also ends the pause process that it leaves.
        fenced = [
            "unshare",
            "--net",
            "--pid",
            "--kill-child",
            "--mount-proc",
            "runuser",
            "-u",
            "nobody",
            "--",
        ]
        settings = [f"{name}={folder}" for name in ("HOME", "XDG_RUNTIME_DIR", "TMPDIR")]
        podman = ["podman", "--storage-driver=vfs", "system", "service", "--time=60", f"unix://{socket}"]
        with subprocess.Popen(
            [*fenced, "env", *settings, f"CONTAINERS_CONF={folder}/containers.conf", *podman],
            cwd=folder,
            env={"PATH": search_path()},
        ) as service:
            try:
                while not socket.exists() and service.poll() is None:
                    time.sleep(0.02)
                yield f"unix://{socket}"
            finally:
                service.kill()
