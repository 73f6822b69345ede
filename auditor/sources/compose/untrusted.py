"""Read a project that only a container's labels name. Our own shell has no say, and nothing is quoted."""

import json
import os
import re
from collections.abc import Collection
from typing import NamedTuple

from msgspec.structs import replace

from auditor.model.result import InputError
from auditor.model.workload import ComposeProject, Declarations
from auditor.sources.compose import discovery, variables
from auditor.sources.compose.config import config_as_json
from auditor.sources.compose.layers import Layers, texts
from auditor.sources.compose.provenance import Provenance
from auditor.sources.compose.reader import declarations_of
from auditor.sources.compose.vetting import UnreadError, VettedLayers

# What it takes to find Compose.
_KEPT = ("PATH", "HOME", "DOCKER_CONFIG")
# A process's own variables beat those of a .env.
_PINNED = {
    "COMPOSE_EXPERIMENTAL_GIT_REMOTE": "false",
    "COMPOSE_EXPERIMENTAL_OCI_REMOTE": "false",
    "COMPOSE_ENV_FILES": "",
    "COMPOSE_DISABLE_ENV_FILE": "false",
    "COMPOSE_PROFILES": "",
    "DOCKER_HOST": f"unix://{os.devnull}",
    "DOCKER_CONTEXT": "",
}
_CPUSET = re.compile(r"[0-9, -]*")
_TAKE_PATHS = ("volumes", "devices", "build", "tmpfs")
_TAKE_BOOLEANS = ("privileged", "read_only", "tty", "stdin_open", "init")


class FoundProject(NamedTuple):
    declared: Declarations
    provenance: Provenance
    # The variables without which Compose refuses it. They had stand-in values.
    lacking: tuple[str, ...]


def read(project: ComposeProject, running: Collection[str], timeout: float) -> FoundProject:
    """Raises `UnreadError`, or `AuditorError` where Compose is absent or too slow."""
    try:
        return _read(project, running, timeout)
    except (InputError, OSError, ValueError):
        raise UnreadError("its files cannot be read as a Compose project") from None


def _read(project: ComposeProject, running: Collection[str], timeout: float) -> FoundProject:
    layers = VettedLayers(project)
    if not any(map(layers.definitions, running)):
        raise UnreadError("its files have none of its services")
    ours = {name: os.environ[name] for name in _KEPT if name in os.environ}
    ours |= _PINNED | {"PWD": project.directory}
    options = ("--no-env-resolution",) if layers.lacks_env_file else ()
    # No label says which profiles were active. Should all of them together fail, take those that run.
    written = (each.node for name in running for each in layers.written(name, "profiles"))
    active = tuple(dict.fromkeys(name for node in written for name in texts(node)))
    for profiles, stand_ins in ((("*",), {}), (active, _stand_ins(layers))):
        layers.project, environment = replace(project, profiles=profiles), stand_ins | ours
        status, output, _ = config_as_json(layers.project, options, timeout, environment | _tuning(layers))
        if status == 0:
            declared = declarations_of(json.loads(output), layers, lambda project, text: "")
            # Of all that is kept, only a cpuset is text, and so could carry a variable's value.
            if not all(
                _CPUSET.fullmatch(each.containers[0].resources.cpuset or "") for each in declared.workloads
            ):
                raise UnreadError("one of its cpusets is not a list of CPUs")
            lacking = tuple(name for name in stand_ins if name not in ours)
            return FoundProject(declared, Provenance(layers, timeout, environment, options), lacking)
    raise UnreadError("Compose refuses its files as they are now, without the shell that deployed them")


def _tuning(layers: Layers) -> dict[str, str]:
    """With Go's default, a third of Compose's time goes on garbage. A project would see the variable too."""
    in_env_files = (text for pair in discovery.assignments(layers.env_files) for text in pair)
    is_used = any(b"GOGC" in each.data for each in layers.sources) or any(
        "GOGC" in each for each in in_env_files
    )
    return {} if is_used else {"GOGC": "400"}


def _stand_ins(layers: Layers) -> dict[str, str]:
    """A value of the right kind for each variable that only the deployer's shell had."""
    values = {use: "1" for document in layers.all_documents for use in variables.uses_in(document.node)}
    for keys, value in ((_TAKE_PATHS, "/unset"), (_TAKE_BOOLEANS, "false")):
        written = (
            each for name in layers.service_names for key in keys for each in layers.written(name, key)
        )
        values |= {use: value for each in written for use in variables.uses_in(each.node)}
    settled = variables.settled_by(layers.env_files)
    return {
        use.name: value
        for use, value in values.items()
        if not (use.has_default or use.name in settled) and variables.may_stand_in(use.name)
    }
