"""The kinds of object, other than pods and claims, that a budget or a quota depends on."""

# msgspec gives each instance its own empty dict.
# ruff: noqa: RUF012

from typing import Annotated, Literal

from msgspec import Meta, field

from auditor.kubeapi.objects import Amounts, Claim, Metadata, Object, Part, Pod, PodSpec

Count = Annotated[int, Meta(ge=0, le=2**31 - 1)]
CountOrPercent = Count | Annotated[str, Meta(pattern=r"^[0-9]{1,9}%$")]


class TemplateMetadata(Part, frozen=True):
    labels: dict[str, str] = {}


class PodTemplate(Part, frozen=True):
    spec: PodSpec
    metadata: TemplateMetadata = TemplateMetadata()


class RollingUpdate(Part, frozen=True):
    max_surge: CountOrPercent | None = None
    max_unavailable: CountOrPercent | None = None
    # How many of a StatefulSet's first pods keep the old template.
    partition: Count = 0


class Strategy(Part, frozen=True):
    type: Literal["RollingUpdate", "Recreate", "OnDelete", ""] = ""
    rolling_update: RollingUpdate = RollingUpdate()


class Ordinals(Part, frozen=True):
    start: Count = 0


class ControllerSpec(Part, frozen=True):
    template: PodTemplate
    replicas: Count = 1
    strategy: Strategy = Strategy()
    update_strategy: Strategy = Strategy()
    volume_claim_templates: tuple[Claim, ...] = ()
    ordinals: Ordinals = Ordinals()
    parallelism: Count = 1
    completions: Count | None = None


class Controller(Object, frozen=True, kw_only=True):
    """A Deployment, StatefulSet, DaemonSet, ReplicaSet, ReplicationController or Job."""

    spec: ControllerSpec


class JobTemplate(Part, frozen=True):
    spec: ControllerSpec


class CronJobSpec(Part, frozen=True):
    job_template: JobTemplate


class CronJob(Object, frozen=True, kw_only=True):
    spec: CronJobSpec


class ScaleTarget(Part, frozen=True):
    name: str
    # Only KEDA lets it be left out.
    kind: str = "Deployment"


class AutoscalerSpec(Part, frozen=True):
    scale_target_ref: ScaleTarget
    max_replicas: Annotated[int, Meta(ge=1, le=2**31 - 1)]
    min_replicas: Count = 1


class ScaledObjectSpec(Part, frozen=True):
    scale_target_ref: ScaleTarget
    max_replicas: Count = field(default=100, name="maxReplicaCount")
    min_replicas: Count = field(default=0, name="minReplicaCount")


class HorizontalPodAutoscaler(Object, frozen=True, kw_only=True):
    spec: AutoscalerSpec


class ScaledObject(Object, frozen=True, kw_only=True):
    """KEDA's autoscaler."""

    spec: ScaledObjectSpec


class ScopeRule(Part, frozen=True):
    scope_name: str
    operator: Literal["In", "NotIn", "Exists", "DoesNotExist"] = "Exists"
    values: tuple[str, ...] = ()


class ScopeSelector(Part, frozen=True):
    match_expressions: tuple[ScopeRule, ...] = ()


class QuotaSpec(Part, frozen=True):
    hard: Amounts = {}
    scopes: tuple[str, ...] = ()
    scope_selector: ScopeSelector = ScopeSelector()


class QuotaStatus(Part, frozen=True):
    hard: Amounts = {}
    used: Amounts = {}


class ResourceQuota(Object, frozen=True):
    spec: QuotaSpec = QuotaSpec()
    status: QuotaStatus = QuotaStatus()


class Bounds(Part, frozen=True):
    type: str
    min: Amounts = {}
    max: Amounts = {}
    default: Amounts = {}
    default_request: Amounts = {}
    max_limit_request_ratio: Amounts = {}


class LimitRangeSpec(Part, frozen=True):
    limits: tuple[Bounds, ...] = ()


