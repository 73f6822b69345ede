"""Writing a file so that no reader ever sees half of it, and knowing which files must not be written."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

_watchers: list[list[Path]] = []


@contextmanager
def watching_inputs() -> Iterator[list[Path]]:
    noted: list[Path] = []
    _watchers.append(noted)
    try:
        yield noted
    finally:
        _watchers.pop()


def note_inputs(*files: str | Path | None) -> None:
    """Say that the job reads these, itself or through another program, so that `--output` spares them."""
    for noted in _watchers:
        noted.extend(map(Path, filter(None, files)))


def replace_file(path: Path, data: bytes, partial: Path | None = None) -> None:
    """Write `data` to `partial`, a sibling of `path`, and rename it into place."""
    partial = partial or path.with_name(f".{path.name}.{os.getpid()}.partial")
    try:
        with partial.open("wb") as file:
            file.write(data)
            file.flush()
            os.fsync(file.fileno())
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)
