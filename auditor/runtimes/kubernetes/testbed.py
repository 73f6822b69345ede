"""Choose the cluster of a run: a private one, or the user's."""

from collections.abc import Mapping

from auditor.model.result import UsageError
from auditor.model.workload import Workload
from auditor.naming import listed
from auditor.runtimes.deployment import PathOptions, Testbed
from auditor.runtimes.kubernetes.on_cluster import PATH
from auditor.runtimes.kubernetes.on_private_cluster import OnPrivateCluster
from auditor.runtimes.kubernetes.on_shared_cluster import OnSharedCluster


def prepare(by_path: Mapping[str, list[Workload]], options: PathOptions) -> Testbed:
    workloads = by_path.get(PATH, [])
    if others := [each.name for each in workloads if each.manifest is None]:
        raise UsageError(f"The kubernetes path takes only Kubernetes manifests, and not {listed(others)}.")
    if options.private_cluster or not (options.shared_host or options.kube_context):
        return OnPrivateCluster(workloads, options)
    return OnSharedCluster(workloads, options)
