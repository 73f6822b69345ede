"""A real Kubernetes API server with its controllers, and no nodes, on the loopback of a private network."""

import http.client
import json
import os
import secrets
import ssl
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any

from harness.tools import apt_install, conda_install

_PROGRAMS = {
    "etcd": "etcd",
    "kube-apiserver": "kubernetes-server=1.34",
    "kube-controller-manager": "kubernetes-server=1.34",
}
_CONTROLLERS = "resourcequota,deployment,replicaset,statefulset,job"
_ADDRESS, _PORT = "127.0.0.1", 6443
_ISOLATED = "AUDITOR_APISERVER_ISOLATED"


class ApiServer:
    def __init__(self, token: str, authority: Path) -> None:
        context = ssl.create_default_context(cafile=authority)
        self._connection = http.client.HTTPSConnection(_ADDRESS, _PORT, context=context, timeout=120)
        self._token = token

    def send(self, method: str, path: str, body: object = None) -> tuple[bool, Any]:
        """Whether the server took it, and its reply."""
        media = "application/merge-patch+json" if method == "PATCH" else "application/json"
        headers = {"Authorization": f"Bearer {self._token}", "Content-Type": media}
        self._connection.request(method, path, None if body is None else json.dumps(body), headers)
        response = self._connection.getresponse()
        return response.status < 300, json.load(response)

    def expect(self, method: str, path: str, body: object = None) -> Any:
        taken, reply = self.send(method, path, body)
        if not taken:
            raise RuntimeError(f"{method} {path}: {reply.get('message')}")
        return reply

    def ready(self) -> bool:
        try:
            return self.send("GET", "/api/v1/namespaces/default")[0]
        except OSError:
            self._connection.close()
            return False


def wait_for(what: str, condition: Callable[[], object], seconds: float = 180) -> None:
    deadline = time.monotonic() + seconds
    while not condition():
        if time.monotonic() > deadline:
            raise TimeoutError(f"Waited {seconds:.0f} s for {what}.")
        time.sleep(0.5)


def isolate(module: str) -> None:
    """Install the servers, then run `module` again in network and process namespaces that end with it."""
    if _ISOLATED in os.environ:
        return
    apt_install({"ip": "iproute2", "openssl": "openssl", "unshare": "util-linux"})
    conda_install("kubernetes", _PROGRAMS)
    unshare = ["unshare", "--net", "--pid", "--kill-child", *(["--map-root-user"] if os.geteuid() else [])]
    command = [*unshare, sys.executable, "-m", module, *sys.argv[1:]]
    sys.stdout.flush()
    os.execvpe("unshare", command, os.environ | {_ISOLATED: "1"})


@contextmanager
def api_server() -> Iterator[ApiServer]:
    """Call `isolate` first: the servers take fixed ports, and etcd has no password."""
    if _ISOLATED not in os.environ:
        raise RuntimeError("The API server starts only in a network namespace of its own.")
    programs = conda_install("kubernetes", _PROGRAMS)
    subprocess.run(["ip", "link", "set", "lo", "up"], check=True)
    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="auditor-apiserver-")))

        def start(program: str, *arguments: str) -> None:
            log = stack.enter_context((folder / f"{program}.log").open("wb"))
            process = subprocess.Popen([programs / program, *arguments], cwd=folder, stdout=log, stderr=log)
            stack.callback(process.wait)
            stack.callback(process.kill)

        token, authority = secrets.token_hex(16), folder / "certs" / "apiserver.crt"
        _write_credentials(folder, token, authority)
        start("etcd", "--data-dir=etcd", "--unsafe-no-fsync")
        start(
            "kube-apiserver",
            f"--etcd-servers=http://{_ADDRESS}:2379",
            "--cert-dir=certs",
            "--token-auth-file=tokens.csv",
            f"--bind-address={_ADDRESS}",
            f"--advertise-address={_ADDRESS}",
            "--endpoint-reconciler-type=none",
            "--service-cluster-ip-range=10.96.0.0/16",
            "--service-account-issuer=https://localhost",
            "--service-account-key-file=signing.key",
            "--service-account-signing-key-file=signing.key",
            "--disable-admission-plugins=ServiceAccount",
        )
        wait_for("the API server's certificate", authority.with_suffix(".key").exists)
        server = ApiServer(token, authority)
        wait_for("the API server", server.ready)
        start(
            "kube-controller-manager",
            "--kubeconfig=kubeconfig",
            "--leader-elect=false",
            "--secure-port=0",
            f"--controllers={_CONTROLLERS}",
            "--kube-api-qps=200",
            "--kube-api-burst=400",
        )
        yield server


def _write_credentials(folder: Path, token: str, authority: Path) -> None:
    subprocess.run(
        ["openssl", "genrsa", "-out", folder / "signing.key", "2048"], check=True, capture_output=True
    )
    (folder / "tokens.csv").write_text(f"{token},admin,1,system:masters\n")
    cluster = {"server": f"https://{_ADDRESS}:{_PORT}", "certificate-authority": str(authority)}
    configuration = {
        "apiVersion": "v1",
        "kind": "Config",
        "clusters": [{"name": "lab", "cluster": cluster}],
        "users": [{"name": "lab", "user": {"token": token}}],
        "contexts": [{"name": "lab", "context": {"cluster": "lab", "user": "lab"}}],
        "current-context": "lab",
    }
    (folder / "kubeconfig").write_text(json.dumps(configuration))
