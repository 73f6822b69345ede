"""A run on a cluster: a private one, or the user's."""

import threading
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack
from functools import partial
from itertools import product

from msgspec.structs import replace

from auditor.judge.catalogue.limits import LABELS_NOT_TRIED, REPLICA_NOT_RUNNING, SETTING_NOT_TRIED
from auditor.kubeapi.objects import SIDES, Amounts, Pod, PodSpec
from auditor.kubeapi.pod_resources import added, effective
from auditor.lab.entries import PrivateEngine, StandIn
from auditor.lab.guard import GuardError
from auditor.lab.session import Session
from auditor.model.host import Endpoint, Host
from auditor.model.instance import Instance
from auditor.model.record import Deployer, PlannedObject, StandInImage
from auditor.model.resources import Resource
from auditor.model.result import Finding, InputError, Problem, UsageError
from auditor.model.workload import Workload
from auditor.naming import listed
from auditor.runtimes.deployment import PathOptions, PlannedContainer, Testbed
from auditor.runtimes.interface import Runtime
from auditor.runtimes.kubernetes import deploying, execution, priority, stand_in
from auditor.runtimes.kubernetes.client import connect
from auditor.runtimes.kubernetes.deployed import Deployed
from auditor.runtimes.kubernetes.deploying import Order
from auditor.runtimes.kubernetes.errors import ClusterError, ForbiddenError, RefusedError
from auditor.runtimes.kubernetes.hosts import cluster_host
from auditor.runtimes.kubernetes.lab import KubernetesLab
from auditor.runtimes.kubernetes.owner import KubernetesOwner, pods_in
from auditor.runtimes.kubernetes.private_cluster import furnishing, node
from auditor.runtimes.kubernetes.private_cluster.cluster import PrivateCluster, obstacle
from auditor.runtimes.kubernetes.private_cluster.credentials import CONTEXT
from auditor.runtimes.kubernetes.proxy import Context, kubectl
from auditor.runtimes.kubernetes.stand_in import Image, Object
from auditor.units.display import NANO

PATH = "kubernetes"
_POD_VERBS = ("create", "list", "get", "delete")


def prepare(by_path: Mapping[str, list[Workload]], options: PathOptions) -> Testbed:
    workloads = by_path.get(PATH, [])
    if others := [each.name for each in workloads if each.manifest is None]:
        raise UsageError(f"The kubernetes path takes only Kubernetes manifests, and not {listed(others)}.")
    if options.private_cluster or not (options.shared_host or options.kube_context):
        return _Private(workloads, options)
    return _Shared(workloads, options)


class _OnCluster(Testbed):
    scheduler = PATH
    _lab: KubernetesLab
    _runtime: Deployed
    # The command that reaches this cluster.
    _kubectl: Sequence[str]

    def __init__(
        self, workloads: Sequence[Workload], options: PathOptions, image: Image, *, private: bool
    ) -> None:
        self.deployers = [Deployer(PATH, "Kubernetes")]
        self.inputs = []
        self.findings: list[Finding] = list(_not_tried(workloads, private=private))
        self._workloads = workloads
        self._options = options
        self._image = image
        self._specs = {
            each.name: stand_in.spec_for(stand_in.written_spec(each), image, private=private)
            for each in workloads
        }
        self._home = "default"
        self._priority: Object = {}
        self._connections = ExitStack()
        self._loads: defaultdict[str | None, threading.Lock] = defaultdict(threading.Lock)

    def _namespaces(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys(each.namespace or self._home for each in self._workloads)) or (self._home,)

    def _orders(self, planned: Sequence[PlannedContainer]) -> list[Order]:
        return [
            Order(
                each,
                each[0].workload.namespace or self._home,
                self._specs[each[0].workload.name] | self._priority,
            )
            for each in deploying.replicas_in(planned)
        ]

    def _begin(self, session: Session, owner: KubernetesOwner) -> Runtime:
        self._lab = KubernetesLab(session, owner)
        session.journal.write(StandIn(self._lab.index, self._image.reference))
        self._runtime = Deployed(self._lab)
        self._runtime.image = StandInImage(
            self._image.reference, "", "imported" if owner.host.private else "named"
        )
        return self._runtime

    def would_make(self, planned: Mapping[str, Sequence[PlannedContainer]]) -> list[PlannedObject]:
        orders = self._orders(planned.get(PATH, ()))
        return [
            PlannedObject("pod", f"a stand-in for {each.workload.name}, in {each.namespace}", PATH)
            for each in orders
        ]

    def quota_taken(self, planned: Mapping[str, Sequence[PlannedContainer]]) -> dict[str, dict[str, str]]:
        orders = self._orders(planned.get(PATH, ()))
        totals: defaultdict[str, Amounts] = defaultdict(dict)
        admitted = {
            each.workload.name: self._as_admitted(each)
            for each in orders
            if each.containers[0].instance.number == 1
        }
        for order in orders:
            spec = admitted[order.workload.name]
            charge = {
                f"{side}.{name}": amount for side in SIDES for name, amount in effective(spec, side).items()
            }
            totals[order.namespace] = added(totals[order.namespace], charge)
        return {
            namespace: {"pods": str(pods)} | {name: str(amount) for name, amount in totals[namespace].items()}
            for namespace, pods in Counter(each.namespace for each in orders).items()
        }

    def _as_admitted(self, order: Order) -> PodSpec:
        return stand_in.as_stored(order.spec)

    def _obstacle(self, order: Order) -> str | None:
        return None

    def deploy(self, path: str, planned: list[PlannedContainer]) -> Iterable[Instance]:
        orders = self._orders(planned)
        outcomes = deploying.deploy(self._lab, orders, self._options.deploy_timeout, self._obstacle)
        yield from self._runtime.take(list(zip(orders, outcomes, strict=True)))

    def excuse(self, instance: Instance) -> str | None:
        return None

    def owns(self, instance: Instance) -> bool:
        return self._runtime.pod_of(instance) is not None

    def host_of(self, instance: Instance) -> Host:
        host, size = self._runtime.hosts[instance.engine], instance.observation.host_size
        if host.cpus or size is None:
            return host
        # Its node may not be listed, and the stand-in has seen how large that is.
        return replace(host, cpus=(size.nano_cpus or 0) // NANO, memory_bytes=size.memory_bytes or 0)

    def probe_obstacle(self, instance: Instance, resource: Resource) -> str | None:
        return None

    def execute(self, instance: Instance, command: list[str], seconds: float) -> str:
        pod = self._runtime.pod_of(instance)
        assert pod is not None
        # A pod's containers share its caps.
        with self._loads[instance.pod]:
            return execution.execute(self._lab, self._kubectl, pod, instance, command, seconds)

    def close(self) -> None:
        self._connections.close()


class _Shared(_OnCluster):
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


class _Private(_OnCluster):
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


def _not_tried(workloads: Sequence[Workload], *, private: bool) -> Iterator[Finding]:
    for workload in workloads:
        if settings := list(stand_in.left_out(workload, private=private)):
            yield SETTING_NOT_TRIED(
                f"{workload.name}: a stand-in leaves out {', '.join(settings)}, so that was not tried.",
                "Check the real pods with `auditor scan --kube`.",
                workload.origin.file,
                workload.origin.line,
                workload.name,
            )
    if not private:
        yield LABELS_NOT_TRIED(
            "Stand-ins have none of your labels or annotations, and a priority and a deadline of their own. "
            "Admission rules and quotas that select on those were not tried.",
            "Check the real pods with `auditor scan --kube`.",
        )
