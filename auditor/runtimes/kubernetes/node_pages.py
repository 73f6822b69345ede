"""Ask one kubelet for its settings and its cAdvisor page, or say why that failed."""

from functools import cached_property
from typing import NamedTuple

from msgspec.structs import replace

from auditor.kernel import cadvisor
from auditor.kernel.cadvisor import NodeCgroups
from auditor.model.host import Host
from auditor.runtimes.kubernetes.client import Client
from auditor.runtimes.kubernetes.errors import ClusterError, ForbiddenError
from auditor.runtimes.kubernetes.hosts import kubelet_of
from auditor.runtimes.kubernetes.replies import Configz, KubeletSettings, Node

BY_OTHER_MEANS = "Check those limits by other means, or leave the workloads out with --exclude."


class Unread(NamedTuple):
    reason: str
    advice: str


class NodePages:
    """It asks for the kubelet's settings only when they are needed."""

    def __init__(self, client: Client, node: Node, host: Host) -> None:
        # It gains what the page tells.
        self.host = host
        self._client = client
        self._node = node
        self._settings_error: ClusterError | None = None

    @cached_property
    def settings(self) -> KubeletSettings | None:
        try:
            page = self._client.node_page(kubelet_of(self._node), "configz")
            return self._client.decode(page, Configz).kubeletconfig
        except ClusterError as error:
            self._settings_error = error
            return None

    @property
    def settings_unread(self) -> Unread:
        assert self._settings_error is not None
        return self._unread(self._settings_error)

    def page(self) -> NodeCgroups | Unread:
        if self._node.status.node_info.operating_system == "windows":
            return Unread("a Windows node has no cgroups, so its limits are unchecked", BY_OTHER_MEANS)
        try:
            page = cadvisor.parse(self._client.node_page(kubelet_of(self._node), "metrics/cadvisor"))
        except ClusterError as error:
            return self._unread(error)
        if page.scrape_error is not False:
            return Unread(
                "its kubelet's cAdvisor page is incomplete", "See the kubelet's log, and scan again."
            )
        self._learn_from(page)
        return page

    def _learn_from(self, page: NodeCgroups) -> None:
        by_systemd = any(
            each.kind == "pod" and each.path.endswith(".slice") for each in page.by_path.values()
        )
        self.host = replace(self.host, cgroup_driver="systemd" if by_systemd else "cgroupfs")

    def _unread(self, error: ClusterError) -> Unread:
        reason = str(error)[:1].lower() + str(error)[1:].rstrip(".")
        if not isinstance(error, ForbiddenError):
            return Unread(reason, f"Check that the kubelet runs: `kubectl describe node {self.host.name}`.")
        if error.resource != "nodes/proxy":
            return Unread(reason, f"Grant `get` on `{error.resource}` to the pod's service account.")
        return Unread(
            reason,
            "Grant `get` on `nodes/proxy`, which also allows exec, or scan from inside the cluster, which"
            " needs only `nodes/metrics` and `nodes/configz`.",
        )
