"""What a run does on any cluster: order the stand-ins, deploy them and reach into them."""

import threading
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack

from msgspec.structs import replace

from auditor.judge.catalogue.limits import LABELS_NOT_TRIED, SETTING_NOT_TRIED
from auditor.kubeapi.objects import SIDES, Amounts, PodSpec
from auditor.kubeapi.pod_resources import added, effective
from auditor.lab.entries import StandIn
from auditor.lab.session import Session
from auditor.model.host import Host
from auditor.model.instance import Instance
from auditor.model.record import Deployer, PlannedObject, StandInImage
from auditor.model.resources import Resource
from auditor.model.result import Finding
from auditor.model.workload import Workload
from auditor.runtimes.deployment import PathOptions, PlannedContainer, Testbed
from auditor.runtimes.interface import Runtime
from auditor.runtimes.kubernetes import deploying, execution, stand_in
from auditor.runtimes.kubernetes.deployed import Deployed
from auditor.runtimes.kubernetes.deploying import Order
from auditor.runtimes.kubernetes.lab import KubernetesLab
from auditor.runtimes.kubernetes.owner import KubernetesOwner
from auditor.runtimes.kubernetes.stand_in import Image, Object
from auditor.units.display import NANO

PATH = "kubernetes"


class OnCluster(Testbed):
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
