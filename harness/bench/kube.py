"""Scanning Kubernetes. KUBE_NODES sets the size of the simulated cluster, which has 30 pods on each node."""

import os
from collections.abc import Iterator
from pathlib import Path

from harness.bench.simulated_cluster import Sample, simulated_cluster
from harness.bench.targets import Comparison
from harness.bench.timing import Bench
from harness.clusters import deployment, disposable_cluster

_BY_EXEC = "kubectl get pods -o name | xargs -P8 -I{} kubectl exec {} -- cat $CGROUP_FILES"


def real_pods(bench: Bench) -> Iterator[Comparison]:
    with disposable_cluster([{}, {}]) as cluster, bench.variables(cluster.environment):
        cluster.apply(deployment("web", {"cpu": "250m", "memory": "32Mi"}, replicas=40))
        cluster.wait_for_pods("app=web", 40)
        ours, peer = bench.time([bench.auditor, "scan", "--kube", "--format=json"], ["sh", "-c", _BY_EXEC])
        yield Comparison("scan --kube, 40 real pods", ours, "kubectl exec, eight at a time", peer, 1 / 5)


def many_nodes(bench: Bench) -> Iterator[Comparison]:
    nodes = int(os.environ.get("KUBE_NODES", "500"))
    with disposable_cluster() as real:
        sample = Sample.take(real)
    with simulated_cluster(sample, nodes, nodes * 30) as cluster, bench.variables(cluster.environment):
        ours, peer = bench.time(
            [bench.auditor, "scan", "--kube", "--format=json"],
            [bench.python, "-P", Path(__file__).with_name("fetch_peer.py")],
            seconds=45,
        )
        work = f"scan --kube, {nodes * 30:,} pods on {nodes} simulated nodes"
        yield Comparison(work, ours, "only fetching the same replies", peer, 2, 400)
