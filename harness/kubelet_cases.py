"""The cases that were recorded from real kubelets, in tests/data/kubelet."""

import gzip
import json
from collections.abc import Callable
from pathlib import Path
from typing import Any
from urllib.parse import parse_qs, urlsplit

from auditor.runtimes.kubernetes.client import Client
from auditor.runtimes.kubernetes.proxy import Context
from auditor.runtimes.kubernetes.routes import Request, Route

FOLDER = Path(__file__).parent.parent / "tests/data/kubelet"
CASES = sorted(each.parent.name for each in FOLDER.glob("*/cgroups.json"))


def recorded(case: str, name: str) -> Any:
    return json.loads((FOLDER / case / f"{name}.json").read_bytes())


def cadvisor_page(case: str) -> bytes:
    return b"container_scrape_error 0\n" + gzip.decompress((FOLDER / case / "cadvisor.txt.gz").read_bytes())


class RecordedCluster(Route):
    """Answers as the cluster of one case did. A test may first change its objects and its page."""

    def __init__(self, case: str) -> None:
        self.peer = "The cluster recorded"
        has_workloads = (FOLDER / case / "workloads.json").exists()
        self.pods: list[dict[str, Any]] = recorded(case, "pods")["items"]
        self.others: list[dict[str, Any]] = recorded(case, "workloads")["items"] if has_workloads else []
        self.settings = recorded(case, "configz")["kubeletconfig"]
        self.page = cadvisor_page(case)
        # The captures have no Node. This is the machine that they were made on, but for its memory.
        self.node: dict[str, Any] = {
            "kind": "Node",
            "metadata": {"name": self.pods[0]["spec"]["nodeName"], "uid": "node"},
            "status": {"capacity": {"cpu": "2"}, "nodeInfo": {"architecture": "amd64"}},
        }
        # By how a path ends: what is called when it is asked for. It may raise a `ClusterError`.
        self.hooks: dict[str, Callable[[], object]] = {}

    def client(self) -> Client:
        return Client(Context("recorded", "https://recorded.invalid"), self, writes=False, timeout=1)

    def close(self) -> None:
        pass

    def call(self, request: Request, timeout: float) -> bytes:
        url = urlsplit(request.url)
        last = url.path.rpartition("/")[2]
        self.hooks.get(last, lambda: None)()
        if last == "cadvisor":
            return self.page
        if last == "configz":
            return json.dumps({"kubeletconfig": self.settings}).encode()
        name = parse_qs(url.query).get("fieldSelector", [""])[0].partition("=")[2]
        namespace = url.path.partition("/namespaces/")[2].partition("/")[0]
        items = [
            each
            for each in (*self.pods, *self.others, self.node)
            if last in (f"{each['kind'].lower()}s", f"{each['kind'].lower()}es")
            and name in ("", each["metadata"]["name"])
            and namespace in ("", each["metadata"].get("namespace"))
        ]
        return json.dumps({"metadata": {}, "items": items}).encode()
