"""Many nodes and pods behind a real API server. Each is a copy of a real one; the kubelets are a model."""

import gzip
import hashlib
import json
import subprocess
import sys
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

from harness.clusters import DisposableCluster, Object, deployment, disposable_cluster

_REPLICAS = 10
_NAMESPACES = 50
_NAME, _NAMESPACE = "sample", "default"


class Sample(NamedTuple):
    """A real node with one Deployment of one pod."""

    node: Object
    deployment: Object
    replica_set: Object
    pod: Object
    page: str

    @classmethod
    def take(cls, cluster: DisposableCluster) -> "Sample":
        cluster.apply(deployment(_NAME, {"cpu": "250m", "memory": "128Mi"}))
        [pod] = cluster.wait_for_pods(f"app={_NAME}")
        node = cluster.node(pod["spec"]["nodeName"])
        objects = (
            json.loads(cluster.kubectl("get", *what, "--output=json", "--show-managed-fields"))
            for what in (
                ("node", node.name),
                ("deployment", _NAME),
                ("replicaset", pod["metadata"]["ownerReferences"][0]["name"]),
            )
        )
        page = cluster.page_with(pod).decode()
        return cls(next(objects), next(objects), next(objects), pod, page)


def _address(node: int) -> str:
    return f"198.18.{node // 250}.{node % 250 + 1}"


def _create(cluster: DisposableCluster, path: str, model: Object, spec: Object, **metadata: object) -> Object:
    kept = {key: model["metadata"].get(key) for key in ("labels", "annotations")}
    body = {"metadata": kept | metadata, "spec": model["spec"] | spec}
    made: Object = json.loads(cluster.client.send("POST", path, body=body))
    return made


def _set_status(cluster: DisposableCluster, path: str, made: Object, status: Object) -> None:
    cluster.client.send("PUT", f"{path}/{made['metadata']['name']}/status", body=made | {"status": status})


def _owned_by(owner: Object) -> list[Object]:
    kind = {key: owner[key] for key in ("apiVersion", "kind")}
    return [kind | {key: owner["metadata"][key] for key in ("name", "uid")} | {"controller": True}]


def _add_node(cluster: DisposableCluster, sample: Sample, number: int) -> None:
    made = _create(cluster, "/api/v1/nodes", sample.node, {}, name=f"node-{number}")
    addresses = [{"type": "InternalIP", "address": _address(number)}]
    _set_status(cluster, "/api/v1/nodes", made, sample.node["status"] | {"addresses": addresses})


def _add_workload(
    cluster: DisposableCluster, sample: Sample, number: int, nodes: int
) -> list[dict[str, str]]:
    """For each pod, what to put in place of the sample's words on its node's page."""
    namespace, name, count = f"team-{number % _NAMESPACES}", f"app-{number}", {"replicas": _REPLICAS}
    apps, path = f"/apis/apps/v1/namespaces/{namespace}", f"/api/v1/namespaces/{namespace}/pods"
    top = _create(cluster, f"{apps}/deployments", sample.deployment, count, name=name)
    _set_status(cluster, f"{apps}/deployments", top, sample.deployment["status"])
    owners = _owned_by(top)
    maker = _create(
        cluster, f"{apps}/replicasets", sample.replica_set, count, name=name, ownerReferences=owners
    )
    old_id = sample.pod["status"]["containerStatuses"][0]["containerID"].partition("://")[2]
    swaps = []
    for index in range(number * _REPLICAS, (number + 1) * _REPLICAS):
        place = {"nodeName": f"node-{index % nodes}"}
        pod = _create(
            cluster, path, sample.pod, place, name=f"{name}-{index}", ownerReferences=_owned_by(maker)
        )
        new_id = hashlib.sha256(str(index).encode()).hexdigest()
        _set_status(cluster, path, pod, json.loads(json.dumps(sample.pod["status"]).replace(old_id, new_id)))
        words = {sample.pod["metadata"][key]: pod["metadata"][key] for key in ("uid", "name")}
        swaps.append(words | {old_id: new_id, f'namespace="{_NAMESPACE}"': f'namespace="{namespace}"'})
    return swaps


def _page(sample: Sample, swaps: list[dict[str, str]]) -> bytes:
    """As on a real page, each metric's lines are together."""
    uid = sample.pod["metadata"]["uid"]
    lines = sample.page.splitlines(keepends=True)
    own = "".join(line for line in lines if uid in line)
    copies = []
    for words in swaps:
        text = own
        for old, new in words.items():
            text = text.replace(old, new)
        copies.append(iter(text.splitlines(keepends=True)))
    page = "".join("".join(map(next, copies)) if uid in line else line for line in lines)
    return gzip.compress(page.encode(), 6)


@contextmanager
def simulated_cluster(sample: Sample, nodes: int, pods: int) -> Iterator[DisposableCluster]:
    # The model's certificate does not name its addresses.
    with disposable_cluster([], api_flags=["--kubelet-certificate-authority="], controllers=()) as cluster:
        folder, prefix = cluster.private.folder, cluster.private.prefix
        for number in range(_NAMESPACES):
            cluster.client.send("POST", "/api/v1/namespaces", body={"metadata": {"name": f"team-{number}"}})
        with ThreadPoolExecutor(8) as pool:
            list(pool.map(lambda number: _add_node(cluster, sample, number), range(nodes)))
            made = pool.map(lambda n: _add_workload(cluster, sample, n, nodes), range(pods // _REPLICAS))
            swaps = [each for workload in made for each in workload]
        for number in range(nodes):
            (folder / f"{_address(number)}.gz").write_bytes(_page(sample, swaps[number::nodes]))
        subprocess.run([*prefix, "ip", "address", "add", "198.18.0.0/16", "dev", "lo"], check=True)
        command = [*prefix, sys.executable, "-P", str(Path(__file__).with_name("model_kubelets.py"))]
        with subprocess.Popen(command, cwd=folder, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as kubelets:
            assert kubelets.stdout is not None
            kubelets.stdout.readline()
            yield cluster
