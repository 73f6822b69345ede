"""Start a private cluster's daemons side by side, in namespaces that end with its cgroup."""

import os
import shlex
import shutil
import subprocess
import sys
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from auditor.lab import cgroups
from auditor.lab.stand_in import search_path, static_busybox
from auditor.model.timeouts import DEFAULT_TIMEOUT
from auditor.runtimes.http import unix_pool
from auditor.runtimes.kubernetes.client import Client
from auditor.runtimes.kubernetes.errors import ClusterError
from auditor.runtimes.kubernetes.private_cluster import fence, node
from auditor.runtimes.kubernetes.private_cluster.credentials import CONTEXT, SERVER, write_credentials
from auditor.runtimes.kubernetes.private_cluster.node import Node, Settings
from auditor.runtimes.kubernetes.proxy import Context
from auditor.runtimes.kubernetes.routes import Route

CONTROLLERS = (
    *("deployment", "replicaset", "statefulset", "daemonset", "job", "cronjob"),
    *("resourcequota", "garbagecollector", "namespace"),
)

# An emulated machine takes minutes. A daemon that fails is noticed at once.
_START_PATIENCE = 600.0
_LONGEST_SOCKET_PATH = 107
_REPLACED_ON_NODES = ("/run", "/var/lib", "/var/log")

# A program, and the package that has it.
_DEBIAN = {"unshare": "util-linux", "nsenter": "util-linux", "ip": "iproute2", "openssl": "openssl"}
_DEBIAN_FOR_NODES = {"runc": "runc"} | dict.fromkeys(
    ("containerd", "containerd-shim-runc-v2", "ctr"), "containerd"
)
_CONDA = {"etcd": "etcd", "kubectl": "kubernetes-client"} | dict.fromkeys(
    ("kube-apiserver", "kube-controller-manager", "kube-scheduler"), "kubernetes-server"
)
_CONDA_FOR_NODES = {"kubelet": "kubernetes-node"}

# It joins the cgroup before anything else, so the clean-up finds it. When the first process of a PID
# namespace ends, the kernel ends all the others, and the mounts and the network go with them.
_LAUNCH = """
echo $$ > "$1/cgroup.procs" || exit
shift
exec unshare --net --mount --uts --ipc --pid --kill-child --mount-proc /bin/sh cluster.sh "$@"
"""
_FUNCTIONS = """
set -e
umask 022
await() { until [ -e "$1" ]; do sleep 0.05; done; }
daemon() { log=$HOME/$1; shift; "$@" >>"$log.log" 2>&1 || true; : >"$log.ended"; }
"""
_ETCD = "etcd --data-dir=etcd --unsafe-no-fsync --heartbeat-interval=10 --election-timeout=50"
_API_SERVER = (
    "kube-apiserver --etcd-servers=http://127.0.0.1:2379 --bind-address=127.0.0.1"
    " --advertise-address=127.0.0.1 --authorization-mode=RBAC"
    " --endpoint-reconciler-type=none --service-cluster-ip-range=10.96.0.0/16"
    " --tls-cert-file=server.crt --tls-private-key-file=server.key --client-ca-file=ca.crt"
    " --kubelet-client-certificate=admin.crt --kubelet-client-key=admin.key"
    " --kubelet-certificate-authority=ca.crt --kubelet-preferred-address-types=InternalIP"
    " --service-account-issuer=https://localhost --service-account-key-file=tokens.key"
    " --service-account-signing-key-file=tokens.key"
    # No controller runs that would make service accounts, or lift a new node's taint.
    " --disable-admission-plugins=ServiceAccount,TaintNodesByCondition"
)
_AS_CLIENT = (
    "--kubeconfig=kubeconfig --leader-elect=false --secure-port=0 --kube-api-qps=200 --kube-api-burst=400"
)
# A socket in the folder is the one way in from outside the cluster's network.
_DOOR = "kubectl --kubeconfig=kubeconfig proxy --unix-socket=api.sock"


