"""Read what a kubelet's page lacks with one short-lived pod on each node that needs it."""

from collections.abc import Sequence

from msgspec.structs import replace

from auditor.kernel import pod_reader
from auditor.kernel.layout import UnreadError
from auditor.kernel.pod_reader import NODE_TOP, PodDump
from auditor.lab.session import Session
from auditor.model.instance import Instance
from auditor.runtimes.interface import ScanQuery
from auditor.runtimes.kubernetes import owner, stand_in
from auditor.runtimes.kubernetes.cluster import Cluster
from auditor.runtimes.kubernetes.errors import ClusterError
from auditor.runtimes.kubernetes.from_pods import needs_files, still_unread, with_files
from auditor.runtimes.kubernetes.lab import KubernetesLab, MadePod, Progress
from auditor.runtimes.kubernetes.stand_in import Image, Object

_NAME = "reader"
_LIFETIME_SECONDS = 600
# A node whose CPUs are all pinned has none left to book. A quota may insist on limits.
_SIZE = {"requests": {"cpu": "0", "memory": "0"}, "limits": {"cpu": "500m", "memory": "64Mi"}}


def read_nodes(
    session: Session, cluster: Cluster, some: Sequence[Instance], query: ScanQuery
) -> list[Instance]:
    """A node where this fails keeps its verdicts, with the reason."""

    def is_wanted(instance: Instance) -> bool:
        return 0 <= instance.engine - cluster.first < len(cluster.hosts) and needs_files(instance)

    is_down = {each.placement.node or "": cluster.is_down(each) for each in some if is_wanted(each)}
    # Only its kubelet can finish the deletion of a pod, so one on such a node would be left behind.
    answers: dict[str, PodDump | str] = dict.fromkeys(is_down, "no agent is sent to a node that is not ready")
    if nodes := sorted(node for node, down in is_down.items() if not down):
        try:
            answers |= _dumps(_open_lab(session, cluster, query), nodes, query)
        except ClusterError as error:
            answers |= dict.fromkeys(nodes, f"the agent could not run: {error}")

    def read(instance: Instance) -> Instance:
        answer = answers[instance.placement.node or ""]
        if isinstance(answer, str):
            return still_unread(instance, answer)
        return with_files(instance, cluster.pod_of(instance), answer)

    return [read(each) if is_wanted(each) else each for each in some]


def _open_lab(session: Session, cluster: Cluster, query: ScanQuery) -> KubernetesLab:
    """The scan's own connection refuses writes."""
    endpoint = replace(cluster.hosts[0].endpoint, namespaces=(cluster.client.context.namespace,))
    connected = owner.connect(endpoint, query.timeout)
    session.connections.callback(connected.close)
    cluster.hosts[0] = replace(cluster.hosts[0], endpoint=connected.host.endpoint)
    return KubernetesLab(session, connected, cluster.first)


def _dumps(lab: KubernetesLab, nodes: Sequence[str], query: ScanQuery) -> dict[str, PodDump | str]:
    image, namespace = Image.chosen(query.image, pull=query.pull), lab.owner.host.endpoint.namespaces[0]
    pods = {node: lab.create_pod(namespace, _NAME, _spec(node, image)) for node in nodes}
    latest: dict[MadePod, Progress] = {}
    for latest in lab.watch(pods.values(), query.timeout):
        if all(each.endings or each.obstacle for each in latest.values()):
            break
    return {node: _dump(lab, pod, latest.get(pod)) for node, pod in pods.items()}


def _dump(lab: KubernetesLab, pod: MadePod, progress: Progress | None) -> PodDump | str:
    if progress is None or not progress.endings:
        why = progress and (progress.lacks_image or progress.obstacle)
        return lab.without_names(f"the agent could not run: {why or 'it did not finish within --timeout'}")
    try:
        return PodDump(lab.log_of(pod, _NAME), NODE_TOP)
    except (ClusterError, UnreadError) as error:
        return lab.without_names(f"the agent's output could not be read: {error}")


def _spec(node: str, image: Image) -> Object:
    """It is bound to its node, so no scheduler can preempt a pod for it. Its user can write no cgroup."""
    mount = {"name": "cgroups", "mountPath": NODE_TOP, "readOnly": True, "recursiveReadOnly": "IfPossible"}
    container = stand_in.container(_NAME, image, pod_reader.script(NODE_TOP), _SIZE)
    return stand_in.unprivileged(
        {
            "nodeName": node,
            "tolerations": [{"operator": "Exists"}],
            "restartPolicy": "Never",
            "activeDeadlineSeconds": _LIFETIME_SECONDS,
            "containers": [container | {"volumeMounts": [mount]}],
            "volumes": [{"name": "cgroups", "hostPath": {"path": "/sys/fs/cgroup", "type": "Directory"}}],
        }
    )
