"""Writing a file so that no reader ever sees half of it."""

import os
from pathlib import Path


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
