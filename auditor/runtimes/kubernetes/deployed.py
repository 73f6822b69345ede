"""Read a run's stand-in pods as a scan reads any pod, and tie each container to its declaration."""

from collections.abc import Iterator, Sequence

from msgspec.structs import replace

from auditor.judge.catalogue.limits import PARENTS_UNREAD
from auditor.kernel.layout import UnreadError
from auditor.kernel.pod_reader import OWN_TOP, PodDump
from auditor.kubeapi.objects import PodSpec
from auditor.kubeapi.pod_resources import container_total, memory_bytes, nano_cpus
from auditor.lab.entries import RUN_LABEL
from auditor.lab.session import Session
from auditor.model.host import Host
from auditor.model.instance import Declaration, Instance
from auditor.model.observation import Observation
from auditor.model.placement import Placement
from auditor.model.resources import Limits, Requests, Resources
from auditor.model.workload import WHOLE_POD, Container
from auditor.naming import listed
from auditor.runtimes.interface import ScanQuery
from auditor.runtimes.kubernetes import stand_in
from auditor.runtimes.kubernetes.cluster import Cluster
from auditor.runtimes.kubernetes.deploying import AGAIN, Order, Outcome
from auditor.runtimes.kubernetes.errors import ClusterError
from auditor.runtimes.kubernetes.families import families_in
from auditor.runtimes.kubernetes.from_pods import needs_files, still_unread, with_files
from auditor.runtimes.kubernetes.kubelets import may_be_pinned
from auditor.runtimes.kubernetes.lab import KubernetesLab, MadePod
from auditor.runtimes.kubernetes.listing import list_cluster
from auditor.runtimes.kubernetes.pods import limits_by_container, limits_of
from auditor.runtimes.kubernetes.replies import Pod
from auditor.runtimes.kubernetes.runtime import Kubernetes
from auditor.runtimes.kubernetes.states import steps_in

_ENDED = "it had ended when its node was read"


class Deployed(Kubernetes):
    def __init__(self, lab: KubernetesLab) -> None:
        super().__init__(ScanQuery())
        self._lab = lab
        self._pods: dict[str | None, MadePod] = {}

    @property
    def hosts(self) -> list[Host]:
        """The first also says how to find the cluster again."""
        own = self._lab.owner.host
        first, *rest = super().hosts or [own]
        return [replace(first, endpoint=own.endpoint, private=own.private), *rest]

    def pod_of(self, instance: Instance) -> MadePod | None:
        return self._pods.get(instance.pod)

    def take(self, outcomes: Sequence[tuple[Order, Outcome]]) -> Iterator[Instance]:
        lab = self._lab
        self._pods = {each.pod.name: each.pod for _, each in outcomes if each.pod}
        selector = f"{RUN_LABEL}={lab.session.run_id}"
        listing = list_cluster(lab.client, lab.owner.host.endpoint.namespaces, selector, controllers=False)
        # Anybody can copy the label.
        uids = {each.uid for each in self._pods.values()}
        listing.pods = [each for each in listing.pods if each.metadata.uid in uids]
        pods = {each.metadata.name: each for each in listing.pods}
        used = {each.spec.node_name for each in listing.pods}
        listing.nodes = [each for each in listing.nodes if each.metadata.name in used]
        self._clusters = [Cluster(lab.client, listing, families_in(listing), 0)]
        by_pod: dict[str | None, list[Instance]] = {}
        for each in self._clusters[0].instances():
            by_pod.setdefault(each.pod, []).append(each)
        for order, outcome in outcomes:
            name = outcome.pod.name if outcome.pod else ""
            yield from _of_replica(order, outcome, pods.get(name), by_pod.get(name, []))

    def read_kernels(self, some: Sequence[Instance]) -> list[Instance]:
        read = iter(super().read_kernels([each for each in some if each.phase == "live"]))
        return [next(read) if each.phase == "live" else each for each in some]

    def read_with_agent(self, some: Sequence[Instance], session: Session) -> list[Instance]:
        """No agent is needed: each stand-in has printed its own files."""
        neighbours = {each.pod: each.observation for each in some if each.phase == "live" and each.is_running}
        of_hosts = {
            each.engine: (cause,) for each in some for cause in each.observation.causes if cause.of_host
        }

        def read(instance: Instance) -> Instance:
            if instance.phase != "live" and (beside := neighbours.get(instance.pod)):
                causes = instance.observation.causes + of_hosts.get(instance.engine, ())
                instance = instance.seen(advice=beside.advice, host_size=beside.host_size, causes=causes)
            return (
                self._from_own_files(instance)
                if needs_files(instance) and instance.id and instance.declaration
                else instance
            )

        seen = list(session.workers.map(read, some))
        pairs = zip(some, seen, strict=True)
        if blind := [
            old
            for old, new in pairs
            if old.phase == "live" and new.observation.kernel and not old.observation.kernel
        ]:
            why = blind[0].observation
            self.findings.append(
                PARENTS_UNREAD(
                    f"{listed(each.workload for each in blind)}: each stand-in read its own cgroup, and "
                    f"a tighter cap above would not show, since {(why.kernel_unread or '').rstrip('.')}.",
                    why.advice or AGAIN,
                )
            )
        return seen

    def _from_own_files(self, instance: Instance) -> Instance:
        try:
            dump = PodDump(self._lab.log_of(self._pods[instance.pod], instance.container or ""), OWN_TOP)
        except (ClusterError, UnreadError) as error:
            return still_unread(instance, self._lab.without_names(f"its own output was not read: {error}"))
        return with_files(instance, self._clusters[0].pod_of(instance), dump)


