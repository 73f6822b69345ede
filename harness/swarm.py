"""A real Swarm on one machine: disposable engines, joined by a bridge in the manager's own namespace."""

import subprocess
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from typing import Any

from auditor.lab.stand_in import search_path
from auditor.runtimes.docker import images
from auditor.runtimes.docker.identity import describe
from auditor.runtimes.docker.swarm import api as swarm
from auditor.runtimes.docker.swarm.objects import Task
from harness.engines import IMAGE, DisposableEngine, disposable_engine, import_busybox

# These addresses exist only inside the engines' namespaces.
_ADDRESS = "10.77.0.{}"
_PATIENCE = 60.0


@dataclass
class DisposableSwarm:
    # The manager is first. They are named node1, node2 and so on.
    nodes: list[DisposableEngine]
    # The same on every node. A task that names an image by its ID asks no registry.
    image_id: str

    @property
    def manager(self) -> DisposableEngine:
        return self.nodes[0]

    def running_tasks(self, service_id: str, count: int) -> list[Task]:
        """Wait for that many."""

        def running() -> list[Task]:
            tasks = swarm.tasks(self.manager.client, [service_id])
            return [task for task in tasks if task.status.state == "running"]

        wait_until(lambda: len(running()) == count, f"{count} tasks run")
        return running()

    def remove_services(self) -> None:
        for service in swarm.services(self.manager.client):
            self.manager.client.api.send("DELETE", f"/services/{service.id}")
        wait_until(lambda: not any(node.container_ids() for node in self.nodes), "every container is gone")


def wait_until(condition: Callable[[], object], what: str) -> None:
    deadline = time.monotonic() + _PATIENCE
    while not condition():
        if time.monotonic() > deadline:
            raise TimeoutError(f"Waited {_PATIENCE:g} s until {what}.")
        time.sleep(0.05)


def _within(engine: DisposableEngine, script: str) -> None:
    command = ["nsenter", "--target", str(engine.pid), "--net", "--uts", "sh", "-ec", script]
    subprocess.run(command, check=True, env={"PATH": search_path()})


def _connect(nodes: list[DisposableEngine]) -> None:
    hub = nodes[0]
    _within(
        hub, f"ip link add hub up type bridge; ip address add {_ADDRESS.format(1)}/24 dev hub; hostname node1"
    )
    for number, node in enumerate(nodes[1:], 2):
        _within(hub, f"ip link add to{number} up master hub type veth peer name eth0 netns {node.pid}")
        address = f"{_ADDRESS.format(number)}/24"
        _within(node, f"ip address add {address} dev eth0; ip link set eth0 up; hostname node{number}")


def _share_image(nodes: list[DisposableEngine]) -> str:
    import_busybox(nodes[0].client)
    archive = nodes[0].client.api.send("GET", f"/images/{IMAGE}/get")
    for node in nodes[1:]:
        node.client.api.send("POST", "/images/load", body=archive)
    image = images.find(nodes[0].client, IMAGE)
    assert image is not None
    return image.id


@contextmanager
def disposable_swarm(size: int = 3) -> Iterator[DisposableSwarm]:
    """The nodes share this machine's kernel, each under a cgroup parent of its own."""
    with ExitStack() as stack:
        nodes = [stack.enter_context(disposable_engine(busybox=False)) for _ in range(size)]
        _connect(nodes)
        image_id = _share_image(nodes)
        manager, address = nodes[0].client, f"{_ADDRESS.format(1)}:2377"
        manager.api.send("POST", "/swarm/init", body={"ListenAddr": address, "AdvertiseAddr": address})
        token = manager.api.get("/swarm", dict[str, Any])["JoinTokens"]["Worker"]
        for number, node in enumerate(nodes[1:], 2):
            own = f"{_ADDRESS.format(number)}:2377"
            request = {"ListenAddr": own, "AdvertiseAddr": own, "RemoteAddrs": [address], "JoinToken": token}
            node.client.api.send("POST", "/swarm/join", body=request)
        wait_until(
            lambda: [node.status.state for node in swarm.nodes(manager)] == ["ready"] * size,
            "every node is ready",
        )
        for node in nodes:
            node.client.host = describe(node.client.api)
        yield DisposableSwarm(nodes, image_id)