def obstacle(*, nodes: bool = True) -> str | None:
    """Why no private cluster can start here."""
    if sys.platform != "linux" or os.geteuid() != 0:
        return "A private cluster needs Linux and root."
    debian = _missing(_DEBIAN | (_DEBIAN_FOR_NODES if nodes else {}))
    if nodes and static_busybox() is None:
        debian["a static busybox"] = "busybox-static"
    conda = _missing(_CONDA | (_CONDA_FOR_NODES if nodes else {}))
    installers = {
        "On Debian and Ubuntu: apt-get install": debian,
        "With conda: conda install -c conda-forge": conda,
    }
    steps = [f"{how} {' '.join(sorted(set(what.values())))}." for how, what in installers.items() if what]
    if steps:
        return f"A private cluster needs {', '.join(debian | conda)} on PATH. {' '.join(steps)}"
    if nodes and (withheld := fence.withheld_controllers()):
        return (
            f"A kubelet needs the root cgroup to pass on {', '.join(withheld)}. To allow that: "
            f"echo {' '.join(f'+{each}' for each in withheld)} > /sys/fs/cgroup/cgroup.subtree_control"
        )
    return None


def _missing(packages: dict[str, str]) -> dict[str, str]:
    return {name: package for name, package in packages.items() if not shutil.which(name, path=search_path())}


def client_at(url: str, timeout: float) -> Client:
    route = Route("The private cluster", unix_pool(url.removeprefix("unix://")))
    return Client(Context(CONTEXT, SERVER), route, writes=True, timeout=timeout)


