"""Finding the user's Compose."""

import os
import shutil
import subprocess
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext, suppress
from pathlib import Path
from threading import Lock

from auditor.model.result import AuditorError, Problem
from auditor.model.workload import ComposeProject

_PROBE_SECONDS = 20
_SECONDS_TO_WAIT = 1
# The docker CLI's own, for options that it does not know, as when it has no Compose to hand them to.
_CLI_USAGE_STATUS = 125

Program = tuple[str, ...]
# A status, the output and the errors.
Answer = tuple[int, bytes, bytes]

# By PATH and by DOCKER_CONFIG, where the CLI finds its plug-ins.
_Key = tuple[str | None, str | None]
_found: dict[_Key, Program] = {}
_refused: set[tuple[_Key, Program]] = set()
_searching = Lock()


def _search_key() -> _Key:
    return os.environ.get("PATH"), os.environ.get("DOCKER_CONFIG")


def _standalone() -> list[str]:
    return list(filter(None, (shutil.which("docker-compose", path=folder) for folder in os.get_exec_path())))


def _candidates() -> list[Program]:
    plug_in: list[Program] = [(docker, "compose")] if (docker := shutil.which("docker")) else []
    return plug_in + [(program,) for program in _standalone()]


def ask_for_json(ask: Callable[[Program], Answer]) -> Answer:
    """Ask the program that `find_compose` gives. One that answers in JSON is spared the search's probe."""
    answers = {} if _search_key() in _found else _ask_in_turn(ask)
    program = tuple(find_compose())
    return answers.get(program) or ask(program)


def _ask_in_turn(ask: Callable[[Program], Answer]) -> dict[Program, Answer]:
    answers: dict[Program, Answer] = {}
    key, candidates = _search_key(), _candidates()
    # The probe passes over a program that cannot be run.
    with suppress(OSError):
        for candidate in candidates:
            is_plug_in_with_rivals = len(candidate) > 1 and len(candidates) > 1
            with _one_for_all() if is_plug_in_with_rivals else nullcontext():
                if key in _found:
                    break
                if (key, candidate) in _refused:
                    continue
                status, output, _ = answers[candidate] = ask(candidate)
                if status == 0 and output.startswith(b"{"):
                    _found.setdefault(key, candidate)
                if status != _CLI_USAGE_STATUS:
                    break
                _refused.add((key, candidate))
    return answers


@contextmanager
def _one_for_all() -> Iterator[None]:
    """One thread learns whether the docker CLI has the plug-in, unless its project keeps the rest waiting."""
    is_first = _searching.acquire(timeout=_SECONDS_TO_WAIT)
    try:
        yield
    finally:
        if is_first:
            _searching.release()


def find_compose() -> list[str]:
    """The arguments that start Compose v2 or later: `docker compose`, or else a `docker-compose` on PATH."""
    if program := _found.get(_search_key()) or next(filter(_prints_json, _candidates()), None):
        return list(_found.setdefault(_search_key(), program))
    standalone = _standalone()
    too_old = f" {standalone[0]} is too old: it has no `config --format`." if standalone else ""
    message = (
        f"Compose files are read by Docker Compose v2 or later, and none was found.{too_old} Install the "
        "docker-compose-plugin package, or see https://docs.docker.com/compose/install/."
    )
    raise AuditorError(Problem("tool", message))


def _prints_json(candidate: Program) -> bool:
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
