"""A runtime that lives in memory, for fast tests of what is the same on every runtime.

`tests/contract` holds it to the real ones. It is also the smallest example of each protocol.
"""

import os
import sys
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import NoReturn
from unittest.mock import patch

from msgspec.structs import replace

from auditor import runtimes
from auditor.lab.errors import RefusedError, UnreachableError
from auditor.lab.owner import Found, Owner
from auditor.lab.session import Lab, Session
from auditor.model.host import Endpoint, Hop, Host
from auditor.model.instance import CgroupRef, CountScope, Instance, Phase, ServiceName
from auditor.model.observation import KernelReading, Observation
from auditor.model.placement import Placement
from auditor.model.record import Deployer, ObjectKind, PlannedObject
from auditor.model.resources import Resource, Resources
from auditor.model.result import Finding
from auditor.model.workload import Workload
from auditor.runtimes.deployment import PathOptions, PlannedContainer, Testbed
from auditor.runtimes.interface import Runtime, ScanQuery

NAME = "memory"
_HOPS = (Hop("engine", "runtime"), Hop("kernel", "kernel"))
_worlds: list["World"] = []


@dataclass
class Box:
    name: str
    labels: dict[str, str]
    # What the engine says, and what the kernel holds.
    resources: Resources
    held: Resources
    service: ServiceName | None = None
    number: int | None = None
    phase: Phase = "live"
    removable: bool = True


@dataclass
class World:
    host: Host = field(
        default=Host(
            endpoint=Endpoint("memory://", runtime=NAME),
            identity="first",
            name="node",
            cpus=4,
            memory_bytes=8 << 30,
            hops=_HOPS,
        )
    )
    boxes: dict[str, Box] = field(default_factory=dict)
    reachable: bool = True

    def start(
        self,
        name: str,
        resources: Resources = Resources(),  # noqa: B008
        labels: Mapping[str, str] | None = None,
        service: ServiceName | None = None,
        number: int | None = None,
    ) -> str:
        box_id = os.urandom(32).hex()
        self.ask()[box_id] = Box(name, dict(labels or {}), resources, resources, service, number)
        return box_id

    def ask(self) -> dict[str, Box]:
        if not self.reachable:
            raise UnreachableError("The engine did not answer.")
        return self.boxes


@contextmanager
def registered() -> Iterator[World]:
    """Put it in the table, with this module standing for each of a runtime's."""
    modules = {
        f"auditor.runtimes.{NAME}.{part}": sys.modules[__name__] for part in ("runtime", "owner", "testbed")
    }
    sys.modules.update(modules)
    _worlds.append(World())
    try:
        with patch.dict(runtimes.RUNTIMES, {NAME: (NAME,)}):
            yield _worlds[-1]
    finally:
        _worlds.pop()


def open_runtime(query: ScanQuery) -> Runtime:
    return _Runtime(_worlds[-1])


def connect(endpoint: Endpoint, timeout: float) -> Owner:
    _worlds[-1].ask()
    return _Owner(_worlds[-1])


def prepare(by_path: Mapping[str, list[Workload]], options: PathOptions) -> Testbed:
    return _Testbed(_worlds[-1])