class PrivateCluster:
    """The caller has journalled `folder` and `cgroup`, removes both, and then calls `close`.

    `nodes` has the kubelet settings of each node. With none, there is only a control plane.
    """

    def __init__(
        self,
        folder: Path,
        cgroup: str,
        *,
        nodes: Sequence[Settings] = ({},),
        api_flags: Sequence[str] = (),
        controllers: Sequence[str] = CONTROLLERS,
    ) -> None:
        self.folder = folder.resolve() / "cluster"
        self.cgroup = cgroup
        self.kubeconfig = self.folder / "kubeconfig"
        self.nodes = [Node(self.folder, cgroup, number, each) for number, each in enumerate(nodes, 1)]
        self.launcher: subprocess.Popen[bytes] | None = None
        self._api_flags = api_flags
        self._controllers = controllers
        self._socket = self.folder / "api.sock"
        self.url = f"unix://{self._socket}"
        self._client: Client | None = None

    @property
    def prefix(self) -> list[str]:
        """Put before a command, it runs that in the cluster's network and with its kubeconfig."""
        assert self.launcher is not None
        variables = [f"KUBECONFIG={self.kubeconfig}", f"KUBECACHEDIR={self.folder}/cache"]
        return ["nsenter", f"--net=/proc/{self.launcher.pid}/ns/net", "env", *variables]

    def start(
        self, timeout: float = DEFAULT_TIMEOUT, furnish: Callable[[Client], None] = lambda client: None
    ) -> Client:
        """Returns the administrator's client, once every node is ready. `furnish` runs while they start."""
        self._check()
        try:
            self._write_files()
            self.launcher = self._launch()
            client = self._client = client_at(self.url, timeout)
            self._wait("its API server", lambda: client.send("GET", "/api/v1/namespaces/default"))
            # Not sooner: a client that finds no server backs off for longer than this takes.
            for each in self.nodes:
                each.start_kubelet()
            # The controller manager gives up if it has to wait ten seconds for this.
            self._wait("its API server", lambda: client.send("GET", "/healthz"))
            (self.folder / "healthy").touch()
            furnish(client)
            self._wait("its nodes", lambda: _ready_nodes(client) == len(self.nodes))
        except subprocess.CalledProcessError as error:
            raise ClusterError(
                f"A private cluster cannot start here: {error.cmd[0]} said {error.stderr!r}"
            ) from error
        except OSError as error:
            raise ClusterError(f"A private cluster cannot start here: {error}") from error
        return client

    def failure(self) -> str | None:
        """Which daemon has ended, with its last words. None is started again."""
        assert self.launcher is not None
        ended = [*self.folder.glob("*.ended"), *self.folder.glob("n*/*.ended")]
        if not ended and self.launcher.poll() is None:
            return None
        log = ended[0].with_suffix(".log") if ended else self.folder / "cluster.log"
        return f"Its {log.stem} ended: {_last_line(log)}"

    def close(self) -> None:
        if self._client is not None:
            self._client.close()
        if self.launcher is not None:
            self.launcher.kill()
            self.launcher.wait()

    def _check(self) -> None:
        if reason := obstacle(nodes=bool(self.nodes)):
            raise ClusterError(reason)
        if len(os.fsencode(self._socket)) > _LONGEST_SOCKET_PATH:
            raise ClusterError(f"{self.folder} is too long a path for a socket. Set TMPDIR to a shorter one.")
        if self.nodes and any(map(self.folder.is_relative_to, _REPLACED_ON_NODES)):
            raise ClusterError(f"A node cannot see {self.folder}. Set TMPDIR to a folder such as /tmp.")

    def _write_files(self) -> None:
        self.folder.mkdir(mode=0o700)
        write_credentials(self.folder, [each.address for each in self.nodes])
        if self.nodes and (busybox := static_busybox()):
            node.write_image(self.folder / "image.tar", busybox)
        for each in self.nodes:
            each.write_files()
        (self.folder / "node.sh").write_text(_FUNCTIONS + node.SCRIPT)
        (self.folder / "cluster.sh").write_text(_FUNCTIONS + fence.SCRIPT + self._daemons())

    def _daemons(self) -> str:
        lines = [
            "ip link set lo up",
            f"daemon etcd {_ETCD} &",
            f"daemon kube-apiserver {_API_SERVER} {shlex.join(self._api_flags)} &",
            f"daemon kubectl {_DOOR} &",
        ]
        for each in self.nodes:
            script = f"unshare --mount /bin/sh ../node.sh {each.name} {each.address}"
            lines.append(f"(cd {each.name}; daemon {each.name}/node {script}) &")
        lines.append("await healthy")
        if self._controllers:
            options = (
                f"--controllers={shlex.quote(','.join(self._controllers))} --flex-volume-plugin-dir=plugins"
            )
            lines.append(f"daemon kube-controller-manager kube-controller-manager {_AS_CLIENT} {options} &")
        if self.nodes:
            lines.append(f"daemon kube-scheduler kube-scheduler {_AS_CLIENT} &")
        return "\n".join([*lines, "wait", ""])

    def _launch(self) -> subprocess.Popen[bytes]:
        for name in (self.cgroup, *(each.cgroup for each in self.nodes)):
            fence.make_cgroup(name)
        daemons = cgroups.daemon_cgroup(self.cgroup)
        daemons.mkdir()
        own = [hierarchy / self.cgroup for hierarchy in fence.v1_hierarchies()]
        path = os.pathsep.join(str(Path(each).absolute()) for each in search_path().split(os.pathsep))
        with (self.folder / "cluster.log").open("ab") as log:
            return subprocess.Popen(
                ["/bin/sh", "-c", _LAUNCH, "auditor-cluster", daemons, *own],
                cwd=self.folder,
                env={"PATH": path, "HOME": str(self.folder)},
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                start_new_session=True,
            )

    def _wait(self, what: str, condition: Callable[[], object]) -> None:
        deadline = time.monotonic() + _START_PATIENCE
        while time.monotonic() < deadline:
            with suppress(ClusterError):
                if condition():
                    return
            if failure := self.failure():
                raise ClusterError(f"The private cluster did not start. {failure}")
            time.sleep(0.05)
        raise ClusterError(f"The private cluster did not start: {what} took over {_START_PATIENCE:g} s.")


def _ready_nodes(client: Client) -> int:
    return sum(
        (condition["type"], condition["status"]) == ("Ready", "True")
        for page in client.pages("/api/v1/nodes", dict[str, Any])
        for each in page
        for condition in each["status"].get("conditions", ())
    )


def _last_line(log: Path) -> str:
    return "".join(log.read_text(errors="replace").strip().splitlines()[-1:]) or "it said nothing"
