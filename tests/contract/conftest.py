"""Each runtime, with the few things that a test does to it behind its back."""

from contextlib import closing
from pathlib import Path

import pytest
from msgspec.structs import replace

from auditor import runtimes
from auditor.kernel.local import LocalKernel
from auditor.model.host import Endpoint
from auditor.runtimes.docker.stand_in import container_body
from auditor.runtimes.interface import ScanQuery
from harness.clusters import disposable_cluster, pod
from harness.engines import IMAGE
from harness.podman import disposable_podman


class InMemory:
    runtime = path = "memory"
    hosts = ()

    def __init__(self, world):
        self.world, self.endpoint, self.start = world, world.host.endpoint, world.start

    def stop(self, container_id):
        self.world.boxes[container_id].phase = "stopped"

    def lift_memory_limit(self, container_id):
        box = self.world.boxes[container_id]
        box.held = replace(box.held, memory_bytes=None)


class OnEngine:
    runtime, path = "docker", "direct"

    def __init__(self, engine):
        self.engine, self.endpoint, self.hosts = engine, engine.client.host.endpoint, (engine.url,)

    def start(self, name, resources, labels=None):
        created = self.engine.client.create(name, container_body(IMAGE, resources) | {"Labels": labels or {}})
        self.engine.client.start(created.id)
        return created.id

    def stop(self, container_id):
        self.engine.client.api.send("POST", f"/containers/{container_id}/stop")

    def lift_memory_limit(self, container_id):
        kernel = LocalKernel()
        cgroup = kernel.read(container_id, self.engine.client.inspect(container_id).state.pid, ()).cgroup
        v1 = ("memory.memsw.limit_in_bytes", "memory.limit_in_bytes")
        tree, names, none = (
            ("memory", v1, "-1") if "memory" in kernel.mounts else ("unified", ["memory.max"], "max")
        )
        for name in names:
            Path(kernel.mounts[tree].point + cgroup, name).write_text(none)


class OnCluster:
    """Only as an `Owner`: a cluster's pods are not the bare containers that the other tests start."""

    def __init__(self, cluster):
        self.cluster, self.endpoint = cluster, Endpoint("", context="private", runtime="kubernetes")

    def start(self, name, resources, labels):
        self.cluster.apply(pod(name) | {"metadata": {"name": name, "labels": labels}})
        (stored,) = self.cluster.pods(",".join(map("=".join, labels.items())))
        return f"default/{name}/{stored['metadata']['uid']}"


@pytest.fixture
def control_plane(monkeypatch, clean_environment):
    with disposable_cluster(nodes=(), controllers=()) as cluster:
        for name, value in cluster.environment.items():
            monkeypatch.setenv(name, value)
        yield cluster


@pytest.fixture(scope="module")
def podman():
    with disposable_podman() as started:
        yield started


@pytest.fixture(
    params=["world", *(pytest.param(name, marks=pytest.mark.system) for name in ("engine", "podman"))]
)
def site(request):
    made = request.getfixturevalue(request.param)
    yield {"world": InMemory, "control_plane": OnCluster}.get(request.param, OnEngine)(made)
    if request.param == "podman":
        made.remove_containers()


@pytest.fixture
def runtime(site):
    with closing(runtimes.open_runtime(site.runtime, ScanQuery(hosts=site.hosts))) as opened:
        yield opened


@pytest.fixture
def owner(site):
    with closing(runtimes.connect(site.endpoint, 60)) as connected:
        yield connected
