"""One cluster as it was listed: its nodes as hosts, and its pods as instances."""

from collections.abc import Callable, Iterator, Sequence

from auditor.judge.catalogue.scans import CLUSTER_UNREAD
from auditor.model.instance import Expected, Instance, ServiceName
from auditor.model.resources import Resources
from auditor.model.result import Finding
from auditor.model.workload import WHOLE_POD, Container
from auditor.runtimes.interface import Progress
from auditor.runtimes.kubernetes.causes import SIZED, Lineage, causes_of
from auditor.runtimes.kubernetes.client import Client
from auditor.runtimes.kubernetes.early_pages import EarlyPages
from auditor.runtimes.kubernetes.families import Family, Member, limits_in
from auditor.runtimes.kubernetes.hosts import cluster_host, node_host
from auditor.runtimes.kubernetes.kubelets import NodeReader
from auditor.runtimes.kubernetes.listing import CALLS_AT_ONCE, Listing
from auditor.runtimes.kubernetes.lives import with_life
from auditor.runtimes.kubernetes.pods import Site, instances_of, killed_in, limits_of
from auditor.runtimes.kubernetes.replies import Metadata, Node, Pod
from auditor.runtimes.kubernetes.states import is_over, steps_in, why_failed
from auditor.runtimes.threads import as_they_finish

_APPLY = "Apply the file."
_APPLY_THERE = "Apply the file. If it was applied to another namespace, name that with --namespace."

_Finder = Callable[[Family, Site], Iterator[tuple[Instance, Member | None]]]


