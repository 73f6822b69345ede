"""Kubernetes, as `scan` and `doctor` see it. Without an agent it sends only GET requests."""

import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import ExitStack
from functools import cached_property
from typing import TYPE_CHECKING

from auditor.judge.catalogue.declarations import BELOW_DOCKER_MINIMUM, POD_LIMIT_UNCHECKED
from auditor.judge.catalogue.scans import (
    FILTER_MATCHES_NOTHING,
    HOST_REPEATED,
    HOST_UNREACHABLE,
    SERVICE_NOT_UP,
)
from auditor.model.host import Host
from auditor.model.instance import CountScope, Expected, Instance, ServiceName
from auditor.model.record import StandInImage
from auditor.model.result import Finding
from auditor.model.workload import Container, Workload
from auditor.runtimes.interface import Runtime, ScanQuery
from auditor.runtimes.kubernetes.client import Client, connect
from auditor.runtimes.kubernetes.cluster import Cluster
from auditor.runtimes.kubernetes.early_pages import EarlyPages
from auditor.runtimes.kubernetes.errors import ClusterError
from auditor.runtimes.kubernetes.families import Family, families_in
from auditor.runtimes.kubernetes.hosts import cluster_host
from auditor.runtimes.kubernetes.listing import Listing, list_again, list_cluster
from auditor.runtimes.kubernetes.proxy import Context
from auditor.runtimes.threads import as_they_finish

if TYPE_CHECKING:
    from auditor.lab.session import Session
    from auditor.model.diagnosis import Diagnosis


def open_runtime(query: ScanQuery) -> Runtime:
    return Kubernetes(query)


