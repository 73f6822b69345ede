"""A run on a throwaway cluster of its own."""

from collections.abc import Mapping, Sequence
from functools import partial

from msgspec.structs import replace

from auditor.judge.catalogue.limits import SETTING_NOT_TRIED
from auditor.lab.entries import PrivateEngine
from auditor.lab.session import Session
from auditor.model.host import Endpoint, Host
from auditor.model.record import PlannedObject
from auditor.model.result import InputError, Problem, UsageError
from auditor.model.workload import Workload
from auditor.naming import listed
from auditor.runtimes.deployment import PathOptions, PlannedContainer
from auditor.runtimes.interface import Runtime
from auditor.runtimes.kubernetes.deploying import Order
from auditor.runtimes.kubernetes.errors import ClusterError
from auditor.runtimes.kubernetes.hosts import cluster_host
from auditor.runtimes.kubernetes.on_cluster import PATH, OnCluster
from auditor.runtimes.kubernetes.owner import KubernetesOwner
from auditor.runtimes.kubernetes.private_cluster import furnishing, node
from auditor.runtimes.kubernetes.private_cluster.cluster import PrivateCluster, obstacle
from auditor.runtimes.kubernetes.private_cluster.credentials import CONTEXT
from auditor.runtimes.kubernetes.proxy import Context, kubectl
from auditor.runtimes.kubernetes.stand_in import Image


class OnPrivateCluster(OnCluster):
    def __init__(self, workloads: Sequence[Workload], options: PathOptions) -> None:
        if options.image or options.pull:
            raise UsageError(
                "A private cluster has only its own busybox. --image and --pull need --shared-host."
            )
        super().__init__(workloads, options, Image(node.IMAGE), private=True)
        self._rules = furnishing.rules_in(workloads)
        self._settings: node.Settings = {}
        if options.kubelet_config:
            self._settings, read = furnishing.read_kubelet_config(options.kubelet_config)
            self.inputs = [read]

    def find(self) -> Host:
        if reason := obstacle():
            raise ClusterError(reason)
        if not self._options.private_cluster:
            self._options.announce(
                "This run uses a private, throwaway cluster. For kubectl's, pass --shared-host."
            )
        return self._host_at("unix://")

    def _host_at(self, url: str) -> Host:
        endpoint = Endpoint(url, runtime=PATH, namespaces=self._namespaces())
        return replace(cluster_host(Context(CONTEXT, url)), endpoint=endpoint, private=True)

    def pass_guard(self) -> None:
        pass

    def would_make(self, planned: Mapping[str, Sequence[PlannedContainer]]) -> list[PlannedObject]:
        cluster = PlannedObject("engine", "a private cluster of one node, in a temporary folder")
        return [cluster, *super().would_make(planned)]

    def open(self, session: Session) -> Runtime:
        self._options.progress("Starting a private cluster")
        cluster = PrivateCluster(session.folder, session.name, nodes=[self._settings], controllers=())
        self._connections.callback(cluster.close)
        session.journal.write(PrivateEngine(session.name))
        furnish = partial(furnishing.furnish, namespaces=self._namespaces(), rules=self._rules)
        client = cluster.start(self._options.timeout, furnish)
        self._kubectl = [*cluster.prefix, *kubectl(None)]
        if unknown := cluster.nodes[0].unknown_settings:
            message = (
                f"The kubelet has no setting {listed(unknown)}, and would run as if it were not written."
            )
            raise InputError(Problem("unknown-field", message, self._options.kubelet_config))
        if ignored := cluster.nodes[0].ignored_settings:
            message = (
                f"A private cluster sets {listed(ignored, len(ignored))} itself, so yours was not tried."
            )
            fix = "Try that on a node of your own, with --shared-host."
            self.findings.append(SETTING_NOT_TRIED(message, fix, self._options.kubelet_config))
        return self._begin(session, KubernetesOwner(client, self._host_at(cluster.url)))

    def _obstacle(self, order: Order) -> str | None:
        """Another runtime's limits must not be vouched for by runc's."""
        with_runc = (each["metadata"]["name"] for each in self._rules if each.get("handler") == "runc")
        if (name := order.spec.get("runtimeClassName")) and name not in with_runc:
            return f"a private cluster has only runc, and no file gives the RuntimeClass {name} that handler"
        return None
