"""The parts of a job that we read, from a file or from Nomad. `Env` and the like are never decoded."""

import re
from typing import Annotated, Any, Literal

from msgspec import Meta, Struct, field, structs

from auditor.model.workload import TaskSizing

DEFAULT_NAMESPACE = "default"
# These take a hard CPU limit and a pids limit in `config`.
CONTAINER_DRIVERS = ("docker", "podman")
_DEFAULT_MEGAHERTZ = 100
_DEFAULT_MEMORY = 300

_Whole = Annotated[int, Meta(ge=0, lt=1 << 40)]


class Part(Struct, frozen=True, rename="pascal"):
    pass


class TaskResources(Part, frozen=True):
    cpu: _Whole | None = field(default=None, name="CPU")
    cores: _Whole | None = None
    memory: _Whole | None = field(default=None, name="MemoryMB")
    memory_max: Annotated[int, Meta(ge=-1, lt=1 << 40)] | None = field(default=None, name="MemoryMaxMB")
    secrets: _Whole | None = field(default=None, name="SecretsMB")


class DriverConfig(Struct, frozen=True):
    """Nomad leaves these for the client to check, so they may hold anything."""

    cpu_hard_limit: Any = None
    cpu_cfs_period: Any = None
    cpuset_cpus: Any = None
    memory_hard_limit: Any = None
    pids_limit: Any = None


class Lifecycle(Part, frozen=True):
    hook: str = ""
    sidecar: bool = False


class Task(Part, frozen=True):
    name: Annotated[str, Meta(min_length=1)]
    driver: str
    config: DriverConfig | None = None
    resources: TaskResources | None = None
    lifecycle: Lifecycle | None = None
    # Set on a proxy or gateway that Nomad added.
    kind: str = ""

    @property
    def is_brief(self) -> bool:
        """It runs before, beside or after the others, and then ends."""
        return bool(self.lifecycle and self.lifecycle.hook and not self.lifecycle.sidecar)

    @property
    def sizing(self) -> TaskSizing:
        asked = self.resources or TaskResources()
        config = structs.asdict(self.config) if self.config and self.driver in CONTAINER_DRIVERS else {}
        read = {key: _as_driver_reads(key, value) for key, value in config.items() if value is not None}
        return TaskSizing(
            driver=self.driver,
            cpu=asked.cpu or (0 if asked.cores else _DEFAULT_MEGAHERTZ),
            cores=asked.cores or 0,
            memory=asked.memory or _DEFAULT_MEMORY,
            memory_max=asked.memory_max or 0,
            secrets=asked.secrets or 0,
            unread=tuple(key for key, value in read.items() if value is None),
            **{key: value for key, value in read.items() if value is not None},
        )


class Scaling(Part, frozen=True):
    min: _Whole | None = None
    max: _Whole | None = None
    enabled: bool = True


class Group(Part, frozen=True):
    name: Annotated[str, Meta(min_length=1)]
    tasks: Annotated[list[Task], Meta(min_length=1)]
    count: _Whole | None = None
    scaling: Scaling | None = None

    @property
    def replicas(self) -> int:
        least = self.scaling.min if self.scaling else None
        return next(each for each in (self.count, least, 1) if each is not None)

    def task(self, name: str | None) -> Task | None:
        return next((each for each in self.tasks if each.name == name), None)


class Job(Part, frozen=True):
    id: Annotated[str, Meta(min_length=1)] = field(name="ID")
    task_groups: Annotated[list[Group], Meta(min_length=1)]
    namespace: str = ""
    type: Literal["", "service", "system", "batch", "sysbatch"] = ""
    # Of a periodic or dispatched run.
    parent_id: str = field(default="", name="ParentID")
    version: int = 0
    stop: bool = False

    @property
    def may_finish(self) -> bool:
        return self.type in ("batch", "sysbatch")

    @property
    def is_on_every_node(self) -> bool:
        return self.type in ("system", "sysbatch")

    def group(self, name: str) -> Group | None:
        return next((each for each in self.task_groups if each.name == name), None)

    def name_of(self, group: str) -> str:
        """As Nomad names its allocations."""
        return f"{self.parent_id or self.id}.{group}"


def qualified(namespace: str, name: str) -> str:
    return name if namespace in ("", DEFAULT_NAMESPACE) else f"{namespace}/{name}"


def _as_driver_reads(key: str, value: object) -> Any:
    """None for what is no value yet, such as `${NOMAD_META_pids}`, or will never be one."""
    text = str(value)
    if key == "cpu_hard_limit":
        return {"true": True, "false": False}.get(text.lower() if isinstance(value, bool) else text)
    if key == "cpuset_cpus":
        return text if re.fullmatch(r"[0-9, -]*", text) else None
    whole = re.fullmatch(r"(-?[0-9]{1,12})(\.0*)?", text)
    return max(int(whole[1]), 0) if whole else None
