"""Each node is a host, and these are the layers that a limit passes through on its way to its kernel."""

from auditor.kubeapi.pod_resources import memory_bytes, nano_cpus
from auditor.model.host import Endpoint, Hop, Host
from auditor.model.resources import Requests
from auditor.runtimes.kubernetes.client import Kubelet
from auditor.runtimes.kubernetes.proxy import Context
from auditor.runtimes.kubernetes.replies import Node
from auditor.units.display import NANO

HOPS = (
    Hop("template", "deployer", (), "Apply the file again."),
    Hop("pod", "runtime", (), "Find what changed the pod, and create it again."),
    Hop("status", "runtime", (), "`kubectl describe pod` says why its node has not applied the pod's spec."),
    Hop(
        "kernel",
        "kernel",
        ("least-quota", "systemd-percent"),
        "Create the pod again, and find what changed its cgroup.",
    ),
)


def cluster_host(context: Context, error: str | None = None) -> Host:
    """What all its nodes share. It stands for a cluster of which no node is known."""
    endpoint = Endpoint(context.server, context=context.name, runtime="kubernetes")
    name = context.name
    return Host(endpoint=endpoint, error=error, name=name, cluster=name, product="kubernetes", hops=HOPS)


def node_host(context: Context, node: Node) -> Host:
    shared, status, info = cluster_host(context), node.status, node.status.node_info
    return Host(
        endpoint=shared.endpoint,
        identity=node.metadata.uid or None,
        name=node.metadata.name,
        cluster=shared.cluster,
        product=shared.product,
        version=info.kubelet_version.removeprefix("v"),
        operating_system=info.os_image,
        kernel_version=info.kernel_version,
        architecture=info.architecture,
        cpus=(nano_cpus(status.capacity) or 0) // NANO,
        memory_bytes=memory_bytes(status.capacity) or 0,
        allocatable=Requests(nano_cpus(status.allocatable), memory_bytes(status.allocatable)),
        hops=HOPS,
    )


def kubelet_of(node: Node) -> Kubelet:
    address = next((each.address for each in node.status.addresses if each.type == "InternalIP"), None)
    port = node.status.daemon_endpoints.kubelet_endpoint.port
    return Kubelet(node.metadata.name, address, port) if port else Kubelet(node.metadata.name, address)
