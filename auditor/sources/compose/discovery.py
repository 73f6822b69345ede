"""Which files Compose will read. This decides where lines are looked up, never what a value is."""

import os
import re
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

NAMES = ("compose.yaml", "compose.yml", "docker-compose.yml", "docker-compose.yaml")
_OVERRIDE_NAMES = (
    "compose.override.yml",
    "compose.override.yaml",
    "docker-compose.override.yml",
    "docker-compose.override.yaml",
)
_ASSIGNMENT = re.compile(r"\s*(?:export\s+)?(?:([\w.-]+)\s*[=:])?\s*(.*)")


def is_project_folder(folder: Path) -> bool:
    return bool(_first(folder, NAMES)) or "COMPOSE_FILE" in dict(assignments([folder / ".env"]))


def project_files(folder: Path, env_files: Sequence[str]) -> list[Path]:
    """What Compose reads in `folder` when no file is named."""
    settings = dict(assignments(env_paths(folder, env_files))) | dict(os.environ)
    if listed := settings.get("COMPOSE_FILE"):
        return [folder / name for name in listed.split(settings.get("COMPOSE_PATH_SEPARATOR") or os.pathsep)]
    return _first(folder, NAMES) + _first(folder, _OVERRIDE_NAMES)


def override_beside(file: Path) -> Path | None:
    """The file that a plain `docker compose up` would lay over `file`."""
    return next(iter(_first(file.parent, _OVERRIDE_NAMES)), None) if file.name in NAMES else None


def env_paths(folder: Path, env_files: Sequence[str]) -> list[Path]:
    named = env_files or [name for name in os.environ.get("COMPOSE_ENV_FILES", "").split(",") if name]
    return [Path(name) for name in named] or [folder / ".env"]


def assignments(files: Iterable[Path]) -> Iterator[tuple[str, str]]:
    """Roughly what env files set. A line that continues a value has no name."""
    for file in files:
        try:
            text = file.read_text("utf-8-sig", "replace") if file.is_file() else ""
        except OSError:
            continue
        for line in text.splitlines():
            if (match := _ASSIGNMENT.match(line)) and not line.lstrip().startswith("#"):
                yield match[1] or "", match[2].partition(" #")[0].strip().strip("\"'")


def _first(folder: Path, names: Sequence[str]) -> list[Path]:
    return [folder / name for name in names if os.path.isfile(folder / name)][:1]  # noqa: PTH113
