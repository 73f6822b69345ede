"""The bytes behind a command's FILE arguments."""

import os
import stat
import sys
from collections.abc import Mapping, Sequence
from pathlib import Path

from msgspec import Struct

from auditor.files import note_inputs, read_past
from auditor.model.result import InputError, Problem
from auditor.sources.folders import walk

MAX_FILE_BYTES = 128 << 20
MAX_LISTED_BYTES = 512 << 20
SNIFFED_BYTES = 64 << 10
STANDARD_INPUT = "<stdin>"


class SourceFile(Struct, frozen=True):
    name: str
    data: bytes
    # Found by listing a folder, and not named by the user.
    listed: bool = False

    @property
    def sha256(self) -> str:
        # Only a record needs it, and OpenSSL is slow to load.
        import hashlib

        return hashlib.sha256(self.data).hexdigest()


def read_files(arguments: Sequence[str]) -> list[SourceFile]:
    """Each argument is a file, `-`, or a folder of manifests."""
    names: dict[str, bool] = {}
    problems: list[Problem] = []
    for argument in arguments:
        listing = walk(Path(argument)) if is_folder(argument) else None
        if listing is None or not (listing.files or listing.unreadable):
            names[argument] = False
            continue
        problems += listing.unreadable
        # There is no finding here to name a file in, so one that git ignores is read too.
        for path in sorted((*listing.files, *listing.ignored)):
            names.setdefault(str(path), True)
    return read_listed(names, problems)


def read_listed(names: Mapping[str, bool], earlier: Sequence[Problem]) -> list[SourceFile]:
    """`names` says of each file whether a folder merely holds it. One that is reached twice is read once."""
    sources: dict[str | None, SourceFile] = {}
    problems, listed_bytes = list(earlier), 0
    for name, listed in names.items():
        identity = None if name == "-" else os.path.abspath(name)  # noqa: PTH100 - for its speed
        if identity in sources and (listed or not sources[identity].listed):
            continue
        try:
            # Opening a pipe would wait for ever.
            if listed and not stat.S_ISREG(os.stat(name).st_mode):  # noqa: PTH116 - for its speed
                raise InputError(Problem("file", "Cannot read it: it is not a regular file.", name))
            sources[identity] = _read(name, listed)
            listed_bytes += len(sources[identity].data) if listed else 0
        except IsADirectoryError:
            problems.append(_no_manifests(name))
        except OSError as error:
            problems.append(Problem("file", f"Cannot read it: {error.strerror}.", name))
        except InputError as error:
            problems += error.problems
        if listed_bytes > MAX_LISTED_BYTES:
            message = f"The folders' files are over the limit of {MAX_LISTED_BYTES >> 20} MiB. Name fewer."
            raise InputError(*problems, Problem("limit", message, name))
    if problems:
        raise InputError(*problems)
    return list(sources.values())


def start_of(data: bytes) -> bytes:
    """For a guess at what a file is. Dropping the zero bytes lets that see into UTF-16."""
    return data[:SNIFFED_BYTES].replace(b"\0", b"").lstrip(b"\xef\xbb\xbf\xff\xfe")


def is_folder(argument: str) -> bool:
    return argument != "-" and os.path.isdir(argument)  # noqa: PTH112 - Path.is_dir can raise


def absolute(name: str | Path) -> Path:
    """As Compose makes it, without following links."""
    return Path(os.path.abspath(name))  # noqa: PTH100


def _no_manifests(folder: str) -> Problem:
    message = "The folder has no .yaml, .yml or .json file, outside hidden and git-ignored subfolders."
    return Problem("file", message, folder)


def require_utf8(*names: str | None) -> None:
    """A result is JSON, which cannot hold any other name."""
    for name in filter(None, names):
        if (printable := name.encode(errors="replace").decode()) != name:
            raise InputError(Problem("file", "This name is not UTF-8. Use another.", printable))


def _read(name: str, listed: bool) -> SourceFile:
    require_utf8(name)
    if name == "-":
        name, data = STANDARD_INPUT, read_past(sys.stdin.buffer, MAX_FILE_BYTES)
    else:
        note_inputs(name)
        with open(name, "rb", buffering=0) as file:  # noqa: PTH123 - for its speed
            data = read_past(file, MAX_FILE_BYTES)
    if len(data) > MAX_FILE_BYTES:
        raise InputError(Problem("limit", f"The file is over the limit of {MAX_FILE_BYTES >> 20} MiB.", name))
    return SourceFile(name, data, listed)
