"""The parts of Nomad's replies that we read. Nothing else is decoded, so no secret gets further."""

import re

from msgspec import field

from auditor.sources.nomad.job import Job, Part


class _Cpu(Part, frozen=True):
    cpu_shares: int = 0
    reserved_cores: list[int] | None = None


class _Memory(Part, frozen=True):
    memory: int = field(default=0, name="MemoryMB")
    memory_max: int = field(default=0, name="MemoryMaxMB")


class Granted(Part, frozen=True):
    cpu: _Cpu
    memory: _Memory


class _Allocated(Part, frozen=True):
    tasks: dict[str, Granted] | None = None


class Event(Part, frozen=True):
    type: str = ""
    # It may quote a command or a variable.
    display_message: str = ""
    exit_code: int = 0
    # In nanoseconds since 1970.
    time: int = 0
    details: dict[str, str] | None = None

    @property
    def is_oom_kill(self) -> bool:
        return (self.details or {}).get("oom_killed") == "true"


class TaskState(Part, frozen=True):
    state: str = "pending"
    failed: bool = False
    events: list[Event] | None = None

    @property
    def killed_at(self) -> tuple[float, ...]:
        return tuple(each.time / 1e9 for each in self.events or () if each.is_oom_kill)


class Allocation(Part, frozen=True):
    id: str = field(name="ID")
    name: str
    namespace: str
    job_id: str = field(name="JobID")
    job_version: int
    task_group: str
    node_id: str = field(name="NodeID")
    desired_status: str
    client_status: str
    node_name: str = ""
    job_type: str = ""
    create_time: int = 0
    allocated_resources: _Allocated | None = None
    task_states: dict[str, TaskState] | None = None

    @property
    def job_key(self) -> tuple[str, str]:
        return self.namespace, self.job_id

    @property
    def version_key(self) -> tuple[str, str, int]:
        return self.namespace, self.job_id, self.job_version

    @property
    def number(self) -> int | None:
        index = re.search(r"\[(\d{1,9})\]$", self.name)
        return int(index[1]) + 1 if index else None

    @property
    def is_wanted(self) -> bool:
        return self.desired_status == "run" and self.client_status in ("pending", "running", "unknown")

    @property
    def has_failed(self) -> bool:
        return self.desired_status == "run" and self.client_status == "failed"

    def granted(self, task: str) -> Granted | None:
        return ((self.allocated_resources and self.allocated_resources.tasks) or {}).get(task)

    def state_of(self, task: str) -> TaskState:
        return (self.task_states or {}).get(task) or TaskState()


class WholeAllocation(Part, frozen=True):
    # At this allocation's version.
    job: Job


class OfJob(Part, frozen=True):
    """An evaluation, or a deployment."""

    namespace: str
    job_id: str = field(name="JobID")
    status: str


class Node(Part, frozen=True):
    attributes: dict[str, str]

    def number(self, attribute: str) -> int:
        text = self.attributes.get(attribute, "")
        return int(text) if re.fullmatch(r"[0-9]{1,12}", text) else 0

    @property
    def megahertz(self) -> int:
        return self.number("cpu.usablecompute") or self.number("cpu.totalcompute")

    @property
    def cpus(self) -> int:
        return self.number("cpu.numcores")


class Named(Part, frozen=True):
    name: str


class Rules(Part, frozen=True):
    namespaces: tuple[Named, ...] | None = None


class Policy(Part, frozen=True):
    rules: Rules = field(name="RulesJSON")
