"""The client and a real kubectl, against a server on loopback that misbehaves."""

import gzip
import json
import os
import shutil
import signal
import ssl
import subprocess
import sys
import threading
import time
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from types import SimpleNamespace
from urllib.parse import parse_qs, urlsplit

import psutil
import pytest

from auditor.runtimes.kubernetes.client import Kubelet, connect
from auditor.runtimes.kubernetes.errors import (
    ClusterError,
    ExpiredError,
    ForbiddenError,
    RefusedError,
    TimedOutError,
    UnavailableError,
    UnreachableError,
    quotable,
)
from harness.clusters import wait_for
from harness.kubelet_cases import recorded

pytestmark = pytest.mark.system

SECRET = "s3cr3tS3cr3tS3cr3t99"


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        self.server.requests.append(self)
        status, body, headers = (
            self.server.replies.pop(0) if len(self.server.replies) > 1 else self.server.replies[0]
        )
        data = body if isinstance(body, bytes) else json.dumps(body).encode()
        self.send_response(status)
        for name, value in ({"Content-Length": len(data)} | headers).items():
            self.send_header(name, value)
        self.end_headers()
        with suppress(OSError):
            for piece in [data[n : n + 1] for n in range(len(data))] if "Trickle" in headers else [data]:
                self.wfile.write(piece)
                time.sleep(float(headers.get("Trickle", 0)))

    def log_message(self, *_):
        pass


@contextmanager
def serving(tls=None):
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.requests, server.replies = [], [page()]
        if tls:
            server.socket = tls.wrap_socket(server.socket, server_side=True)
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        try:
            yield server
        finally:
            server.shutdown()


def page(*items, resume=""):
    return 200, {"metadata": {"continue": resume}, "items": items}, {}


def failure(code, resume="", **headers):
    return code, {"kind": "Status", "code": code, "message": "no", "metadata": {"continue": resume}}, headers


def write_kubeconfig(url, user=None):
    config = {
        "clusters": [{"name": "mock", "cluster": {"server": url}}],
        "users": [{"name": "mock", "user": user or {}}],
        "contexts": [{"name": "mock", "context": {"cluster": "mock", "user": "mock", "namespace": "shop"}}],
        "current-context": "mock",
    }
    Path(os.environ["KUBECONFIG"]).write_text(json.dumps(config))


@pytest.fixture
def temporary(tmp_path_factory, monkeypatch):
    folder = tmp_path_factory.mktemp("t")
    monkeypatch.setenv("TMPDIR", str(folder))
    monkeypatch.setattr("tempfile.tempdir", str(folder))
    return folder


@pytest.fixture
def server(tmp_path, monkeypatch, temporary):
    monkeypatch.setenv("KUBECONFIG", str(tmp_path / "kubeconfig"))
    with serving() as started:
        write_kubeconfig(f"http://127.0.0.1:{started.server_port}")
        yield started
    assert list(temporary.iterdir()) == []


@pytest.fixture
def client(server):
    with connect() as connected:
        yield connected


def listed(client):
    return [each for page in client.pages("/api/v1/pods", int) for each in page]


def test_replies_are_asked_for_and_read_in_gzip(server, client):
    server.replies = [(200, gzip.compress(b"page"), {"Content-Encoding": "gzip"})]
    assert client.node_page(Kubelet("n1"), "configz") == b"page"
    assert server.requests[0].headers["Accept-Encoding"] == "gzip"


def test_a_gateways_path_is_kept(server):
    write_kubeconfig(f"http://user:{SECRET}@127.0.0.1:{server.server_port}/k8s/clusters/c-1")
    with connect() as client:
        assert listed(client) == []
    assert server.requests[0].path == "/k8s/clusters/c-1/api/v1/pods?limit=500"
    assert client.context == ("mock", f"http://127.0.0.1:{server.server_port}/k8s/clusters/c-1", "shop")


def test_a_busy_server_is_given_the_pause_that_it_asks_for(server, client, monkeypatch):
    pauses = []
    monkeypatch.setattr(
        "auditor.runtimes.kubernetes.routes.time",
        SimpleNamespace(monotonic=time.monotonic, sleep=pauses.append),
    )
    server.replies = [page(1, resume="a"), failure(429, **{"Retry-After": "7"}), failure(429), page(2)]
    assert listed(client) == [1, 2]
    assert pauses == [7, 1]