class Kubernetes(Runtime):
    only_declared = True
    drops_unknown_keys = True
    settles = (BELOW_DOCKER_MINIMUM.code, POD_LIMIT_UNCHECKED.code)

    def __init__(self, query: ScanQuery) -> None:
        self.findings: list[Finding] = []
        self._query = query
        self._connections = ExitStack()
        self._clusters: list[Cluster] = []
        # The clusters that did not answer.
        self._silent: list[Host] = []

    @cached_property
    def _clients(self) -> list[Client | Host]:
        """For each context. A host stands for one that cannot be used."""
        query = self._query

        def reach(name: str | None) -> Client | Host:
            try:
                client = connect(name, timeout=query.timeout, verify_kubelets=not query.insecure_kubelets)
            except ClusterError as error:
                if len(names) == 1:
                    raise
                return cluster_host(Context(name or "", name or ""), str(error))
            return self._connections.enter_context(client)

        names: list[str | None] = [*dict.fromkeys(query.contexts)] or [None]
        reached = dict(as_they_finish(lambda name: (name, reach(name)), names))
        return [reached[name] for name in names]

    @property
    def hosts(self) -> list[Host]:
        return [*(host for cluster in self._clusters for host in cluster.hosts), *self._silent]

    def _namespaces_of(self, workload: Workload, client: Client) -> Sequence[str]:
        """As for `kubectl apply`, a file that names none means that of the options or of the context."""
        asked = self._query.namespaces
        if not workload.namespace:
            return asked or [client.context.namespace]
        return [workload.namespace] if not asked or workload.namespace in asked else []

    def services_of(self, workload: Workload) -> Sequence[ServiceName]:
        if not workload.kind:
            return ()
        clients = (each for each in self._clients if isinstance(each, Client))
        namespaces = {name for client in clients for name in self._namespaces_of(workload, client)}
        return [
            ServiceName(workload.kind, name, workload.service) for name in namespaces or [workload.namespace]
        ]

    def books_apart(self, instance: Instance) -> bool:
        return bool(instance.pod)

    def instances(self, declared: Sequence[Workload]) -> list[Instance]:
        clients = self._clients
        lists = dict(as_they_finish(lambda n: (n, self._list(clients[n], declared)), range(len(clients))))
        self._clusters, self._silent, self.findings = [], [], []
        for index, client in enumerate(clients):
            if isinstance(found := lists[index], Host):
                self._silent.append(found)
                message = f"Nothing was checked in {found.name}: {found.error}"
                self.findings.append(HOST_UNREACHABLE(message, "Fix that, or leave it out, and scan again."))
            elif isinstance(client, Client) and not self._is_repeat(client, found[0]):
                listing, families, early = found
                first = sum(len(cluster.hosts) for cluster in self._clusters)
                self._clusters.append(Cluster(client, listing, families, first, early))
                self.findings += self._clusters[-1].findings()
        if self._clusters and not declared:
            self._note_empty_namespaces()
        return [each for cluster in self._clusters for each in cluster.instances()]

    def _list(
        self, client: Client | Host, declared: Sequence[Workload]
    ) -> tuple[Listing, list[Family], EarlyPages] | Host:
        if isinstance(client, Host):
            return client
        services = {
            ServiceName(each.kind, namespace, each.service)
            for each in declared
            for namespace in self._namespaces_of(each, client)
        }
        namespaces = self._query.namespaces
        if services and all(each.kind for each in declared):
            namespaces = sorted({each.project for each in services})
        self._query.progress(f"Listing the pods of {client.context.name}")
        early = EarlyPages(client)
        self._connections.callback(early.stop)
        # A node with none of the pods that were asked about must be left alone.
        on_nodes = None if namespaces or declared or self._query.is_filtered else early.start
        try:
            listing = list_cluster(client, namespaces, autoscalers=bool(declared), on_nodes=on_nodes)
        except ClusterError as error:
            early.stop()
            return cluster_host(client.context, str(error))
        families = families_in(listing, services)
        # The lists are not of one instant, so a controller that seems to lack pods gets a second look.
        short = {
            each.service.project for each in families if each.wanted > len(each.live) and not each.refusal
        }
        if short:
            list_again(client, listing, sorted(short))
            families = families_in(listing, services)
        return listing, families, early

    def _is_repeat(self, client: Client, listing: Listing) -> bool:
        for cluster in self._clusters:
            pods = {each.metadata.uid for each in cluster.listing.pods}
            is_alike = listing.namespaces == cluster.listing.namespaces
            if is_alike and any(each.metadata.uid in pods for each in listing.pods):
                first = cluster.client.context.name
                message = f"{client.context.name} is the cluster {first}, so it counts once."
                self.findings.append(HOST_REPEATED(message, "Name each cluster once."))
                return True
        return False

    def _note_empty_namespaces(self) -> None:
        """One that has pods must not hide another that was mistyped."""
        used = {service.project for cluster in self._clusters for service in cluster.families}
        for name in sorted(set(self._query.namespaces) - used):
            message = f"--namespace {name} has no pod and no workload."
            self.findings.append(FILTER_MATCHES_NOTHING(message, "Check it with `kubectl get namespaces`."))

    def expected(self, workload: Workload, container: Container) -> Mapping[CountScope, Expected] | None:
        if not workload.kind:
            return None
        found = {}
        for cluster in self._clusters:
            for namespace in self._namespaces_of(workload, cluster.client):
                service = ServiceName(workload.kind, namespace, workload.service)
                each = cluster.expected(service, container, workload.replicas)
                found[CountScope("cluster", cluster.first, namespace)] = each
                if not (each.replicas or container.is_init) and cluster.is_idle(service):
                    message = (
                        f"{workload.name}/{container.name} has no running pod in {namespace} of"
                        f" {cluster.client.context.name}, so no kernel was read for it."
                    )
                    place = workload.origin.file, workload.origin.line, workload.name
                    self.findings.append(SERVICE_NOT_UP(message, "Scan while it runs.", *place))
        return found

    def inspect(self, some: Sequence[Instance]) -> list[Instance]:
        return self._in_each_cluster(lambda cluster, own: list(map(cluster.explained, own)), some)

    def read_kernels(self, some: Sequence[Instance]) -> list[Instance]:
        return self._in_each_cluster(
            lambda cluster, own: cluster.read_kernels(own, self._query.progress), some
        )

    def read_with_agent(self, some: Sequence[Instance], session: "Session") -> list[Instance]:
        from auditor.runtimes.kubernetes import agent
        from auditor.runtimes.kubernetes.stand_in import Image

        seen = list(some)
        # On this thread, so that an interruption stops it before the clean-up starts.
        for cluster in self._clusters:
            seen = agent.read_nodes(session, cluster, seen, self._query)
        if session.labs:
            self.image = StandInImage(Image.chosen(self._query.image, pull=False).reference, "", "named")
        return seen

    def read_usage(self, some: Sequence[Instance]) -> list[Instance]:
        now = time.time()
        return self._in_each_cluster(lambda cluster, own: cluster.with_lives(own, now), some)

    def killed(self) -> list[Instance]:
        return [each for cluster in self._clusters for each in cluster.killed()]

    def _in_each_cluster(
        self, step: Callable[[Cluster, list[Instance]], list[Instance]], some: Sequence[Instance]
    ) -> list[Instance]:
        done = list(some)

        def work(cluster: Cluster) -> None:
            engines = range(cluster.first, cluster.first + len(cluster.hosts))
            places = [place for place, each in enumerate(some) if each.engine in engines]
            for place, each in zip(places, step(cluster, [some[n] for n in places]), strict=True):
                done[place] = each

        list(as_they_finish(work, self._clusters))
        return done

    def diagnose(self) -> "Diagnosis":
        from auditor.runtimes.kubernetes.doctor import diagnose

        client = self._clients[0]
        assert isinstance(client, Client)
        return diagnose(client)

    def close(self) -> None:
        self._connections.close()
