"""What a pod's spec permits a container's program and its volumes, in memory."""

from collections.abc import Iterator, Sequence

from msgspec import structs

from auditor.kernel import programs
from auditor.kubeapi.objects import Part, PodContainer
from auditor.model.instance import Command
from auditor.model.usage import MemorySetting
from auditor.units.kubernetes import Quantity


class Variable(Part, frozen=True):
    name: str
    # One that comes from elsewhere is not known, like one that refers to another.
    value: str = "$"


class VolumeMount(Part, frozen=True):
    name: str


class EmptyDir(Part, frozen=True):
    medium: str = ""
    size_limit: Quantity | None = None


class Volume(Part, frozen=True):
    name: str
    empty_dir: EmptyDir | None = None


class StartedContainer(PodContainer, frozen=True):
    command: tuple[str, ...] = ()
    args: tuple[str, ...] = ()
    # Only those that bear on memory are kept.
    env: tuple[Variable, ...] = ()
    volume_mounts: tuple[VolumeMount, ...] = ()

    def __post_init__(self) -> None:
        if self.env:
            structs.force_setattr(
                self, "env", tuple(each for each in self.env if each.name in programs.VARIABLES)
            )


def settings_of(
    container: StartedContainer, volumes: Sequence[Volume], host_memory: int | None = None
) -> tuple[MemorySetting, ...]:
    words, environment = container.command + container.args, {each.name: each.value for each in container.env}
    found = (
        programs.declared_settings(Command(words, environment), host_memory) if words or environment else ()
    )
    return (*found, *_in_memory(container, volumes))


def _in_memory(container: StartedContainer, volumes: Sequence[Volume]) -> Iterator[MemorySetting]:
    for volume in volumes:
        folder = volume.empty_dir
        if folder and folder.medium == "Memory" and VolumeMount(volume.name) in container.volume_mounts:
            yield from programs.ceiling(
                "an emptyDir's `sizeLimit`", folder.size_limit.units if folder.size_limit else None
            )
