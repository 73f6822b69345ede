"""What a run's files give a private cluster: its kubelet's settings, and the rules of its namespaces."""

from collections.abc import Iterable
from typing import Any

import msgspec

from auditor.model.result import InputError, Problem
from auditor.model.workload import Input, Workload
from auditor.runtimes.kubernetes.client import Client
from auditor.runtimes.kubernetes.errors import RefusedError
from auditor.runtimes.kubernetes.private_cluster.node import Settings
from auditor.sources.documents import documents
from auditor.sources.files import is_folder, read_files

_KIND = "KubeletConfiguration"
_CONFLICT = 409
_INVALID = (400, 422)


def read_kubelet_config(file: str) -> tuple[Settings, Input]:
    """A KubeletConfiguration, a few of its fields, or a node's /configz."""
    if is_folder(file):
        raise InputError(Problem("file", "--kubelet-config takes one file, and this is a folder.", file))
    (source,) = read_files([file])
    mappings = [each.data for each in documents(source) if isinstance(each.data, dict)]
    # kubeadm keeps it among other documents.
    found = [each.get("kubeletconfig", each) for each in mappings if each.get("kind", _KIND) == _KIND]
    if len(found) != 1 or not isinstance(found[0], dict):
        message = f"Expected one {_KIND}, or a mapping of its fields such as `cpuCFSQuota: false`."
        raise InputError(Problem("type", message, file, 1))
    return found[0], Input(source.name, source.sha256)


def rules_in(workloads: Iterable[Workload]) -> list[dict[str, Any]]:
    written = {each.manifest.rules for each in workloads if each.manifest}
    return [msgspec.json.decode(rule) for rule in dict.fromkeys(rule for each in written for rule in each)]


def furnish(client: Client, namespaces: Iterable[str], rules: Iterable[dict[str, Any]]) -> None:
    for namespace in namespaces:
        _create(client, "/api/v1/namespaces", {"metadata": {"name": namespace}}, may_exist=True)
    for rule in rules:
        kind, metadata = rule["kind"], rule["metadata"]
        named = {"metadata": {"name": metadata["name"] or f"{metadata['generateName']}1"}}
        if kind == "RuntimeClass":
            body = named | {"handler": rule["handler"], "overhead": rule["overhead"]}
            _create(client, "/apis/node.k8s.io/v1/runtimeclasses", body)
            continue
        if (namespace := metadata["namespace"] or "default") not in namespaces:
            continue
        path = f"/api/v1/namespaces/{namespace}/{kind.lower()}s"
        stored = _create(client, path, named | {"spec": rule["spec"]})
        if kind == "ResourceQuota":
            # A quota acts only once it has a status. Its controller would take seconds to start.
            hard = stored["spec"].get("hard", {})
            stored["status"] = {"hard": hard, "used": dict.fromkeys(hard, "0")}
            client.send("PUT", f"{path}/{named['metadata']['name']}/status", body=stored)


def _create(client: Client, path: str, body: dict[str, Any], *, may_exist: bool = False) -> Any:
    try:
        return msgspec.json.decode(client.send("POST", path, body=body))
    except RefusedError as error:
        if error.http_status == _CONFLICT and may_exist:
            return None
        if error.http_status in (*_INVALID, _CONFLICT):
            raise InputError(Problem("value", str(error))) from error
        raise