class LimitRange(Object, frozen=True):
    spec: LimitRangeSpec = LimitRangeSpec()


class Overhead(Part, frozen=True):
    pod_fixed: Amounts = {}


class RuntimeClass(Object, frozen=True):
    handler: str = ""
    overhead: Overhead = Overhead()


class PriorityClass(Object, frozen=True):
    value: int = 0
    global_default: bool = False


class AnnotatedMetadata(Metadata, frozen=True):
    annotations: dict[str, str] = {}


class StorageClass(Object, frozen=True):
    metadata: AnnotatedMetadata = AnnotatedMetadata()


class ServicePort(Part, frozen=True):
    node_port: int = 0


class ServiceSpec(Part, frozen=True):
    type: str = ""
    ports: tuple[ServicePort, ...] = ()
    allocate_load_balancer_node_ports: bool = True


class Service(Object, frozen=True):
    spec: ServiceSpec = ServiceSpec()


# A kind of the same name in another group, such as Knative's Service, is a plain `Object`.
KINDS: dict[str, tuple[str, type[Object]]] = {
    "Pod": ("v1", Pod),
    "Deployment": ("apps/v1", Controller),
    "StatefulSet": ("apps/v1", Controller),
    "DaemonSet": ("apps/v1", Controller),
    "ReplicaSet": ("apps/v1", Controller),
    "ReplicationController": ("v1", Controller),
    "Job": ("batch/v1", Controller),
    "CronJob": ("batch/v1", CronJob),
    "PersistentVolumeClaim": ("v1", Claim),
    "Service": ("v1", Service),
    "ResourceQuota": ("v1", ResourceQuota),
    "LimitRange": ("v1", LimitRange),
    "RuntimeClass": ("node.k8s.io/v1", RuntimeClass),
    "PriorityClass": ("scheduling.k8s.io/v1", PriorityClass),
    "StorageClass": ("storage.k8s.io/v1", StorageClass),
}

# By group and kind: the fields that are read are the same in every version.
AUTOSCALERS: dict[tuple[str, str], type[Object]] = {
    ("autoscaling", "HorizontalPodAutoscaler"): HorizontalPodAutoscaler,
    ("keda.sh", "ScaledObject"): ScaledObject,
}

Autoscaler = HorizontalPodAutoscaler | ScaledObject
PodMaker = Pod | Controller | CronJob


def controller_spec(maker: Controller | CronJob) -> ControllerSpec:
    return maker.spec.job_template.spec if isinstance(maker, CronJob) else maker.spec


def pod_spec(maker: PodMaker) -> PodSpec:
    return maker.spec if isinstance(maker, Pod) else controller_spec(maker).template.spec


def pod_spec_path(maker: PodMaker) -> tuple[str, ...]:
    job = ("spec", "jobTemplate") if isinstance(maker, CronJob) else ()
    return ("spec",) if isinstance(maker, Pod) else (*job, "spec", "template", "spec")


def replicas(maker: PodMaker) -> int:
    """How many pods run at once. A DaemonSet counts as one, and a CronJob as one run."""
    if isinstance(maker, Pod) or maker.kind == "DaemonSet":
        return 1
    spec = controller_spec(maker)
    if maker.kind in ("Job", "CronJob"):
        return spec.parallelism if spec.completions is None else min(spec.parallelism, spec.completions)
    return spec.replicas


def is_stored(item: Object) -> bool:
    """Whether it came from a server, which has then applied its defaults and counted it."""
    return bool(item.metadata.uid or (isinstance(item, Pod) and item.status.phase))


def owners_of(item: Object) -> list[tuple[str, str]]:
    """The kind and name of each owner. A ReplicaSet's name is its Deployment's and a hash."""
    owners = [(owner.kind, owner.name) for owner in item.metadata.owner_references]
    return owners + [("Deployment", name.rpartition("-")[0]) for kind, name in owners if kind == "ReplicaSet"]