class Cluster:
    def __init__(
        self,
        client: Client,
        listing: Listing,
        families: Sequence[Family],
        first: int,
        early: EarlyPages | None = None,
    ) -> None:
        """`first` is the index that its first host has among the runtime's."""
        self.client = client
        self.listing = listing
        self.first = first
        self._early = early or EarlyPages(client)
        nodes = {node.metadata.name: node for node in listing.nodes}
        for pod in listing.pods:
            if (name := pod.spec.node_name) and name not in nodes:
                nodes[name] = Node(Metadata(name))
        self._nodes = [nodes[name] for name in sorted(nodes)]
        self.hosts = [node_host(client.context, node) for node in self._nodes] or [
            cluster_host(client.context)
        ]
        self.families = {family.service: family for family in families}
        targets = ((each.spec.scale_target_ref, each.metadata.namespace) for each in listing.autoscalers)
        self._scaled = {ServiceName(target.kind, namespace, target.name) for target, namespace in targets}
        self._lineages: dict[tuple[str | None, str | None], Lineage] = {}

    def instances(self, found_in: _Finder = instances_of) -> list[Instance]:
        site = Site(self.first, {node.metadata.name: self.first + n for n, node in enumerate(self._nodes)})
        context = self.client.context.name_for_kubectl
        instances = []
        for family in self.families.values():
            for instance, member in found_in(family, site):
                instances.append(instance)
                if member is not None:
                    self._lineages[instance.namespace, instance.pod] = Lineage(family, member, context)
        return instances

    def findings(self) -> Iterator[Finding]:
        name = self.client.context.name
        for kind, error in sorted(self.listing.unread.items()):
            yield CLUSTER_UNREAD(
                f"The {kind} objects of {name} were not listed: {error}",
                "Grant that permission, or fix the cause, and scan again.",
                # No verdict rests on the nodes' own objects.
                severity="warning" if kind == "Node" else None,
            )

    def expected(self, service: ServiceName, container: Container, declared: int) -> Expected:
        """Its controller's own shortfall is among the instances, so this is only what the file adds."""
        kind, namespace, name = service
        family = self.families.get(service)
        if family is None or (family.controller is None and kind != "Pod"):
            if kind in self.listing.unread:
                return Expected(None if family else declared, f"its {kind} was not listed", is_doubtful=True)
            return Expected(declared, f"the namespace {namespace} has no {kind} named {name}", _APPLY_THERE)
        spec = family.controller.template if family.controller else family.members[0].pod.spec
        limits = limits_in(spec).get("" if container.name == WHOLE_POD else container.name or "")
        if limits is None:
            return Expected(declared, f"its {kind} in the cluster has no such container", _APPLY)
        if container.name == WHOLE_POD and not limits:
            fix = "Apply the file, to a cluster that has the PodLevelResources gate on."
            return Expected(declared, f"its {kind} in the cluster has no pod-level limits", fix)
        is_step = container.name in steps_in(spec)
        runs_once = kind in ("Job", "Pod")
        is_idle = not (family.live if runs_once else family.wanted)
        if (is_step or is_idle) and _differs(container.resources, limits_of(limits, {}), kind):
            # With nothing running to compare, this would otherwise pass.
            fix = f"Delete the {kind}, and apply the file." if runs_once else _APPLY
            return Expected(1, f"its {kind} in the cluster has other limits than the file", fix)
        if kind == "Pod":
            return Expected(None) if is_step else _of_bare_pod(family)
        if is_step or service in self._scaled or kind in ("Job", "CronJob", "DaemonSet"):
            return Expected(None)
        reason = f"its {kind} in the cluster is scaled to {family.wanted:,}"
        return Expected(declared, reason, "Apply the file, or declare the new count.", family.wanted)

    def is_idle(self, service: ServiceName) -> bool:
        return (family := self.families.get(service)) is not None and not (family.live or family.wanted)

    def pod_of(self, instance: Instance) -> Pod:
        return self._lineages[instance.namespace, instance.pod].member.pod

    def explained(self, instance: Instance) -> Instance:
        lineage = self._lineages.get((instance.namespace, instance.pod))
        causes = tuple(causes_of(instance, lineage)) if lineage else ()
        return instance.seen(causes=causes) if causes else instance

    def killed(self) -> list[Instance]:
        return self.instances(killed_in)

    def with_lives(self, some: Sequence[Instance], now: float) -> list[Instance]:
        lineages = (self._lineages.get((each.namespace, each.pod)) for each in some)
        pairs = zip(some, lineages, strict=True)
        return [with_life(each, lineage.member.pod, now) if lineage else each for each, lineage in pairs]

    def is_down(self, instance: Instance) -> bool:
        """Whether its node is known not to be ready."""
        conditions = self._nodes[instance.engine - self.first].status.conditions
        return any(each.type == "Ready" and each.status != "True" for each in conditions)

    def reader(self, index: int) -> NodeReader:
        return NodeReader(self.client, self._nodes[index], self.hosts[index], self.listing.handlers)

    def read_kernels(self, some: Sequence[Instance], progress: Progress) -> list[Instance]:
        """Each node's page is reduced as it arrives."""
        self._early.stop()
        done = list(some)
        places: dict[int, list[int]] = {}
        for place, each in enumerate(some):
            if each.is_running and (each.namespace, each.pod) in self._lineages:
                places.setdefault(each.engine - self.first, []).append(place)

        def read(index: int) -> None:
            reader = self.reader(index)
            own = [(some[n], self._lineages[some[n].namespace, some[n].pod]) for n in places[index]]
            early = self._early.take(self._nodes[index])
            seen = (early and reader.confirmed(own, early)) or reader.read(own)
            for place, each in zip(places[index], seen, strict=True):
                done[place] = each
            self.hosts[index] = reader.host

        for count, _ in enumerate(as_they_finish(read, list(places), CALLS_AT_ONCE), 1):
            progress(f"Read {count:,} of {len(places):,} nodes of {self.client.context.name}")
        return done


def _differs(declared: Resources, stored: Resources, kind: str) -> bool:
    """A LimitRange adds its defaults to a pod, and never to a template."""
    compared = (each for each in SIZED if kind != "Pod" or declared.amount(each))
    return any(declared.amount(each) != stored.amount(each) for each in compared)


def _of_bare_pod(family: Family) -> Expected:
    pod = family.members[0].pod
    if family.live or pod.status.phase == "Succeeded":
        return Expected(None)
    if is_over(pod):
        return Expected(1, why_failed(pod), "`kubectl describe pod` says more.")
    return Expected(1, "its pod is being deleted", _APPLY)