class _Runtime(Runtime):
    def __init__(self, world: World) -> None:
        self.findings: list[Finding] = []
        self._world = world

    @property
    def hosts(self) -> Sequence[Host]:
        return [self._world.host]

    def instances(self, declared: Sequence[Workload]) -> list[Instance]:
        return [
            Instance(
                workload=box.name,
                placement=Placement(strategy="observed", node=self._world.host.name),
                observation=Observation(declared=None, state="unsettled"),
                id=box_id,
                name=box.name,
                labels=box.labels,
                service=box.service,
                number=box.number,
                created=created,
                phase=box.phase,
                scope=CountScope("host", 0),
            )
            for created, (box_id, box) in enumerate(self._world.ask().items())
            if declared or box.phase == "live"
        ]

    def services_of(self, workload: Workload) -> Sequence[ServiceName]:
        return [ServiceName(NAME, "", workload.name)]

    def inspect(self, some: Sequence[Instance]) -> list[Instance]:
        return [self._inspected(each, each.id) if each.id else each for each in some]

    def _inspected(self, instance: Instance, box_id: str) -> Instance:
        if (box := self._world.ask().get(box_id)) is None:
            return instance.seen(state="vanished")
        live = box.phase == "live"
        return replace(instance, name=box.name, cgroup=CgroupRef(box_id) if live else None).seen(
            state="running" if live else "not-running",
            hops={"engine": box.resources},
            host_size=self._world.host.size,
        )

    def read_kernels(self, some: Sequence[Instance]) -> list[Instance]:
        return [each.seen(kernel=self._reading(each.cgroup)) if each.cgroup else each for each in some]

    def _reading(self, cgroup: CgroupRef) -> KernelReading:
        held = self._world.boxes[cgroup.container_id].held
        files = {
            "cpu.max": f"{(held.nano_cpus or 0) // 10_000 or 'max'} 100000",
            "memory.max": str(held.memory_bytes or "max"),
            "pids.max": str(held.pids or "max"),
        }
        return KernelReading(cgroup=f"/{cgroup.container_id}", files=files, page_size=4096, host_swap_bytes=0)

    def diagnose(self) -> NoReturn:
        raise UnreachableError("There is no host to ask.")

    def close(self) -> None:
        pass


class _Owner(Owner):
    kinds = ("container",)

    def __init__(self, world: World) -> None:
        self._world = world

    @property
    def host(self) -> Host:
        return self._world.host

    def identity(self) -> str | None:
        self._world.ask()
        return self.host.identity

    def listed(self, kind: ObjectKind, labels: Sequence[str] = ()) -> list[Found]:
        return [Found(kind, box_id, box.name, box.labels) for box_id, box in list(self._world.ask().items())]

    def remove(self, kind: ObjectKind, object_id: str) -> None:
        if (box := self._world.ask().get(object_id)) and not box.removable:
            raise RefusedError(500, "device or resource busy")
        self._world.boxes.pop(object_id, None)

    def is_absent(self, kind: ObjectKind, object_id: str) -> bool:
        return object_id not in self._world.ask()

    def close(self) -> None:
        pass


class _Testbed(Testbed):
    deployers = (Deployer(NAME, "memory", model=True),)
    inputs = ()

    def __init__(self, world: World) -> None:
        self._world = world

    def find(self) -> Host:
        self._world.ask()
        return self._world.host

    def pass_guard(self) -> None:
        pass

    def would_make(self, planned: Mapping[str, Sequence[PlannedContainer]]) -> list[PlannedObject]:
        return [PlannedObject("container", one.workload.name, NAME) for one in planned[NAME]]

    def open(self, session: Session) -> Runtime:
        self._lab = Lab(session, _Owner(self._world))
        return _Runtime(self._world)

    def deploy(self, path: str, planned: list[PlannedContainer]) -> Iterable[Instance]:
        for one in planned:
            with self._lab.creating("container", self._lab.unique_name(path)) as claim:
                box_id = self._world.start(claim.name, one.resources, self._lab.labels)
            self._lab.settle(claim, (box_id, claim.name))
            yield one.made(box_id, state="running")

    def excuse(self, instance: Instance) -> str | None:
        return None

    def owns(self, instance: Instance) -> bool:
        return self._lab.owns(instance.id or "")

    def host_of(self, instance: Instance) -> Host:
        return self._world.host

    def probe_obstacle(self, instance: Instance, resource: Resource) -> str | None:
        return "nothing runs here"

    def execute(self, instance: Instance, command: list[str], seconds: float) -> str:
        raise RefusedError(501, "Nothing runs here.")

    def close(self) -> None:
        pass