def _of_replica(order: Order, outcome: Outcome, pod: Pod | None, rows: list[Instance]) -> Iterator[Instance]:
    workload, first = order.workload, order.containers[0].instance
    sent = stand_in.as_stored(order.spec)
    template = limits_by_container(sent)
    declared = {each.name: each for each in (*workload.containers, workload.whole) if each}
    if pod is None or outcome.reason or not rows:
        reason = outcome.reason or "its stand-in ended before it was read"
        node = (pod and pod.spec.node_name) or None
        refused = Observation(
            declared=None,
            state="not-running" if outcome.reason and not outcome.excused else "untried",
            reason=reason,
            advice=outcome.advice,
        )
        for name, each in declared.items():
            yield replace(
                first,
                declaration=Declaration(workload, each),
                container=name,
                engine=rows[0].engine if rows else 0,
                placement=replace(first.placement, node=node, reason=None if node else reason),
                observation=refused,
            )
        return
    rows = [*(each for each in _finished(pod, rows[0]) if each.container in declared), *rows]
    if pod.spec.overhead and WHOLE_POD not in (row.container for row in rows):
        row = _with_overhead(pod, rows)
        template[WHOLE_POD] = _total(sent, cpu=row.observation.hops["pod"].nano_cpus is not None)
        declared[WHOLE_POD] = Container(template[WHOLE_POD], WHOLE_POD)
        rows.append(row)
    for name in declared.keys() - {row.container for row in rows}:
        # Admission, or a server without pod-level resources, has dropped it.
        dropped = rows[-1].seen(hops={"pod": Resources()}, overhead=None, zeroed=())
        if name != WHOLE_POD:
            dropped = dropped.seen(state="not-running", reason="the pod was stored without this container")
        rows.append(replace(dropped, container=name, id=None, cgroup=None, requests=Requests()))
    for row in rows:
        container = declared.get(row.container)
        if container is not None:
            container = replace(container, resources=template[row.container or ""])
            row = row.seen(hops={"template": container.resources} | row.observation.hops)
        if row.container == WHOLE_POD or row.phase != "live":
            row = row.seen(takes_load=False)
        if row.observation.state == "not-running" and row.id:
            # It was seen to start under its limits.
            row = row.seen(state="untried", advice=AGAIN)
        yield replace(
            row,
            workload=first.workload,
            declaration=container and Declaration(workload, container),
            path=first.path,
            number=first.number,
            placement=Placement(strategy=first.placement.strategy, node=row.placement.node),
        )


def _finished(pod: Pod, beside: Instance) -> Iterator[Instance]:
    """An init container's cgroup is gone by now, and it printed that cgroup's files."""
    limits = limits_by_container(pod.spec)
    steps = steps_in(pod.spec)
    for status in pod.status.init_container_statuses:
        if status.name in steps and status.state.terminated and not status.state.terminated.exit_code:
            yield replace(
                beside,
                observation=Observation(
                    declared=None, hops={"pod": limits[status.name]}, state="running", kernel_unread=_ENDED
                ),
                id=status.bare_id,
                name=f"{beside.namespace}/{beside.pod}/{status.name}",
                container=status.name,
                cgroup=None,
                phase="succeeded",
                requests=Requests(),
            )


def _with_overhead(pod: Pod, rows: Sequence[Instance]) -> Instance:
    """The pod's own cgroup is the only place where overhead shows. One with pinned CPUs has no quota."""
    spec, beside = pod.spec, rows[-1]
    pinned = any(may_be_pinned(pod, row) for row in rows)
    total = _total(PodSpec(spec.containers, spec.init_containers), cpu=not pinned)
    overhead = Limits(nano_cpus(spec.overhead), memory_bytes(spec.overhead))
    return replace(
        beside.seen(hops={"pod": total}, overhead=overhead, zeroed=()),
        id=None,
        name=f"{beside.namespace}/{beside.pod}/{WHOLE_POD}",
        container=WHOLE_POD,
        cgroup=None,
        requests=Requests(),
    )


def _total(spec: PodSpec, *, cpu: bool) -> Resources:
    """The kubelet caps a pod only where each of its containers has a limit."""
    amounts = {
        name: amount
        for name, amount in container_total(spec, "limits").items()
        if (cpu or name != "cpu") and all(each.resources.limits.get(name) for each in spec.all_containers)
    }
    return limits_of(amounts, {})
