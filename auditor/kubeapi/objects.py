"""A Kubernetes pod, cut down to the fields that decide its size, its place and its quota.

Decode JSON into these types with `dec_hook=decode_quantity`.
"""

from datetime import datetime
from typing import Annotated, Literal

from msgspec import Meta, Struct, field

from auditor.units.kubernetes import Quantity

Amounts = dict[str, Quantity]
Side = Literal["requests", "limits"]
SIDES: tuple[Side, ...] = ("requests", "limits")


def decode_quantity(_: type, value: object) -> Quantity:
    """A quantity may be a number, and the API server reads null as zero."""
    return Quantity() if value is None else Quantity.parse(str(value))


class Part(Struct, frozen=True, rename="camel", gc=False):
    pass


class Owner(Part, frozen=True):
    kind: str = ""
    name: str = ""


class Metadata(Part, frozen=True):
    name: str = ""
    generate_name: str = ""
    namespace: str = ""
    # Only an object that a server has stored has one.
    uid: str = ""
    owner_references: tuple[Owner, ...] = ()
    deletion_timestamp: Annotated[datetime, Meta(tz=True)] | None = None
    deletion_grace_period_seconds: int | None = None


class Object(Part, frozen=True):
    """What every kind has, and all that is read of a kind that is only counted."""

    api_version: str = ""
    kind: str = ""
    metadata: Metadata = Metadata()

    @property
    def name(self) -> str:
        return self.metadata.name or self.metadata.generate_name

    @property
    def group(self) -> str:
        return self.api_version.rpartition("/")[0]


class Requirements(Part, frozen=True):
    requests: Amounts = {}
    limits: Amounts = {}

    def side(self, side: Side) -> Amounts:
        return self.requests if side == "requests" else self.limits


# Told apart by identity from a `resources: {}` that is written.
NO_POD_LEVEL = Requirements()


class ContainerPort(Part, frozen=True):
    container_port: Annotated[int, Meta(ge=1, le=65535)]
    host_port: Annotated[int, Meta(ge=0, le=65535)] = 0
    protocol: Literal["TCP", "UDP", "SCTP", ""] = "TCP"
    host_ip: str = field(default="", name="hostIP")


class PodContainer(Part, frozen=True):
    name: str
    image: str = ""
    resources: Requirements = Requirements()
    ports: tuple[ContainerPort, ...] = ()
    # `Always` makes an init container a sidecar.
    restart_policy: str = ""


class PodToleration(Part, frozen=True):
    key: str = ""
    operator: str = ""
    value: str = ""
    effect: Literal["NoSchedule", "PreferNoSchedule", "NoExecute", ""] = ""


class NodeRequirement(Part, frozen=True):
    key: str
    operator: Literal["In", "NotIn", "Exists", "DoesNotExist", "Gt", "Lt"]
    values: tuple[str, ...] = ()


class NodeTerm(Part, frozen=True):
    match_expressions: tuple[NodeRequirement, ...] = ()
    match_fields: tuple[NodeRequirement, ...] = ()


class NodeTerms(Part, frozen=True):
    node_selector_terms: tuple[NodeTerm, ...]


class LabelRule(Part, frozen=True):
    key: str
    operator: str
    values: tuple[str, ...] = ()


class LabelSelector(Part, frozen=True):
    match_labels: dict[str, str] = {}
    match_expressions: tuple[LabelRule, ...] = ()

    def matches(self, labels: dict[str, str]) -> bool:
        def holds(rule: LabelRule) -> bool:
            found = labels.get(rule.key) in rule.values if rule.values else rule.key in labels
            return found == (rule.operator in ("In", "Exists"))

        return self.match_labels.items() <= labels.items() and all(map(holds, self.match_expressions))


class PodTerm(Part, frozen=True):
    label_selector: LabelSelector | None = None
    mismatch_label_keys: tuple[str, ...] = ()
    topology_key: str = ""
    namespaces: tuple[str, ...] = ()
    namespace_selector: Part | None = None


