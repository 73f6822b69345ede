"""What is read of a cluster's objects. Of a command and an environment, only sizes get further."""

# msgspec gives each instance its own empty dict.
# ruff: noqa: RUF012

from datetime import UTC, datetime
from typing import Annotated

from msgspec import Meta, field

from auditor.kubeapi.kinds import ScaleTarget, TemplateMetadata
from auditor.kubeapi.memory_settings import StartedContainer, Volume
from auditor.kubeapi.objects import Amounts, Part, PodContainer, Requirements

Time = Annotated[datetime, Meta(tz=True)]
LONG_AGO = datetime.fromtimestamp(0, UTC)


class Reference(Part, frozen=True):
    kind: str
    name: str
    uid: str = ""
    controller: bool = False


class Annotations(Part, frozen=True):
    limit_ranger: str = field(default="", name="kubernetes.io/limit-ranger")
    revision: str = field(default="", name="deployment.kubernetes.io/revision")
    template_generation: str = field(default="", name="deprecated.daemonset.template.generation")


class Metadata(Part, frozen=True):
    name: str
    namespace: str = ""
    uid: str = ""
    generation: int = 0
    creation_timestamp: Time = LONG_AGO
    deletion_timestamp: Time | None = None
    labels: dict[str, str] = {}
    annotations: Annotations = Annotations()
    owner_references: tuple[Reference, ...] = ()

    @property
    def owner(self) -> Reference | None:
        """A static pod names its node, which makes no pods."""
        for each in self.owner_references:
            if each.controller and each.kind != "Node":
                return each
        return None


class Condition(Part, frozen=True):
    type: str
    status: str = ""
    reason: str = ""
    message: str = ""
    last_update_time: Time | None = None
    last_transition_time: Time | None = None


class Conditioned(Part, frozen=True):
    conditions: tuple[Condition, ...] = ()

    def condition(self, name: str, status: str = "True") -> Condition | None:
        return next((each for each in self.conditions if each.type == name and each.status == status), None)


class Spec(Part, frozen=True):
    containers: tuple[StartedContainer, ...] = ()
    init_containers: tuple[StartedContainer, ...] = ()
    volumes: tuple[Volume, ...] = ()
    ephemeral_containers: tuple[PodContainer, ...] = ()
    resources: Requirements = Requirements()
    overhead: Amounts = {}
    node_name: str = ""
    restart_policy: str = "Always"
    runtime_class_name: str = ""


class Stage(Part, frozen=True):
    """Its `message` is left out: that is the container's own output, or may quote its environment."""

    reason: str = ""
    exit_code: int = 0
    started_at: Time | None = None
    finished_at: Time | None = None


class ContainerState(Part, frozen=True):
    running: Stage | None = None
    waiting: Stage | None = None
    terminated: Stage | None = None


class ContainerStatus(Part, frozen=True):
    name: str
    container_id: str = field(default="", name="containerID")
    state: ContainerState = ContainerState()
    last_state: ContainerState = ContainerState()
    restart_count: int = 0
    # Kubelets before 1.33 give none.
    resources: Requirements | None = None

    @property
    def bare_id(self) -> str:
        return self.container_id.rpartition("://")[2]


class PodStatus(Conditioned, frozen=True):
    phase: str = ""
    reason: str = ""
    message: str = ""
    qos_class: str = ""
    container_statuses: tuple[ContainerStatus, ...] = ()
    init_container_statuses: tuple[ContainerStatus, ...] = ()
    ephemeral_container_statuses: tuple[ContainerStatus, ...] = ()

    @property
    def of_all(self) -> tuple[ContainerStatus, ...]:
        return self.container_statuses + self.init_container_statuses + self.ephemeral_container_statuses


class Pod(Part, frozen=True):
    metadata: Metadata
    spec: Spec
    status: PodStatus = PodStatus()


class Template(Part, frozen=True):
    spec: Spec = Spec()
    metadata: TemplateMetadata = TemplateMetadata()


class RollingUpdate(Part, frozen=True):
    partition: int = 0


class UpdateStrategy(Part, frozen=True):
    type: str = ""
    rolling_update: RollingUpdate = RollingUpdate()


class JobSpec(Part, frozen=True):
    template: Template = Template()


class JobTemplate(Part, frozen=True):
    spec: JobSpec = JobSpec()


class ControllerSpec(Part, frozen=True):
    template: Template = Template()
    job_template: JobTemplate | None = None
    replicas: int = 0
    paused: bool = False
    suspend: bool = False
    progress_deadline_seconds: int = 600
    update_strategy: UpdateStrategy = UpdateStrategy()


class ControllerStatus(Conditioned, frozen=True):
    observed_generation: int = 0
    desired_number_scheduled: int = 0
    update_revision: str = ""


class Controller(Part, frozen=True):
    metadata: Metadata
    # The items of a list do not say.
    kind: str = ""
    spec: ControllerSpec = ControllerSpec()
    status: ControllerStatus = ControllerStatus()

    @property
    def template(self) -> Spec:
        return (self.spec.job_template.spec if self.spec.job_template else self.spec).template.spec


class AutoscalerSpec(Part, frozen=True):
    scale_target_ref: ScaleTarget


class Autoscaler(Part, frozen=True):
    metadata: Metadata
    spec: AutoscalerSpec


class Event(Part, frozen=True):
    involved_object: Reference
    message: str = ""


class RuntimeClass(Part, frozen=True):
    metadata: Metadata
    handler: str = ""


class NodeInfo(Part, frozen=True):
    kubelet_version: str = ""
    kernel_version: str = ""
    os_image: str = ""
    operating_system: str = ""
    architecture: str = ""


class Address(Part, frozen=True):
    type: str
    address: str


class Port(Part, frozen=True):
    port: int = field(default=0, name="Port")


class DaemonEndpoints(Part, frozen=True):
    kubelet_endpoint: Port = Port()


class NodeStatus(Conditioned, frozen=True):
    capacity: Amounts = {}
    allocatable: Amounts = {}
    addresses: tuple[Address, ...] = ()
    daemon_endpoints: DaemonEndpoints = DaemonEndpoints()
    node_info: NodeInfo = NodeInfo()


class Node(Part, frozen=True):
    metadata: Metadata
    status: NodeStatus = NodeStatus()


class MemorySwap(Part, frozen=True):
    swap_behavior: str = ""


class KubeletSettings(Part, frozen=True):
    cpu_quota: bool = field(default=True, name="cpuCFSQuota")
    cpu_period: str = field(default="100ms", name="cpuCFSQuotaPeriod")
    cpu_manager_policy: str = "none"
    cgroup_driver: str = ""
    memory_swap: MemorySwap = MemorySwap()
    pod_pids_limit: int = -1


class Configz(Part, frozen=True):
    kubeletconfig: KubeletSettings
