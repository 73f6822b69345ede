"""The file that --deployer names: the user's own commands to deploy a stand-in and to remove it."""

import os
import re
import shutil
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Annotated, NamedTuple

from msgspec import Meta, Struct

from auditor.model.result import InputError, Problem
from auditor.model.workload import Dialect, Input
from auditor.sources.documents import Document, convert, documents
from auditor.sources.files import read_files
from auditor.sources.problems import closest

# Each is `{name}` in an argument, and AUDITOR_NAME in the environment.
PLACEHOLDERS = (
    "name",
    "label",
    "image",
    "script",
    "manifest",
    "replicas",
    "nano_cpus",
    "memory_bytes",
    "pids",
)
# A shell's `${name}` and a Go template's `{{name}}` are not ours.
_PLACEHOLDER = re.compile(r"(?<![${])\{(\w+)\}")

_Arguments = Annotated[list[Annotated[str, Meta(pattern=r"\A[^\x00]*\Z")] | int], Meta(min_length=1)]


class _Written(Struct, frozen=True, forbid_unknown_fields=True):
    deploy: _Arguments
    teardown: _Arguments
    name: Annotated[str, Meta(min_length=1, max_length=80)] | None = None
    manifest: Dialect | None = None
    wait: Annotated[float, Meta(ge=0, le=86400)] = 2.0
    parallel: bool = False


class DeployerFile(NamedTuple):
    name: str
    deploy: tuple[str, ...]
    teardown: tuple[str, ...]
    # Unset, each workload gets a manifest in its own dialect.
    manifest: Dialect | None
    # Seconds to wait for the containers, once the deploy command has returned.
    wait: float
    # The commands may run for several workloads at once.
    parallel: bool
    # The commands run in the file's own folder.
    directory: str
    input: Input


def read_deployer(name: str) -> DeployerFile:
    files = read_files([name])
    found = [document for file in files for document in documents(file)]
    if len(found) != 1:
        raise InputError(
            Problem("required", f"A deployer file is one YAML document, not {len(found)}.", name)
        )
    document, source = found[0], found[0].source
    written = convert(document, _Written)
    # A pipe has no folder.
    is_file = Path(source.name).is_file() and not source.name.startswith("/dev/")
    directory = str(Path(source.name).absolute().parent if is_file else Path.cwd())
    deploy, teardown = tuple(map(str, written.deploy)), tuple(map(str, written.teardown))
    problems = [
        *_problems(document, "deploy", deploy, directory),
        *_problems(document, "teardown", teardown, directory),
    ]
    if problems:
        raise InputError(*problems)
    return DeployerFile(
        written.name or Path(source.name).name,
        deploy,
        teardown,
        written.manifest,
        written.wait,
        written.parallel,
        directory,
        Input(source.name, source.sha256),
    )


def filled_in(arguments: Sequence[str], values: Mapping[str, str]) -> tuple[str, ...]:
    return tuple(_PLACEHOLDER.sub(lambda match: values.get(match[1], match[0]), each) for each in arguments)


def _problems(document: Document, key: str, arguments: Sequence[str], directory: str) -> list[Problem]:
    """Found now, since a teardown that cannot run would leave the deployment behind."""
    problems = []
    program = arguments[0]
    if shutil.which(Path(directory, program) if os.sep in program else program) is None:
        # Not the program's name, which may be a whole command line with a token in it.
        message = (
            f"The first item of {key} is not a program that can be run. Give a name on PATH or a path from"
            " this file's folder, and make each argument an item of its own."
        )
        problems.append(document.problem("value", message, key, 0))
    for index, argument in enumerate(arguments):
        for word in _PLACEHOLDER.findall(argument):
            if word not in PLACEHOLDERS and (meant := closest(word, PLACEHOLDERS)):
                message = f"{{{word}}} is not a placeholder. Did you mean {{{meant}}}?"
                problems.append(document.problem("value", message, key, index))
    return problems
