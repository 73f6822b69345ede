"""A large input for `auditor quota`: running pods as `kubectl get -o json` prints them, about 10 kB each."""

import json
from pathlib import Path
from typing import Any

_REPLICAS = 20
_TIME = "2026-05-04T08:15:00Z"
_TOKEN = {"mountPath": "/var/run/secrets/kubernetes.io/serviceaccount", "name": "token", "readOnly": True}


def write(folder: Path, pods: int) -> list[str]:
    """Write the files and return the command's arguments. Half of the replicas get in, so it exits 2."""
    folder.mkdir(parents=True, exist_ok=True)
    sizes = [_size(number // _REPLICAS) for number in range(pods)]
    millicores, mebibytes = (sum(size[side] for size in sizes) for side in (0, 1))
    sidecars = sum(map(_has_sidecar, range(pods)))
    used = {
        "pods": str(pods),
        "requests.cpu": f"{millicores + 50 * sidecars}m",
        "requests.memory": f"{mebibytes + 64 * sidecars}Mi",
        "limits.cpu": f"{2 * (millicores + 50 * sidecars)}m",
        "limits.memory": f"{mebibytes + 64 * sidecars}Mi",
    }
    hard = dict.fromkeys(used, "1Pi") | {"pods": str(pods + _REPLICAS // 2)}
    quota = {
        "apiVersion": "v1",
        "kind": "ResourceQuota",
        "metadata": {"name": "compute", "namespace": "shop", "uid": _uid(0)},
        "spec": {"hard": hard},
        "status": {"hard": hard, "used": used},
    }
    items = [quota, *(_pod(number, *size) for number, size in enumerate(sizes))]
    listing = {"apiVersion": "v1", "items": items, "kind": "List", "metadata": {"resourceVersion": ""}}
    with (folder / "state.json").open("w") as file:
        json.dump(listing, file, indent=4)
    template = {"metadata": {"labels": {"app": "new"}}, "spec": {"containers": [_container("app", 250, 256)]}}
    candidate = {
        "apiVersion": "apps/v1",
        "kind": "Deployment",
        "metadata": {"name": "new"},
        "spec": {"replicas": _REPLICAS, "selector": {"matchLabels": {"app": "new"}}, "template": template},
    }
    (folder / "candidate.json").write_text(json.dumps(candidate))
    return ["quota", str(folder / "candidate.json"), "--state", str(folder / "state.json")]


def _size(deployment: int) -> tuple[int, int]:
    return 100 + 7 * (deployment % 113), 128 + 16 * (deployment % 61)


def _has_sidecar(number: int) -> bool:
    return number // _REPLICAS % 3 == 0


def _uid(number: int) -> str:
    return f"{number:08x}-61b2-4524-909c-933de167d4a8"


def _container(name: str, millicores: int, mebibytes: int) -> dict[str, Any]:
    return {
        "env": [{"name": f"SETTING_{number}", "value": f"value-{number}"} for number in range(3)],
        "image": f"registry.example.com/shop/{name}:1.4.2",
        "imagePullPolicy": "IfNotPresent",
        "name": name,
        "ports": [{"containerPort": 8080, "name": "http", "protocol": "TCP"}],
        "readinessProbe": {"httpGet": {"path": "/ready", "port": 8080}, "periodSeconds": 10},
        "resources": {
            "limits": {"cpu": f"{2 * millicores}m", "memory": f"{mebibytes}Mi"},
            "requests": {"cpu": f"{millicores}m", "memory": f"{mebibytes}Mi"},
        },
        "terminationMessagePath": "/dev/termination-log",
        "volumeMounts": [_TOKEN],
    }


def _container_status(container: dict[str, Any], number: int) -> dict[str, Any]:
    return {
        "allocatedResources": container["resources"]["requests"],
        "containerID": f"containerd://{number:064x}",
        "image": container["image"],
        "imageID": f"{container['image']}@sha256:{number // _REPLICAS:064x}",
        "name": container["name"],
        "ready": True,
        "resources": container["resources"],
        "restartCount": 0,
        "state": {"running": {"startedAt": _TIME}},
    }


def _pod(number: int, millicores: int, mebibytes: int) -> dict[str, Any]:
    deployment = f"service-{number // _REPLICAS}"
    owner = f"{deployment}-6b745488dd"
    containers = [_container("app", millicores, mebibytes)]
    sidecars = [_container("proxy", 50, 64) | {"restartPolicy": "Always"}] * _has_sidecar(number)
    conditions = ("PodReadyToStartContainers", "Initialized", "Ready", "ContainersReady", "PodScheduled")
    return {
        "apiVersion": "v1",
        "kind": "Pod",
        "metadata": {
            "creationTimestamp": _TIME,
            "generateName": f"{owner}-",
            "labels": {"app": deployment, "pod-template-hash": "6b745488dd"},
            "name": f"{owner}-{number:05x}",
            "namespace": "shop",
            "ownerReferences": [
                {"apiVersion": "apps/v1", "controller": True, "kind": "ReplicaSet", "name": owner}
            ],
            "resourceVersion": str(100_000 + number),
            "uid": _uid(number),
        },
        "spec": {
            "containers": containers,
            "dnsPolicy": "ClusterFirst",
            "initContainers": sidecars,
            "nodeName": f"node-{number % 500}",
            "restartPolicy": "Always",
            "schedulerName": "default-scheduler",
            "serviceAccountName": "default",
            "tolerations": [
                {
                    "effect": "NoExecute",
                    "key": f"node.kubernetes.io/{taint}",
                    "operator": "Exists",
                    "tolerationSeconds": 300,
                }
                for taint in ("not-ready", "unreachable")
            ],
            "volumes": [
                {"name": "token", "projected": {"sources": [{"serviceAccountToken": {"path": "token"}}]}}
            ],
        },
        "status": {
            "conditions": [
                {"lastProbeTime": None, "lastTransitionTime": _TIME, "status": "True", "type": condition}
                for condition in conditions
            ],
            "containerStatuses": [_container_status(container, number) for container in containers],
            "hostIP": f"10.0.{number % 500 // 250}.{number % 250}",
            "initContainerStatuses": [_container_status(container, number) for container in sidecars],
            "phase": "Running",
            "podIP": f"10.244.{number // 250 % 250}.{number % 250}",
            "qosClass": "Burstable",
            "startTime": _TIME,
        },
    }
