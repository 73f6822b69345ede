"""Disposable clusters for tests and benchmarks. A reaper ends them even if their user is killed."""

import json
import os
import shlex
import shutil
import subprocess
import tempfile
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeVar
from unittest.mock import patch

import psutil

from auditor.lab import cgroups
from auditor.lab.entries import PrivateEngine
from auditor.lab.session import Session
from auditor.naming import new_run_id
from auditor.runtimes.kubernetes.client import Client
from auditor.runtimes.kubernetes.errors import ClusterError
from auditor.runtimes.kubernetes.private_cluster.cluster import CONTROLLERS, PrivateCluster
from auditor.runtimes.kubernetes.private_cluster.node import IMAGE, Node, Settings
from harness.tools import TOOLS

T = TypeVar("T")
Object = dict[str, Any]

_RBAC = "rbac.authorization.k8s.io"

# What the kubelet gives a pod, in a mount namespace of the command's own.
_AS_POD = """
set -e
account=/var/run/secrets/kubernetes.io/serviceaccount
mount -t tmpfs tmpfs /var/run/
mkdir -p $account
cp "$1"/* $account
shift
unset KUBECONFIG
HOME=/var/run KUBERNETES_SERVICE_HOST=127.0.0.1 KUBERNETES_SERVICE_PORT=6443 exec "$@"
"""


def wait_for(what: str, condition: Callable[[], T | None], seconds: float = 180) -> T:
    """Its first true result. A call that the cluster refuses counts as not yet."""
    deadline = time.monotonic() + seconds
    while time.monotonic() < deadline:
        with suppress(ClusterError):
            if result := condition():
                return result
        time.sleep(0.1)
    raise TimeoutError(f"Waited {seconds:.0f} s for {what}.")


def pod(name: str, limits: Mapping[str, str] | None = None, **spec: Any) -> Object:
    """A sleeping pod, labelled `app=NAME`. It requests next to nothing, so that many fit on a node."""
    requests = {key: value for key, value in {"cpu": "1m", "memory": "1Mi"}.items() if key in (limits or {})}
    container = {"name": "app", "image": IMAGE, "resources": {"limits": limits or {}, "requests": requests}}
    return {
        "apiVersion": "v1",
        "kind": "Pod",
        "metadata": {"name": name, "labels": {"app": name}},
        "spec": {"containers": [container], "terminationGracePeriodSeconds": 1, **spec},
    }


def deployment(name: str, limits: Mapping[str, str] | None = None, replicas: int = 1, **spec: Any) -> Object:
    made = pod(name, limits, **spec)
    labels = made["metadata"]["labels"]
    template = {"metadata": {"labels": labels}, "spec": made["spec"]}
    return {
        "apiVersion": "apps/v1",
        "kind": "Deployment",
        "metadata": {"name": name},
        "spec": {"replicas": replicas, "selector": {"matchLabels": labels}, "template": template},
    }


def rule(verb: str, *resources: str, group: str = "") -> Object:
    return {"apiGroups": [group], "verbs": [verb], "resources": list(resources)}


