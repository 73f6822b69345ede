"""An engine and the machine under it."""

from collections.abc import Container
from typing import Literal

from msgspec import Struct

from auditor.model.resources import Limits, Requests, Resource
from auditor.units.display import NANO


class TlsFiles(Struct, frozen=True):
    ca: str | None = None
    certificate: str | None = None
    key: str | None = None
    verify: bool = True


class Endpoint(Struct, frozen=True, omit_defaults=True):
    """How to reach an engine again. It holds no secret."""

    url: str
    tls: TlsFiles | None = None
    context: str | None = None
    # Its name in the table of runtimes.
    runtime: str = "docker"
    # In a cluster where pods were made: their namespaces, and the object whose UID tells it from any other.
    namespaces: tuple[str, ...] = ()
    anchor: str | None = None
    cluster_id: str | None = None

    @property
    def noun(self) -> str:
        return "cluster" if self.runtime == "kubernetes" else "engine"

    @property
    def is_remote(self) -> bool:
        # A loopback TCP port may well be a tunnel.
        return not self.url.startswith("unix://")


class Hop(Struct, frozen=True, omit_defaults=True):
    """One layer that a limit passes through. It is stored, so that the judge need know no runtime."""

    name: str
    # The kernel is compared with the last `runtime` hop that was read. A `model` stands for a deployer.
    role: Literal["model", "deployer", "runtime", "kernel"]
    # The rules in `judge/rounding.py` by which it may change a value.
    rounding: tuple[str, ...] = ()
    # What to do about a limit that it lost, where nothing tells the cause.
    fix: str = ""
    # It has every setting that its user can write, so a later hop's others are that hop's own.
    is_whole: bool = False


class Host(Struct, frozen=True, kw_only=True):
    """What an engine says of itself. Only `endpoint` and `error` are set where it did not answer."""

    endpoint: Endpoint
    error: str | None = None
    # Tells this engine from any other, across restarts.
    identity: str | None = None
    # A throwaway engine that the run started.
    private: bool = False
    name: str = ""
    product: Literal["docker", "podman", "kubernetes"] = "docker"
    version: str = ""
    api_version: str = ""
    operating_system: str = ""
    kernel_version: str = ""
    architecture: str = ""
    cpus: int = 0
    memory_bytes: int = 0
    # What a scheduler may book, where that is less.
    allocatable: Requests | None = None
    # The cluster whose node it is. What all its nodes have in common is said once.
    cluster: str | None = None
    cgroup_version: int | None = None
    cgroup_driver: str = ""
    rootless: bool = False
    # Ubuntu's Docker snap.
    snap: bool = False
    # The resources that the engine itself says it cannot limit.
    cannot_limit: tuple[Resource, ...] = ()
    # The program behind each container runtime that goes by another name.
    runtimes: dict[str, str] = {}
    warnings: tuple[str, ...] = ()
    swarm_node_id: str | None = None
    swarm_manager: bool = False
    # Known only to a manager.
    swarm_nodes: int = 0
    # In order, from the deployer to the kernel.
    hops: tuple[Hop, ...] = ()

    @property
    def owner_identity(self) -> str | None:
        """That of whatever keeps a run's objects. A node has one of its own besides."""
        return self.endpoint.cluster_id or self.identity

    @property
    def keeps_objects(self) -> bool:
        """Of a cluster's nodes, one speaks for all."""
        return self.cluster is None or self.private or self.endpoint.anchor is not None

    @property
    def may_use_systemd(self) -> bool:
        """A node whose kubelet cannot be read does not say."""
        return self.cgroup_driver == "systemd" or (self.cluster is not None and not self.cgroup_driver)

    @property
    def size(self) -> Limits:
        return Limits(self.cpus * NANO or None, self.memory_bytes or None)

    def hop(self, name: str | None) -> Hop:
        for hop in self.hops:
            if hop.name == name:
                return hop
        return Hop(name or "", "deployer")

    def last_runtime_hop(self, read: Container[str]) -> str:
        """The one of those read with which the kernel is compared. Empty where there is none."""
        for hop in reversed(self.hops):
            if hop.role == "runtime" and hop.name in read:
                return hop.name
        return ""
