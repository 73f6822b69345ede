"""What each node's kubelet says that it enforces."""

from collections.abc import Iterator, Sequence

from msgspec.structs import replace

from auditor.judge.catalogue.limits import (
    HOST_CANNOT_ENFORCE,
    HOST_LACKS_SETTING,
    KERNEL_UNREAD,
    NOTHING_CHECKED,
    SWAP_OPEN,
)
from auditor.model.diagnosis import Ability, Diagnosis, NodeDiagnosis
from auditor.model.resources import CORE_RESOURCES
from auditor.model.result import SEVERITIES, Finding
from auditor.naming import listed, only
from auditor.runtimes.kubernetes.client import Client
from auditor.runtimes.kubernetes.hosts import cluster_host, node_host
from auditor.runtimes.kubernetes.kubelets import NO_QUOTA, NO_QUOTA_FIX, NodeReader
from auditor.runtimes.kubernetes.listing import CALLS_AT_ONCE, path_of
from auditor.runtimes.kubernetes.node_pages import Unread
from auditor.runtimes.kubernetes.replies import Node
from auditor.runtimes.threads import as_they_finish


def diagnose(client: Client) -> Diagnosis:
    def examine(node: Node) -> tuple[NodeDiagnosis, list[Finding]]:
        return _examined(NodeReader(client, node, node_host(client.context, node), {}))

    listed_nodes = [node for page in client.pages(path_of("Node"), Node) for node in page]
    examined = sorted(
        as_they_finish(examine, listed_nodes, CALLS_AT_ONCE), key=lambda each: each[0].host.name
    )
    nodes = tuple(node for node, _ in examined)
    by_finding: dict[Finding, list[str]] = {}
    for node, findings in examined:
        for finding in findings:
            by_finding.setdefault(finding, []).append(node.host.name)
    found = [
        replace(finding, message=f"{listed(names)}: {finding.message}", node=only(names))
        for finding, names in by_finding.items()
    ]
    if not nodes:
        found.append(NOTHING_CHECKED("Nothing was checked: the cluster has no node.", "Add a node."))
    return Diagnosis(
        findings=tuple(sorted(found, key=lambda finding: SEVERITIES.index(finding.severity))),
        engine=cluster_host(client.context),
        machine=None,
        abilities=tuple(_abilities(nodes)),
        nodes=nodes,
    )


def _examined(reader: NodeReader) -> tuple[NodeDiagnosis, list[Finding]]:
    page = reader.page()
    if isinstance(page, Unread) or (settings := reader.settings) is None:
        unread = page if isinstance(page, Unread) else reader.settings_unread
        return NodeDiagnosis(reader.host), [KERNEL_UNREAD(f"{unread.reason}.", unread.advice)]
    findings = []
    if not settings.cpu_quota:
        findings.append(
            HOST_CANNOT_ENFORCE(f"{NO_QUOTA}, so no CPU limit is enforced.", NO_QUOTA_FIX, resource="cpu")
        )
    elif settings.cpu_period != "100ms":
        message = f"its `cpuCFSQuotaPeriod` is {settings.cpu_period}, and no quota can be under 1 ms of that."
        findings.append(HOST_LACKS_SETTING(message, "Set it back to 100ms.", resource="cpu"))
    no_pids = None if settings.pod_pids_limit > 0 else "its kubelet has no `podPidsLimit`"
    if no_pids:
        fix = "Set `podPidsLimit` in the kubelet's configuration, such as to 4096."
        message = f"{no_pids}, so one pod can use up the node's process IDs."
        findings.append(HOST_LACKS_SETTING(message, fix, resource="pids"))
    if settings.memory_swap.swap_behavior == "LimitedSwap" and page.machine_swap:
        message = "its kubelet lets Burstable pods swap beyond their memory limits."
        findings.append(SWAP_OPEN(message, "Set `memorySwap.swapBehavior: NoSwap`.", resource="memory"))
    abilities = (
        Ability("cpu", settings.cpu_quota, None if settings.cpu_quota else NO_QUOTA),
        # A kubelet does not start without the memory controller.
        Ability("memory", True),
        Ability("pids", no_pids is None, no_pids),
    )
    return NodeDiagnosis(reader.host, abilities), findings


def _abilities(nodes: Sequence[NodeDiagnosis]) -> Iterator[Ability]:
    """The cluster can enforce what every node is known to."""
    for resource in CORE_RESOURCES:
        unable = [
            node.host.name
            for node in nodes
            if not any(each.resource == resource and each.enforceable for each in node.abilities)
        ]
        reason = f"it is not known to hold on {listed(unable) or 'any node'}" if unable or not nodes else None
        yield Ability(resource, reason is None, reason)
