"""A declaration, as its deployer will read it, whatever the dialect."""

from typing import Literal

from msgspec import Struct, structs

from auditor.model.resources import Limits, Requests, Resource, Resources
from auditor.model.result import Finding

Dialect = Literal["orch", "compose", "kubernetes", "nomad"]
# A way to write limits. `compose` is under `deploy`, `compose-short` is `mem_limit` and its kin, which
# Compose refuses beside that, and `compose-unread` is either.
Style = Literal[
    "orch", "compose", "kubernetes", "compose-short", "compose-unread", "stack", "service", "podman", "nomad"
]
# Stands for a container's name where a limit is set on a whole pod.
WHOLE_POD = "(pod)"


class Origin(Struct, frozen=True):
    file: str
    line: int | None = None


class Port(Struct, frozen=True, omit_defaults=True):
    protocol: str
    container: int
    # The host port. 0 asks for any free one.
    public: int
    # The end of a range of host ports, any one of which will do.
    public_last: int | None = None
    # Unset where the port is bound on every address.
    host_ip: str | None = None
    # Swarm's routing mesh: one port for the whole cluster, which the replicas share.
    ingress: bool = False


class Constraint(Struct, frozen=True):
    """A rule about one attribute of a node.

    `key` is a node label, or one of Swarm's built-in attributes under its own name (`node.role`,
    `node.hostname`, `node.id`, `node.platform.os`, `node.platform.arch`, `engine.labels.NAME`).
    """

    key: str
    operator: Literal["in", "not-in", "exists", "absent", "greater", "less"]
    values: tuple[str, ...] = ()


class Toleration(Struct, frozen=True):
    """An unset part matches any taint's."""

    key: str | None = None
    value: str | None = None
    effect: str | None = None


class PlacementRules(Struct, frozen=True):
    constraints: tuple[Constraint, ...] = ()
    # Kubernetes' required node affinity: all the constraints of any one term must hold.
    any_of: tuple[tuple[Constraint, ...], ...] = ()
    tolerations: tuple[Toleration, ...] = ()
    node_name: str | None = None
    max_per_node: int | None = None
    # Node labels under each of whose values only one replica may run: a pod's anti-affinity to its own kind.
    apart_by: tuple[str, ...] = ()
    # Requests other than CPU and memory, such as GPUs, in whole units.
    other_requests: tuple[tuple[str, int], ...] = ()
    # A global service or a DaemonSet: one replica on each node that qualifies.
    every_node: bool = False
    # Rules that the file has and that no plan takes into account, by their field names.
    not_modelled: tuple[str, ...] = ()


class TaskSizing(Struct, frozen=True, kw_only=True):
    """A Nomad task's settings under their own names, in MHz and MiB. 0 is unset."""

    driver: str
    cpu: int
    cores: int
    memory: int
    memory_max: int
    secrets: int
    cpu_hard_limit: bool = False
    cpu_cfs_period: int = 0
    cpuset_cpus: str = ""
    memory_hard_limit: int = 0
    pids_limit: int = 0
    # The driver's settings that have no plain value.
    unread: tuple[str, ...] = ()


class Container(Struct, frozen=True):
    resources: Resources
    # Set only within a Kubernetes pod.
    name: str | None = None
    # Settings that a stand-in leaves out, such as `cgroup_parent`, by their field names.
    not_tried: tuple[str, ...] = ()
    # Where each amount was written, for those whose place is known.
    origins: tuple[tuple[Resource, Origin], ...] = ()
    # Set only within a Kubernetes pod.
    origin: Origin | None = None
    # Set where its dialect has several.
    style: Style | None = None
    is_init: bool = False
    task: TaskSizing | None = None
    # Limits that it asks for, and whose amounts its scheduler or its node settles.
    settled_later: tuple[Resource, ...] = ()
    # The key, as written, that its limits are under and that its deployer does not know.
    misspelt: str | None = None


class ComposeProject(Struct, frozen=True):
    """How Compose was asked to read a project, so that a path can ask its own resolver the same way."""

    name: str
    directory: str
    # Empty where Compose finds the files, and the override file, by itself. `-` stands for `piped`.
    files: tuple[str, ...] = ()
    env_files: tuple[str, ...] = ()
    profiles: tuple[str, ...] = ()
    # The file itself, where it came from standard input.
    piped: bytes | None = None


class Manifest(Struct, frozen=True):
    """What a stand-in pod is made from, as JSON of `kubeapi`'s types. Those hold no environment value."""

    pod_spec: bytes
    # The LimitRanges, ResourceQuotas and RuntimeClasses that were read with it.
    rules: tuple[bytes, ...] = ()


class Workload(Struct, frozen=True, kw_only=True):
    name: str
    dialect: Dialect
    origin: Origin
    # 1 for a workload that runs on every node.
    replicas: int
    # The most that an autoscaler may raise them to.
    max_replicas: int | None = None
    # For one replica, after defaults. For a pod, these are its effective amounts.
    requests: Requests
    limits: Limits
    containers: tuple[Container, ...]
    ports: tuple[Port, ...] = ()
    placement: PlacementRules = PlacementRules()
    # The ID of a stored orch service, which its containers carry as a label.
    service_id: str | None = None
    # The ID of the Nomad job whose group it is.
    job_id: str = ""
    project: ComposeProject | None = None
    # A Compose service's resource settings, as JSON in Compose's own spelling, for its stand-in.
    settings: bytes = b"{}"
    # A Compose service's name in its project. `name` says more where another project has the same one.
    # For Kubernetes, its object's name, and then that object's kind and the namespace that it names.
    # One with only a `generateName` cannot be looked up, and has no kind here.
    service: str = ""
    kind: str = ""
    namespace: str = ""
    # Its pod-level limits.
    whole: Container | None = None
    container_name: str | None = None
    # A job, such as a migration: a replica that exited with 0 is done, and not missing.
    may_finish: bool = False
    # A Compose service's ports as Swarm would publish them.
    stack_ports: tuple[Port, ...] = ()
    # With its project or namespace in front, as in `shop/web`.
    full_name: str | None = None
    # A Helm test hook, which is no part of what is deployed.
    is_test: bool = False
    manifest: Manifest | None = None

    def as_stack(self) -> "Workload":
        """On Swarm's nodes a Compose file is a stack, even one with no setting that says so."""
        return structs.replace(self, ports=self.stack_ports or self.ports)


class Input(Struct, frozen=True):
    file: str
    sha256: str


class Declarations(Struct, frozen=True):
    """What a set of files declares. No two workloads share a name."""

    workloads: tuple[Workload, ...] = ()
    findings: tuple[Finding, ...] = ()
    inputs: tuple[Input, ...] = ()
    # The workloads as each optional Compose overlay would leave them. They are not counted.
    overlaid: tuple[Workload, ...] = ()