class WeightedPodTerm(Part, frozen=True):
    pod_affinity_term: PodTerm = PodTerm()


_RULES = {
    "required": "requiredDuringSchedulingIgnoredDuringExecution",
    "preferred": "preferredDuringSchedulingIgnoredDuringExecution",
}


class NodeAffinity(Part, frozen=True, rename=_RULES):
    required: NodeTerms | None = None
    preferred: tuple[Part, ...] = ()


class PodAffinity(Part, frozen=True, rename=_RULES):
    required: tuple[PodTerm, ...] = ()
    preferred: tuple[WeightedPodTerm, ...] = ()

    @property
    def terms(self) -> tuple[PodTerm, ...]:
        return (*self.required, *(weighted.pod_affinity_term for weighted in self.preferred))


class Affinity(Part, frozen=True):
    node_affinity: NodeAffinity = NodeAffinity()
    pod_affinity: PodAffinity = PodAffinity()
    pod_anti_affinity: PodAffinity = PodAffinity()


class ClaimSpec(Part, frozen=True):
    resources: Requirements = Requirements()
    # Unset takes the cluster's default class; empty asks for none.
    storage_class_name: str | None = None
    volume_attributes_class_name: str = ""


class ClaimStatus(Part, frozen=True):
    allocated_resources: Amounts = {}


class Claim(Object, frozen=True):
    spec: ClaimSpec = ClaimSpec()
    status: ClaimStatus = ClaimStatus()


class EphemeralVolume(Part, frozen=True):
    volume_claim_template: Claim = Claim()


class Volume(Part, frozen=True):
    name: str = ""
    ephemeral: EphemeralVolume | None = None
    persistent_volume_claim: Part | None = None


class PodSpec(Part, frozen=True):
    containers: Annotated[tuple[PodContainer, ...], Meta(min_length=1)]
    init_containers: tuple[PodContainer, ...] = ()
    # The pod-level requests and limits.
    resources: Requirements = NO_POD_LEVEL
    overhead: Amounts = {}
    runtime_class_name: str = ""
    priority_class_name: str = ""
    active_deadline_seconds: int | None = None
    host_network: bool = False
    node_name: str = ""
    node_selector: dict[str, str] = {}
    affinity: Affinity = Affinity()
    tolerations: tuple[PodToleration, ...] = ()
    volumes: tuple[Volume, ...] = ()
    scheduler_name: str = ""
    topology_spread_constraints: tuple[Part, ...] = ()
    scheduling_gates: tuple[Part, ...] = ()
    resource_claims: tuple[Part, ...] = ()

    @property
    def all_containers(self) -> tuple[PodContainer, ...]:
        return self.containers + self.init_containers

    @property
    def lasting_containers(self) -> tuple[PodContainer, ...]:
        """The app containers and sidecars, which run side by side for the pod's whole life."""
        return self.containers + tuple(c for c in self.init_containers if c.restart_policy == "Always")


class ContainerStatus(Part, frozen=True):
    name: str = ""
    resources: Requirements | None = None
    allocated_resources: Amounts = {}


class Condition(Part, frozen=True):
    type: str = ""
    reason: str = ""


class PodStatus(Part, frozen=True):
    phase: str = ""
    qos_class: str = ""
    conditions: tuple[Condition, ...] = ()
    container_statuses: tuple[ContainerStatus, ...] = ()
    init_container_statuses: tuple[ContainerStatus, ...] = ()
    # The pod-level amounts that are in effect, and those that the node has set aside.
    resources: Requirements | None = None
    allocated_resources: Amounts = {}


class Pod(Object, frozen=True, kw_only=True):
    spec: PodSpec
    status: PodStatus = PodStatus()

    @property
    def finished(self) -> bool:
        return self.status.phase in ("Succeeded", "Failed")