@dataclass
class DisposableCluster:
    private: PrivateCluster
    # The administrator's.
    client: Client

    @property
    def environment(self) -> dict[str, str]:
        """With these, any process uses this cluster: the `kubectl` on their PATH enters its network."""
        folder = self.private.folder
        path = os.pathsep.join([str(folder / "bin"), os.environ["PATH"]])
        return {
            "KUBECONFIG": str(self.private.kubeconfig),
            "KUBECACHEDIR": str(folder / "cache"),
            "PATH": path,
        }

    def node(self, name: str) -> Node:
        return next(each for each in self.private.nodes if each.name == name)

    def kubectl(self, *arguments: str, stdin: str = "") -> str:
        command = [*self.private.prefix, str(TOOLS / "bin/kubectl"), *arguments]
        done = subprocess.run(command, input=stdin, capture_output=True, text=True)
        if done.returncode:
            raise RuntimeError(f"kubectl {' '.join(arguments)}: {done.stderr}")
        return done.stdout

    def apply(self, *objects: Object, namespace: str | None = None) -> None:
        options = ["--server-side", "--validate=false", *([f"--namespace={namespace}"] if namespace else [])]
        listed = {"apiVersion": "v1", "kind": "List", "items": objects}
        self.kubectl("apply", *options, "--filename=-", stdin=json.dumps(listed))

    def pods(self, selector: str = "", namespace: str = "default") -> list[Object]:
        pages = self.client.pages(f"/api/v1/namespaces/{namespace}/pods", Object, {"labelSelector": selector})
        return [each for page in pages for each in page]

    def wait_for_pods(self, selector: str = "", count: int = 1, namespace: str = "default") -> list[Object]:
        """The pods whose containers all run, once there are that many."""

        def running() -> list[Object] | None:
            found = [each for each in self.pods(selector, namespace) if _is_running(each)]
            return found if len(found) >= count else None

        try:
            return wait_for(f"{count} running pods of {selector or namespace}", running)
        except TimeoutError as error:
            error.add_note(self.kubectl("get", "pods,events", f"--namespace={namespace}"))
            error.add_note(self.private.failure() or "Every daemon runs.")
            raise

    def page_with(self, pod: Object) -> bytes:
        """Its node's cAdvisor page, once that has the pod's container."""
        kubelet = self.node(pod["spec"]["nodeName"]).kubelet
        wanted = pod["status"]["containerStatuses"][0]["containerID"].partition("://")[2].encode()

        def page() -> bytes | None:
            text = self.client.node_page(kubelet, "metrics/cadvisor")
            return text if wanted in text else None

        return wait_for("a container's cgroup", page)

    def cgroup_file(self, pod: Object, file: str, container: str | None = None) -> Path:
        """A file of the pod's cgroup or of one container's, to read or to edit behind the kubelet's back."""
        pattern = f"**/pod{pod['metadata']['uid']}"
        if container is not None:
            statuses = [*pod["status"]["containerStatuses"], *pod["status"].get("initContainerStatuses", ())]
            status = next(each for each in statuses if each["name"] == container)
            pattern += "/" + status["containerID"].partition("://")[2]
        return next(
            path for tree in cgroups.trees(self.private.cgroup) for path in tree.glob(f"{pattern}/{file}")
        )

    def set_limits(self, pod: Object, container: str | None = None, **limits: int | None) -> None:
        """Edit `cpu` (the quota, in microseconds), `memory` or `pids`, on cgroup v1 or v2. None lifts it."""
        unified = Path("/sys/fs/cgroup/cgroup.controllers").exists()
        for resource, amount in limits.items():
            if unified or resource == "pids":
                self.cgroup_file(pod, f"{resource}.max", container).write_text(str(amount or "max"))
            elif resource == "cpu":
                self.cgroup_file(pod, "cpu.cfs_quota_us", container).write_text(str(amount or -1))
            else:
                memory = self.cgroup_file(pod, "memory.limit_in_bytes", container)
                # Memory may never be above memory plus swap.
                for with_swap in memory.parent.glob("memory.memsw.limit_in_bytes"):
                    with_swap.write_text("-1")
                memory.write_text(str(amount or -1))

    def stop_kubelet(self, name: str) -> None:
        """Its pods go on running, and its Node stays ready."""
        assert self.private.launcher is not None
        for process in psutil.Process(self.private.launcher.pid).children(recursive=True):
            with suppress(psutil.NoSuchProcess):
                if f"--hostname-override={name}" in process.cmdline():
                    process.kill()
        wait_for(f"the end of {name}'s kubelet", (self.node(name).folder / "kubelet.ended").exists)

    def start_kubelet(self, name: str, settings: Settings | None = None) -> None:
        """After `stop_kubelet`, and with other settings if they are given."""
        node = self.node(name)
        node.settings = node.settings if settings is None else settings
        node.start_kubelet()
        wait_for(f"{name}'s kubelet", lambda: self.client.node_page(node.kubelet, "metrics/cadvisor"))

    def account(self, name: str, *rules: Object, namespace: str | None = None) -> str:
        """The token of a new service account with those rights, in one namespace or in all."""
        kind, home = "Role" if namespace else "ClusterRole", namespace or "default"
        common = {"apiVersion": f"{_RBAC}/v1", "metadata": {"name": name}}
        binding = {
            "kind": f"{kind}Binding",
            "roleRef": {"apiGroup": _RBAC, "kind": kind, "name": name},
            "subjects": [{"kind": "ServiceAccount", "name": name, "namespace": home}],
        }
        self.apply(
            common | {"apiVersion": "v1", "kind": "ServiceAccount"},
            common | {"kind": kind, "rules": rules},
            common | binding,
            namespace=home,
        )
        return self.token(name, home)

    def token(self, account: str, namespace: str = "default") -> str:
        path = f"/api/v1/namespaces/{namespace}/serviceaccounts/{account}/token"
        return str(json.loads(self.client.send("POST", path, body={"spec": {}}))["status"]["token"])

    def kubeconfig(self, contexts: Mapping[str, str | None]) -> Path:
        """A context for each token, or for the administrator where it is None. The first is current."""
        config = json.loads(self.private.kubeconfig.read_text())
        cluster, admin = config["clusters"][0]["name"], config["users"][0]["user"]
        config["users"] = [
            {"name": name, "user": {"token": token} if token else admin} for name, token in contexts.items()
        ]
        config["contexts"] = [
            {"name": name, "context": {"cluster": cluster, "user": name}} for name in contexts
        ]
        config["current-context"] = next(iter(contexts))
        path = Path(tempfile.mkdtemp(dir=self.private.folder), "kubeconfig")
        path.write_text(json.dumps(config))
        return path

    def as_pod(self, token: str) -> list[str]:
        """Put before a command, it shows that what a pod with this token would see, and no kubeconfig."""
        account = Path(tempfile.mkdtemp(dir=self.private.folder))
        (account / "token").write_text(token)
        (account / "namespace").write_text("default")
        shutil.copy(self.private.folder / "ca.crt", account)
        return [*self.private.prefix, "unshare", "--mount", "/bin/sh", "-c", _AS_POD, "sh", str(account)]


