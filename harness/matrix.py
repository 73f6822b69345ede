"""Run the tests with the oldest and the newest of all that the product stands on.

Run as `python -m harness.matrix [LEG...] [PYTEST OPTION...]`, as root, after `make tools`.
"""

import os
import subprocess
import sys
import time
import tomllib
from collections.abc import Callable
from itertools import takewhile
from pathlib import Path
from typing import NamedTuple

from auditor.lab.stand_in import search_path
from harness.docker28 import like_29
from harness.tools import ROOT, TOOLS, conda_install

# No test imports these, and their own needs would lift the oldest libraries.
_LINTERS = ("import-linter", "mypy", "ruff", "types-")
_CLUSTERS = "(system and kube)"


class Leg(NamedTuple):
    # Folders that go first on PATH.
    programs: Callable[[], list[Path]]
    # For pytest's -k: the tests that this leg's programs can affect.
    tests: str
    # Unset for the Python and the libraries of `make test`.
    python: str | None = None
    oldest_libraries: bool = False


def _from_conda(name: str, program: str, version: str) -> Callable[[], list[Path]]:
    return lambda: [conda_install(name, {program: f"{program}={version}"})]


LEGS = {
    # The Compose of `make test` is the newest.
    "newest": Leg(like_29, f"not {_CLUSTERS} and not podman and not mypy", python="3.15"),
    "oldest": Leg(
        _from_conda("oldest-compose", "docker-compose", "2.26.0"),
        f"(not system or compose or projects or mutual) and not ({_CLUSTERS} or podman or new_compose)",
        python="3.11",
        oldest_libraries=True,
    ),
    "podman": Leg(_from_conda("podman", "podman", "5.8"), "system and podman"),
}


def _requirements(*, oldest: bool) -> list[str]:
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    for_tests = [each for each in project["optional-dependencies"]["dev"] if not each.startswith(_LINTERS)]
    return [each.replace(">=", "==") if oldest else each for each in project["dependencies"]] + for_tests


def _python(name: str, leg: Leg) -> Path:
    if leg.python is None:
        return Path(sys.executable)
    base = conda_install(f"python-{leg.python}", {"python": f"python={leg.python}"}) / "python"
    python = ROOT / ".venv/matrix" / name / "bin/python"
    if not python.exists():
        subprocess.run([base, "-m", "venv", python.parent.parent], check=True)
    install = [str(python), "-m", "pip", "-qq", "install", "--upgrade", "--upgrade-strategy=eager"]
    subprocess.run([*install, "--editable", ROOT, *_requirements(oldest=leg.oldest_libraries)], check=True)
    return python


def _passes(name: str, options: list[str]) -> bool:
    leg, started = LEGS[name], time.monotonic()
    path = os.pathsep.join(map(str, [*leg.programs(), TOOLS / "bin", search_path()]))
    pytest = [
        str(_python(name, leg)),
        "-m",
        "pytest",
        "-o",
        f"cache_dir=.pytest_cache/{name}",
        "-k",
        leg.tests,
    ]
    environment = os.environ | {"PATH": path}
    for program in ("dockerd", "docker-compose", "podman"):
        subprocess.run([program, "--version"], env=environment, check=True)
    passed = subprocess.run([*pytest, *options], cwd=ROOT, env=environment).returncode == 0
    print(f"{name}: {'passed' if passed else 'FAILED'}, {time.monotonic() - started:.0f} s", flush=True)
    return passed


def main(arguments: list[str]) -> None:
    names = list(takewhile(str.isalpha, arguments))
    if unknown := set(names) - set(LEGS):
        sys.exit(f"There is no leg {' or '.join(sorted(unknown))}. There are: {', '.join(LEGS)}.")
    outcomes = [_passes(name, arguments[len(names) :]) for name in names or LEGS]
    sys.exit(not all(outcomes))


if __name__ == "__main__":
    main(sys.argv[1:])
