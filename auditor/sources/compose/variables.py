"""Which variables a part of a Compose file uses, and which of them no env file settles."""

import re
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import NamedTuple

from auditor.sources.compose import discovery
from auditor.sources.documents import Node

_USE = re.compile(r"\$\$|\$(?:\{(\w+)(:?[-+])?|([A-Za-z_]\w*))", re.ASCII)
_NAME = re.compile(r"[A-Za-z_]\w*", re.ASCII)
# These tell the docker CLI, or a script that stands for it, where to find programs and settings.
_STEERING = re.compile(
    r"(COMPOSE|LD|DYLD|XDG|SNAP|CONTAINERS|PODMAN|DOCKER_CLI)_\w+|DOCKER_CONFIG|HOME|PATH|BASH_ENV|GCONV_PATH"
    r"|PYTHON(PATH|HOME|USERBASE)"
)


class Use(NamedTuple):
    name: str
    has_default: bool = False


def may_stand_in(name: str) -> bool:
    """A file must not choose how the program that reads it behaves, or which program that is."""
    return not _STEERING.fullmatch(name)


def uses_in(node: Node) -> Iterator[Use]:
    if isinstance(node.value, str):
        yield from _uses_in_text(node.value)
        return
    for child in node.value.values() if isinstance(node.value, dict) else node.value:
        yield from uses_in(child)


def passed_through(environment: Node) -> Iterator[Use]:
    """An entry with no value takes the variable of its name."""
    if isinstance(environment.value, dict):
        names = [name for name, value in environment.value.items() if value.data() is None]
    else:
        names = [str(entry.value) for entry in environment.items()]
    return map(Use, filter(_NAME.fullmatch, names))


def settled_by(env_files: Iterable[Path]) -> dict[str, Path]:
    """The file that sets each variable. One that is made from a shell's variable is not settled."""
    settled: dict[str, Path] = {}
    for file in env_files:
        for name, value in discovery.assignments([file]):
            if all(use.name in settled for use in _uses_in_text(value)):
                settled[name] = file
            else:
                settled.pop(name, None)
    return settled


def _uses_in_text(text: str) -> Iterator[Use]:
    return (Use(use[1] or use[3], bool(use[2])) for use in _USE.finditer(text) if use[0] != "$$")
