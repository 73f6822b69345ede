"""Reading within a limit, writing so that no reader sees half a file, and sparing a job's inputs."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from io import BytesIO
from pathlib import Path
from typing import IO

# Only the command watches, so calls of the library share nothing. It must see what every thread reads.
_watchers: list[list[str | Path]] = []


@contextmanager
def watching_inputs() -> Iterator[list[str | Path]]:
    noted: list[str | Path] = []
    _watchers.append(noted)
    try:
        yield noted
    finally:
        _watchers.pop()


def note_inputs(*files: str | Path | None) -> None:
    """Say that the job reads these, itself or through another program, so that `--output` spares them."""
    for noted in _watchers:
        noted.extend(filter(None, files))


def read_past(file: IO[bytes], limit: int) -> bytes:
    """All of a file, or more than `limit`. One `read` would reserve the limit, however small the file."""
    data = BytesIO()
    while data.tell() <= limit and (chunk := file.read(1 << 16)):
        data.write(chunk)
    return data.getvalue()


def replace_file(path: Path, data: bytes | bytearray, partial: Path) -> None:
    """Write `data` to `partial`, a sibling of `path`, and rename it into place."""
    try:
        with partial.open("wb") as file:
            file.write(data)
            file.flush()
            os.fsync(file.fileno())
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)
