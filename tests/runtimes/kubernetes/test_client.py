"""The client against a real cluster."""

import json
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import msgspec
import pytest

from auditor.kernel.cadvisor import parse
from auditor.runtimes.kubernetes.client import Kubelet, connect
from auditor.runtimes.kubernetes.errors import ClusterError, ForbiddenError, NotFoundError, RefusedError
from auditor.runtimes.kubernetes.routes import Request
from harness.clusters import pod, rule, wait_for

pytestmark = pytest.mark.system

MAPS = "/api/v1/namespaces/default/configmaps"
IN_A_POD = """
import json, os
from auditor.runtimes.kubernetes.client import Kubelet, connect
from auditor.runtimes.kubernetes.errors import ClusterError

def attempt(call):
    try:
        return call().decode()
    except ClusterError as error:
        return f"{type(error).__name__}: {error}"

os.environ["PATH"] = ""
with connect() as client:
    kubelet, pages = Kubelet("n1", "192.0.2.1"), ("metrics/cadvisor", "configz")
    print(json.dumps({
        "nodes": attempt(lambda: client.send("GET", "/api/v1/nodes")),
        "write": attempt(lambda: client.send("DELETE", "/api/v1/namespaces/default/configmaps/none")),
        **{page: attempt(lambda: client.node_page(kubelet, page)) for page in pages},
    }))
"""


class Metadata(msgspec.Struct):
    name: str


class Named(msgspec.Struct):
    metadata: Metadata


def test_a_list_comes_in_typed_pages_to_many_threads(cluster):
    names = [f"paged-{number}" for number in range(5)]
    for name in names:
        cluster.client.send("POST", MAPS, body={"metadata": {"name": name, "labels": {"paged": "yes"}}})
    with connect() as client, ThreadPoolExecutor(8) as pool:

        def listed(_):
            pages = client.pages(MAPS, Named, {"labelSelector": "paged=yes"}, size=2)
            return [[each.metadata.name for each in page] for page in pages if page]

        assert list(pool.map(listed, range(24))) == [[names[:2], names[2:4], names[4:]]] * 24
        assert client.context == ("private", "https://127.0.0.1:6443", "default")
        with pytest.raises(NotFoundError):
            client.get(f"{MAPS}/absent", Named)


def test_writes_are_refused_twice_unless_they_were_asked_for(cluster):
    body = {"metadata": {"name": "written"}}
    with connect() as client:
        with pytest.raises(ClusterError, match="only reads"):
            client.send("POST", MAPS, body=body)
        for method in ("POST", "PUT", "PATCH", "DELETE"):
            with pytest.raises(RefusedError, match="403: Forbidden"):
                client._route.call(Request(method, MAPS, json.dumps(body).encode()), 30)
    with connect(writes=True) as client:
        client.send("POST", MAPS, body=body)
        client.send(
            "PATCH", f"{MAPS}/written", body={"data": {"a": "b"}}, media="application/merge-patch+json"
        )
        assert client.get(f"{MAPS}/written", dict)["data"] == {"a": "b"}


def test_each_context_has_its_own_rights_and_a_missing_one_is_named(cluster, monkeypatch):
    token = cluster.account("lister", rule("list", "pods"), namespace="default")
    monkeypatch.setenv(
        "KUBECONFIG", str(cluster.kubeconfig({"narrow": token, "admin": None, "stale": "wrong"}))
    )
    with connect() as narrow, connect("admin") as admin, connect("stale") as stale:
        assert (narrow.context.name, admin.context.name) == ("narrow", "admin")
        table = parse(admin.node_page(Kubelet("n1"), "metrics/cadvisor"))
        assert (table.scrape_error, table.by_path["/"].memory) == (False, "max")
        assert table.machine_memory > 0
        wait_for("the role", lambda: list(narrow.pages("/api/v1/namespaces/default/pods", Named)))
        with pytest.raises(ForbiddenError, match="get nodes/proxy across the cluster"):
            narrow.node_page(Kubelet("n1"), "configz")
        with pytest.raises(ForbiddenError) as caught:
            list(narrow.pages("/apis/apps/v1/namespaces/default/deployments", Named))
        missing = caught.value
        assert (missing.verb, missing.resource, missing.group) == ("list", "deployments", "apps")
        assert missing.namespace == "default"
        with pytest.raises(RefusedError, match="Log in again"):
            stale.get("/api/v1/nodes/n1", Named)


def test_a_refusal_by_admission_is_not_a_missing_right(cluster):
    labels = {"pod-security.kubernetes.io/enforce": "restricted"}
    cluster.client.send("POST", "/api/v1/namespaces", body={"metadata": {"name": "strict", "labels": labels}})
    with pytest.raises(RefusedError, match="violates PodSecurity") as caught:
        cluster.client.send("POST", "/api/v1/namespaces/strict/pods", body=pod("plain"))
    assert not isinstance(caught.value, ForbiddenError)


def in_a_pod(cluster, token):
    command = [*cluster.as_pod(token), sys.executable, "-c", IN_A_POD]
    return json.loads(subprocess.run(command, stdout=subprocess.PIPE, check=True).stdout)


def test_a_pod_needs_no_kubectl_and_only_the_narrow_rights(cluster):
    token = cluster.account("narrow", rule("list", "nodes"), rule("get", "nodes/metrics", "nodes/configz"))
    said = in_a_pod(cluster, token)
    assert len(json.loads(said["nodes"])["items"]) == 2
    assert parse(said["metrics/cadvisor"].encode()).scrape_error is False
    assert json.loads(said["configz"])["kubeletconfig"]["cpuCFSQuota"] is True
    assert "only reads" in said["write"]


def test_a_pod_is_told_which_right_on_the_kubelet_it_lacks(cluster):
    said = in_a_pod(cluster, cluster.account("rightless"))
    assert said["metrics/cadvisor"].startswith("ForbiddenError: The permission to get nodes/metrics ")
    assert said["configz"].startswith("ForbiddenError: The permission to get nodes/configz ")
    assert said["nodes"].startswith("ForbiddenError: The permission to list nodes ")
