"""The files that a folder holds, with those of its subfolders but for hidden and git-ignored ones."""

import os
import subprocess
from collections import deque
from operator import attrgetter
from pathlib import Path
from typing import NamedTuple

from auditor.model.result import InputError, Problem

MAX_ENTRIES = 500_000
MAX_FILES = 20_000
SUFFIXES = (".yaml", ".yml", ".json")
HCL_SUFFIXES = (".hcl", ".nomad")
_GIT_SECONDS = 30
# A repository's settings may name a file system monitor, which is a program that git would run.
_LIST_IGNORED = "git -c core.fsmonitor=false ls-files -z --others --ignored --exclude-standard --directory"


class Listing(NamedTuple):
    files: list[Path]
    # Files that git ignores, in folders that it does not.
    ignored: list[Path]
    unreadable: list[Problem]


def walk(top: Path, suffixes: tuple[str, ...] = SUFFIXES) -> Listing:
    """Each folder is entered once, and by its own name rather than a link's where it has both."""
    listing = Listing([], [], [])
    ignored: set[Path] = set()
    entered = set(top.resolve().parents)
    waiting, seen = deque([top]), 0
    while waiting:
        folder = waiting.popleft()
        if (real := folder.resolve()) in entered:
            continue
        entered.add(real)
        if folder == top or os.path.lexists(folder / ".git"):
            ignored |= _ignored_by_git(folder)
        try:
            with os.scandir(folder) as entries:
                for entry in entries:
                    seen += 1
                    _require_within_limits(top, seen, len(listing.files))
                    if entry.name.startswith("."):
                        continue
                    # The entry's own test needs no call, but raises on a loop of links.
                    if os.path.isdir(entry) if entry.is_symlink() else entry.is_dir():  # noqa: PTH112
                        if (path := folder / entry.name) not in ignored:
                            (waiting.append if entry.is_symlink() else waiting.appendleft)(path)
                    elif entry.name.lower().endswith(suffixes):
                        path = folder / entry.name
                        (listing.ignored if path in ignored else listing.files).append(path)
        except OSError as error:
            name = str(folder).encode(errors="replace").decode()
            listing.unreadable.append(Problem("file", f"Cannot read it: {error.strerror}.", name))
    if not any(path.name.lower().endswith(SUFFIXES) for path in listing.files):
        # Whoever names a folder of generated files means those.
        return Listing(sorted((*listing.files, *listing.ignored)), [], listing.unreadable)
    return Listing(
        sorted(listing.files, key=attrgetter("parts")), sorted(listing.ignored), listing.unreadable
    )


def _require_within_limits(top: Path, entries: int, files: int) -> None:
    if entries > MAX_ENTRIES or files > MAX_FILES:
        message = (
            f"The folder is over the limit of {MAX_FILES:,} YAML and JSON files, or {MAX_ENTRIES:,} entries. "
            "Name its subfolders, or have git ignore those that declare nothing."
        )
        raise InputError(Problem("limit", message, str(top)))


def _ignored_by_git(folder: Path) -> set[Path]:
    """Where there is no git or no repository, nothing is ignored."""
    # In a hook, these would point git at the top of the repository whatever the folder.
    environment = {
        name: value for name, value in os.environ.items() if name not in ("GIT_DIR", "GIT_WORK_TREE")
    }
    try:
        done = subprocess.run(
            _LIST_IGNORED.split(),
            cwd=folder,
            env=environment,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            timeout=_GIT_SECONDS,
        )
    except (OSError, subprocess.TimeoutExpired):
        return set()
    names = os.fsdecode(done.stdout).split("\0")
    # All of a folder that was asked for is read, even if git ignores the whole of it.
    return set() if "./" in names else {folder / name for name in names if name}