@pytest.mark.parametrize("pause", ["0", "3600"])
def test_a_server_that_stays_busy_ends_the_call_at_its_deadline(server, client, pause):
    server.replies, client.timeout = [failure(429, **{"Retry-After": pause})], 1
    with pytest.raises((UnavailableError, TimedOutError)):
        listed(client)


def test_an_expired_list_goes_on_from_where_the_server_says(server, client):
    server.replies = [page(1, resume="a"), failure(410, resume="b"), page(resume="c"), page(2)]
    assert listed(client) == [1, 2]
    resumed = [parse_qs(urlsplit(each.path).query).get("continue") for each in server.requests]
    assert resumed == [None, ["a"], ["b"], ["c"]]


@pytest.mark.parametrize(
    ("second", "error"),
    [
        (failure(410), ExpiredError),
        (failure(410, resume="b"), ExpiredError),
        (failure(500, **{"Audit-Id": "1"}), UnavailableError),
        (page(1, resume="a"), ClusterError),
        (page("text"), ClusterError),
        ((200, {}, {}), ClusterError),
        ((200, b"<html>Sign in</html>", {}), ClusterError),
        ((200, b'{"items": [', {"Content-Length": 99}), UnreachableError),
        ((200, b"not gzip", {"Content-Encoding": "gzip"}), UnreachableError),
        ((302, b"", {"Location": "/login"}), RefusedError),
        ((404, b"no such route", {}), RefusedError),
    ],
)
def test_a_list_that_breaks_off_is_an_error(server, client, second, error):
    server.replies = [page(1, resume="a"), second]
    with pytest.raises(ClusterError) as caught:
        listed(client)
    assert type(caught.value) is error


def test_a_reply_that_trickles_in_is_given_up_on(server, client):
    server.replies, client.timeout = [(200, b" " * 5000, {"Trickle": "0.05"})], 0.5
    with pytest.raises(TimedOutError, match=r"mock did not answer within 0\.5 s"):
        listed(client)
    server.replies, client.timeout = [page(1)], 30
    assert listed(client) == [1]


@pytest.mark.parametrize(
    ("name", "error"),
    [
        ("forbidden", ForbiddenError),
        ("kubelet-unreachable", UnavailableError),
        ("loopback-node", RefusedError),
    ],
)
def test_the_recorded_refusals_of_a_nodes_page(server, client, name, error):
    status = recorded("errors", name)
    server.replies = [(status["code"], status, {})]
    with pytest.raises(RefusedError) as caught:
        client.node_page(Kubelet("n1"), "metrics/cadvisor")
    assert (type(caught.value), caught.value.http_status) == (error, status["code"])


def test_a_cluster_that_is_down_is_unreachable(server, client):
    server.shutdown()
    server.server_close()
    with pytest.raises(UnreachableError, match=r"mock cannot be reached: .*connection refused"):
        listed(client)


def login_plugin(script):
    command = {"command": "/bin/sh", "args": ["-c", script], "interactiveMode": "Never"}
    return {"exec": {"apiVersion": "client.authentication.k8s.io/v1", **command}}


def test_a_failed_login_is_explained_without_its_secret(server):
    plugin = login_plugin(f"echo 'The session {SECRET} has expired, password=hunter2' >&2; exit 1")
    write_kubeconfig(f"https://127.0.0.1:{server.server_port}", plugin)
    with connect() as client, pytest.raises(UnreachableError) as caught:
        listed(client)
    assert "The session [hidden] has expired, password=[hidden]" in str(caught.value)


@pytest.mark.parametrize(
    "text",
    [
        "https://me:hunter2@host/",
        "Authorization: Bearer hunter2",
        '{"token": "a hunter2"}',
        f"hunter2.{SECRET}",
    ],
)
def test_secrets_and_terminal_codes_are_not_quoted(text):
    said = quotable(f"\x1b[2Jbefore {text} after".encode())
    assert ("hunter2" in said, "\x1b" in said, said.endswith(" after")) == (False, False, True)


def test_an_unknown_context_is_named(server):
    with pytest.raises(ClusterError, match=r"kubectl has no cluster to use.*--other"):
        connect("--other")