def _is_running(pod: Object) -> bool:
    statuses = pod["status"].get("containerStatuses")
    return bool(statuses) and all("running" in each["state"] for each in statuses)


def _write_kubectl(private: PrivateCluster) -> None:
    assert private.launcher is not None
    command = ["nsenter", f"--net=/proc/{private.launcher.pid}/ns/net", str(TOOLS / "bin/kubectl")]
    wrapper = private.folder / "bin/kubectl"
    wrapper.parent.mkdir()
    wrapper.write_text(f'#!/bin/sh\nexec {shlex.join(command)} "$@"\n')
    wrapper.chmod(0o755)


@contextmanager
def disposable_cluster(
    nodes: Sequence[Settings] = ({},),
    *,
    api_flags: Sequence[str] = (),
    controllers: Sequence[str] = CONTROLLERS,
) -> Iterator[DisposableCluster]:
    """`nodes` has the kubelet settings of n1, n2 and so on. With none, there is only a control plane."""
    journals = Path(tempfile.mkdtemp(prefix="auditor-harness-"))
    session = Session(new_run_id(), timeout=120, journals=journals)
    private = PrivateCluster(
        session.folder, session.name, nodes=nodes, api_flags=api_flags, controllers=controllers
    )
    try:
        session.journal.write(PrivateEngine(session.name))
        with patch.dict(os.environ, PATH=f"{TOOLS / 'bin'}{os.pathsep}{os.environ['PATH']}"):
            client = private.start(session.timeout)
        _write_kubectl(private)
        yield DisposableCluster(private, client)
    finally:
        left = [each for each in session.clean_up().objects if not each.absent]
        private.close()
        session.close(finished=True)
        shutil.rmtree(journals)
        if left:
            raise RuntimeError(f"A test cluster left something behind: {left}")
