"""A run on the user's cluster, behind the guard."""

from collections.abc import Mapping, Sequence
from itertools import product

from msgspec.structs import replace

from auditor.judge.catalogue.limits import REPLICA_NOT_RUNNING
from auditor.kubeapi.objects import Pod, PodSpec
from auditor.lab.guard import GuardError
from auditor.lab.session import Session
from auditor.model.host import Host
from auditor.model.record import PlannedObject
from auditor.model.workload import Workload
from auditor.runtimes.deployment import PathOptions, PlannedContainer
from auditor.runtimes.interface import Runtime
from auditor.runtimes.kubernetes import priority, stand_in
from auditor.runtimes.kubernetes.client import connect
from auditor.runtimes.kubernetes.deploying import Order
from auditor.runtimes.kubernetes.errors import ForbiddenError, RefusedError
from auditor.runtimes.kubernetes.hosts import cluster_host
from auditor.runtimes.kubernetes.on_cluster import OnCluster
from auditor.runtimes.kubernetes.owner import KubernetesOwner, pods_in
from auditor.runtimes.kubernetes.proxy import kubectl
from auditor.runtimes.kubernetes.stand_in import Image

_POD_VERBS = ("create", "list", "get", "delete")


class OnSharedCluster(OnCluster):
    _owner: KubernetesOwner
    _own_class: bool

    def __init__(self, workloads: Sequence[Workload], options: PathOptions) -> None:
        super().__init__(workloads, options, Image.chosen(options.image, pull=options.pull), private=False)

    def find(self) -> Host:
        options = self._options
        if not options.shared_host:
            # Not even a login is tried without it.
            raise GuardError(
                f"Stand-ins would take room and quota in the cluster {options.kube_context}. "
                "Allow it with --shared-host, or use --private-cluster."
            )
        within = options.folder() if options.folder else None
        client = self._connections.enter_context(
            connect(options.kube_context, writes=True, timeout=options.timeout, within=within)
        )
        self._home = client.context.namespace
        self._kubectl = kubectl(client.context.name_for_kubectl)
        host = cluster_host(client.context)
        endpoint = replace(host.endpoint, namespaces=self._namespaces())
        self._owner = KubernetesOwner.identified(client, replace(host, endpoint=endpoint))
        return self._owner.host

    def pass_guard(self) -> None:
        client = self._owner.client
        # A pod that could be made and not removed must not be made.
        for namespace, verb in product(self._namespaces(), _POD_VERBS):
            if not priority.may(client, verb, "pods", namespace=namespace):
                raise GuardError(str(ForbiddenError(verb, "pods", namespace=namespace)))
        sample = stand_in.unprivileged({"containers": [stand_in.container("sample", self._image, "", {})]})
        self._priority, self._own_class = priority.choose(client, self._namespaces()[0], sample)

    def would_make(self, planned: Mapping[str, Sequence[PlannedContainer]]) -> list[PlannedObject]:
        own_class = PlannedObject("priority-class", "one under which a stand-in preempts no pod")
        return [own_class] * self._own_class + super().would_make(planned)

    def _as_admitted(self, order: Order) -> PodSpec:
        """With what a LimitRange, a RuntimeClass or a webhook adds. A dry run stores nothing."""
        client = self._owner.client
        pod = {"metadata": {"generateName": "auditor-"}, "spec": order.spec}
        try:
            reply = client.send("POST", pods_in(order.namespace), {"dryRun": "All"}, pod)
        except RefusedError as error:
            message = f"{order.workload.name}: its stand-in would be refused. {error}"
            origin, fix = order.workload.origin, "Remove that cause, or change what the workload asks for."
            self.findings.append(
                REPLICA_NOT_RUNNING(message, fix, origin.file, origin.line, order.workload.name)
            )
            return super()._as_admitted(order)
        return client.decode(reply, Pod).spec

    def open(self, session: Session) -> Runtime:
        runtime = self._begin(session, self._owner)
        if self._own_class:
            self._priority = priority.in_class(self._lab.create_class(priority.OWN_CLASS)).fields
        return runtime
