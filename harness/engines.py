"""Disposable engines for tests and benchmarks. A reaper ends them even if their user is killed."""

import shutil
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from auditor.lab import cgroups
from auditor.lab.session import Session
from auditor.lab.stand_in import busybox_archive, static_busybox
from auditor.model.resources import Resources
from auditor.naming import new_run_id
from auditor.runtimes.docker import images
from auditor.runtimes.docker.client import Engine
from auditor.runtimes.docker.owner import DockerOwner
from auditor.runtimes.docker.private_engine import Daemon
from auditor.runtimes.docker.stand_in import container_body

IMAGE = "busybox:latest"


@dataclass
class DisposableEngine:
    daemon: Daemon
    client: Engine

    @property
    def url(self) -> str:
        return self.daemon.endpoint.url

    @property
    def owner(self) -> DockerOwner:
        return DockerOwner(self.client)

    @property
    def socket(self) -> Path:
        return Path(self.url.removeprefix("unix://"))

    @property
    def pid(self) -> int:
        """A process in the engine's namespaces, for nsenter."""
        assert self.daemon.launcher is not None
        return self.daemon.launcher.pid

    def run(
        self, name: str, labels: dict[str, str] | None = None, image: str = IMAGE, **host_config: Any
    ) -> str:
        """Start a container that is not auditor's, and return its ID."""
        body = container_body(image, Resources()) | {"Labels": labels or {}}
        body["HostConfig"] |= host_config
        container_id = self.client.create(name, body).id
        self.client.start(container_id)
        return container_id

    def container_ids(self) -> set[str]:
        return {container.id for container in self.client.containers(stopped_too=True)}

    def remove_containers(self) -> None:
        for container_id in self.container_ids():
            self.client.api.send("DELETE", f"/containers/{container_id}", {"force": 1, "v": 1})

    def volume_names(self) -> set[str]:
        return {each["Name"] for each in self.client.api.get("/volumes", dict)["Volumes"] or ()}

    def crash(self) -> None:
        """Kill the daemons, as a crash would. The data root stays."""
        assert self.daemon.launcher is not None
        self.client.api.close()
        cgroups.destroy(self.daemon.cgroup)
        self.daemon.launcher.wait()

    def start_again(self) -> None:
        self.client = self.daemon.start()


def import_busybox(engine: Engine, reference: str = IMAGE) -> None:
    busybox = static_busybox()
    if busybox is None:
        raise RuntimeError("The tests need a static busybox. `make test` installs it.")
    images.import_archive(engine, busybox_archive(busybox), reference, "purpose=test")


@contextmanager
def disposable_engine(
    *, network: bool = False, busybox: bool = True, options: Sequence[str] = ()
) -> Iterator[DisposableEngine]:
    """`network` gives it a bridge, inside its own namespace. `busybox` caches `IMAGE` in it."""
    journals = Path(tempfile.mkdtemp(prefix="auditor-harness-"))
    session = Session(new_run_id(), timeout=120, journals=journals)
    engine = None
    try:
        daemon = Daemon(session, network=network, options=options)
        engine = DisposableEngine(daemon, client := daemon.start())
        if busybox:
            import_busybox(client)
        yield engine
    finally:
        if engine is not None:
            engine.client.api.close()
        left = [each for each in session.clean_up().objects if not each.absent]
        session.close(finished=True)
        shutil.rmtree(journals)
        if left:
            raise RuntimeError(f"A test engine left something behind: {left}")
