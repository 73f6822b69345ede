"""The bytes behind a command's FILE arguments."""

import hashlib
import sys
from collections.abc import Sequence
from pathlib import Path

from msgspec import Struct

from auditor.model.files import note_inputs, read_past
from auditor.model.result import InputError, Problem

MAX_FILE_BYTES = 128 << 20
STANDARD_INPUT = "<stdin>"
_MANIFEST_SUFFIXES = (".yaml", ".yml", ".json")


class SourceFile(Struct, frozen=True):
    name: str
    data: bytes
    sha256: str
    # Found by listing a folder, and not named by the user.
    listed: bool = False

    @classmethod
    def of(cls, name: str, data: bytes, listed: bool = False) -> "SourceFile":
        return cls(name, data, hashlib.sha256(data).hexdigest(), listed)


def read_files(arguments: Sequence[str]) -> list[SourceFile]:
    """Each argument is a file, `-`, or a folder of manifests. A file that is reached twice is read once."""
    sources: dict[Path | None, SourceFile] = {}
    problems: list[Problem] = []
    for argument in arguments:
        try:
            require_utf8(argument)
            listed = argument not in ("-", "") and Path(argument).is_dir()
            for name in _manifests(argument) if listed else [argument]:
                identity = None if name == "-" else Path(name).absolute()
                if identity not in sources:
                    sources[identity] = _read(name, listed)
        except OSError as error:
            problems.append(Problem("file", f"Cannot read it: {error.strerror}.", error.filename or argument))
        except InputError as error:
            problems += error.problems
    if problems:
        raise InputError(*problems)
    return list(sources.values())


def require_utf8(*names: str | None) -> None:
    """A result is JSON, which cannot hold any other name."""
    for name in filter(None, names):
        if (printable := name.encode(errors="replace").decode()) != name:
            raise InputError(Problem("file", "This name is not UTF-8. Use another.", printable))


def _manifests(folder: str) -> list[str]:
    """As `kubectl apply -f FOLDER` lists them: subfolders are left out."""
    names = sorted(
        str(path)
        for path in Path(folder).iterdir()
        if path.suffix in _MANIFEST_SUFFIXES and not path.name.startswith(".") and not path.is_dir()
    )
    if not names:
        message = "The folder has no .yaml, .yml or .json file. Subfolders are not read: name them too."
        raise InputError(Problem("file", message, folder))
    return names


def _read(name: str, listed: bool) -> SourceFile:
    require_utf8(name)
    if name == "-":
        name, data = STANDARD_INPUT, read_past(sys.stdin.buffer, MAX_FILE_BYTES)
    else:
        note_inputs(name)
        with Path(name).open("rb") as file:
            data = read_past(file, MAX_FILE_BYTES)
    if len(data) > MAX_FILE_BYTES:
        raise InputError(Problem("limit", f"The file is over the limit of {MAX_FILE_BYTES >> 20} MiB.", name))
    return SourceFile.of(name, data, listed)