def test_a_missing_kubectl_comes_with_how_to_get_it(server, monkeypatch):
    monkeypatch.setenv("PATH", "")
    with pytest.raises(ClusterError, match=r"needs kubectl.*kubernetes\.io/docs/tasks/tools"):
        connect()


def test_a_proxy_that_cannot_start_gives_kubectls_reason(server):
    write_kubeconfig(
        f"https://127.0.0.1:{server.server_port}", {"client-certificate": "/absent.crt", "client-key": "/k"}
    )
    with pytest.raises(ClusterError, match=r"absent\.crt"):
        connect()


FROM_A_THREAD = """
from concurrent.futures import ThreadPoolExecutor
from auditor.runtimes.kubernetes.client import connect
with ThreadPoolExecutor() as pool:
    client = pool.submit(connect).result()
print(client.send("GET", "/api").decode(), flush=True)
input()
client.close()
"""


def is_alive(process):
    with suppress(psutil.NoSuchProcess):
        return process.status() != psutil.STATUS_ZOMBIE
    return False


@pytest.mark.parametrize("ending", [None, signal.SIGKILL, signal.SIGTERM])
def test_the_proxy_outlives_its_thread_and_never_its_process(
    server, temporary, tmp_path, monkeypatch, ending
):
    # Some installations start the real kubectl as a child.
    (tmp_path / "kubectl").write_text(f'#!/bin/sh\n"{shutil.which("kubectl")}" "$@"\nexit $?\n')
    (tmp_path / "kubectl").chmod(0o755)
    monkeypatch.setenv("PATH", f"{tmp_path}{os.pathsep}{os.environ['PATH']}")
    command = [sys.executable, "-c", FROM_A_THREAD]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, process_group=0) as owner:
        assert b"items" in owner.stdout.readline()
        children, (folder,) = psutil.Process(owner.pid).children(recursive=True), temporary.iterdir()
        assert (len(children), folder.stat().st_mode & 0o777) == (3, 0o700)
        if ending:
            os.killpg(owner.pid, ending)
        else:
            owner.communicate(b"\n")
    wait_for("the proxy's end", lambda: not folder.exists() and not any(map(is_alive, children)), 30)


def self_signed(folder, name):
    request = "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 1"
    files = ["-subj", f"/CN={name}", "-keyout", f"{name}.key", "-out", f"{name}.crt"]
    command = [*request.split(), "-addext", "subjectAltName=IP:127.0.0.1", *files]
    subprocess.run(command, cwd=folder, check=True, capture_output=True)
    context = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    context.load_cert_chain(folder / f"{name}.crt", folder / f"{name}.key")
    return context


def test_a_pods_token_is_read_afresh_and_goes_only_to_a_verified_kubelet(tmp_path, monkeypatch):
    with serving(self_signed(tmp_path, "ca")) as api, serving(self_signed(tmp_path, "other")) as stranger:
        monkeypatch.setattr("auditor.runtimes.kubernetes.routes._SERVICE_ACCOUNT", tmp_path)
        monkeypatch.delenv("KUBECONFIG", raising=False)
        monkeypatch.setenv("HOME", str(tmp_path))
        monkeypatch.setenv("KUBERNETES_SERVICE_HOST", "127.0.0.1")
        monkeypatch.setenv("KUBERNETES_SERVICE_PORT", str(api.server_port))
        (tmp_path / "namespace").write_text("shop")
        (tmp_path / "token").write_text("old")
        kubelet = Kubelet("n1", "127.0.0.1", stranger.server_port)
        with connect() as client:
            listed(client)
            (tmp_path / "token").write_text("new\n")
            listed(client)
            with pytest.raises(UnreachableError, match="The token was not sent"):
                client.node_page(kubelet, "configz")
            with pytest.raises(UnreachableError, match="no address"):
                client.node_page(Kubelet("n1"), "configz")
        assert [each.headers["Authorization"] for each in api.requests] == ["Bearer old", "Bearer new"]
        assert stranger.requests == []
        with connect(verify_kubelets=False) as client:
            client.node_page(kubelet, "configz")
        assert [each.path for each in stranger.requests] == ["/configz"]
