"""Finding the user's Compose."""

import os
import shutil
import subprocess
from functools import cache
from pathlib import Path

from auditor.model.result import AuditorError, Problem
from auditor.model.workload import ComposeProject

_PROBE_SECONDS = 20


def find_compose() -> list[str]:
    """The arguments that start Compose v2 or later: `docker compose`, or else a `docker-compose` on PATH."""
    return list(_search(tuple(os.get_exec_path()), os.environ.get("DOCKER_CONFIG")))


@cache
def _search(folders: tuple[str, ...], docker_config: str | None) -> tuple[str, ...]:
    """`docker_config` is part of the cache's key, since the CLI finds its plug-ins there."""
    docker = shutil.which("docker", path=os.pathsep.join(folders))
    standalone = list(filter(None, (shutil.which("docker-compose", path=folder) for folder in folders)))
    candidates: list[tuple[str, ...]] = [(docker, "compose")] if docker else []
    candidates += [(program,) for program in standalone]
    for candidate in candidates:
        if _prints_json(candidate):
            return candidate
    too_old = f" {standalone[0]} is too old: it has no `config --format`." if standalone else ""
    message = (
        f"Compose files are read by Docker Compose v2 or later, and none was found.{too_old} Install the "
        "docker-compose-plugin package, or see https://docs.docker.com/compose/install/."
    )
    raise AuditorError(Problem("tool", message))


def _prints_json(candidate: tuple[str, ...]) -> bool:
    """By feature, since some builds call their version `dev`. An old docker CLI prints its own help here."""
    try:
        done = subprocess.run(
            [*candidate, "config", "--help"],
            stdin=subprocess.DEVNULL,
            capture_output=True,
            timeout=_PROBE_SECONDS,
        )
    except (OSError, subprocess.TimeoutExpired):
        return False
    return done.returncode == 0 and b"--format" in done.stdout and b"--no-interpolate" in done.stdout


def check_in_sight(program: str, project: ComposeProject) -> None:
    """For a program that has refused a project: a snap reports a file that it may not see as missing."""
    if Path(program).resolve().name != "snap":
        return
    home = Path(os.path.expanduser("~")).resolve()  # noqa: PTH111 - Path.home raises for a user with none
    for name in (*(project.files or ["."]), *project.env_files):
        path = Path(project.directory, name).resolve()
        hidden = not path.is_relative_to(home) or str(path).startswith(f"{home}/.")
        if name != "-" and hidden:
            message = (
                f"{program} is a snap, which sees only your home folder, without the hidden names at its top."
                " Move the project there, or install Docker from its own packages."
            )
            raise AuditorError(Problem("tool", message, str(path)))
