"""Install the wheel, and time whole processes in turns, so that a busy moment hits each alike."""

import os
import statistics
import subprocess
import sys
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

from harness.engines import DisposableEngine, disposable_engine
from harness.tools import ROOT, TOOLS

Command = Sequence[str | Path]

_MOST_ROUNDS = 20
_V1_FILES = "/sys/fs/cgroup/cpu/cpu.cfs_quota_us /sys/fs/cgroup/memory/memory.limit_in_bytes"
_V2_FILES = "/sys/fs/cgroup/cpu.max /sys/fs/cgroup/memory.max"


class Timing(NamedTuple):
    seconds: float
    peak_megabytes: float

    def __str__(self) -> str:
        return f"{self.seconds:.3f} s, {self.peak_megabytes:.0f} MB"


class Bench:
    def __init__(self, folder: Path, rounds: int | None) -> None:
        self.folder = folder
        self.rounds = rounds
        self.python = folder / "venv/bin/python"
        self.auditor = folder / "venv/bin/auditor"
        inherited = {
            key: value for key, value in os.environ.items() if not key.startswith(("PYTHON", "DOCKER_"))
        }
        self.environment = inherited | {
            "PATH": f"{TOOLS / 'bin'}{os.pathsep}{os.environ['PATH']}",
            "DOCKER_CONFIG": str(folder / "docker"),
            "XDG_STATE_HOME": str(folder / "state"),
            "TESTCONTAINERS_RYUK_DISABLED": "true",
            "CGROUP_FILES": _V2_FILES if Path("/sys/fs/cgroup/cgroup.controllers").exists() else _V1_FILES,
        }
        subprocess.run([sys.executable, "-m", "venv", folder / "venv"], check=True)
        install: Command = [self.python, "-m", "pip", "install", "-qq", ROOT, "testcontainers"]
        subprocess.run(install, check=True, env=self.environment)

    @contextmanager
    def engine(self, *, network: bool = False) -> Iterator[DisposableEngine]:
        """A new one, which the commands use."""
        with disposable_engine(network=network) as engine:
            self.environment["DOCKER_HOST"] = engine.url
            yield engine

    @contextmanager
    def variables(self, variables: Mapping[str, str]) -> Iterator[None]:
        before = self.environment
        self.environment = before | dict(variables)
        try:
            yield
        finally:
            self.environment = before

    def time(self, *commands: Command, seconds: float = 12, least: int = 3) -> list[Timing]:
        """The median of each, over the rounds that fit in `seconds`, after one that warms the caches."""
        warming = sum(self._once(command).seconds for command in commands)
        rounds = self.rounds or max(least, min(_MOST_ROUNDS, round(seconds / warming)))
        turns = [[self._once(command) for command in commands] for _ in range(rounds)]
        return [
            Timing(
                statistics.median(each.seconds for each in runs), max(each.peak_megabytes for each in runs)
            )
            for runs in zip(*turns, strict=True)
        ]

    def _once(self, command: Command) -> Timing:
        # A child forked from here would report this process's peak as its own.
        measured: Command = [
            "/usr/bin/time",
            "--quiet",
            "--format=%M",
            f"--output={self.folder}/peak",
            *command,
        ]
        started = time.perf_counter()
        done = subprocess.run(
            measured, cwd=self.folder, env=self.environment, capture_output=True, check=False
        )
        seconds = time.perf_counter() - started
        if done.returncode not in ((0, 2) if command[0] == self.auditor else (0,)):
            raise RuntimeError(
                f"{command} exited with {done.returncode}: {(done.stderr or done.stdout)[-2000:]!r}"
            )
        return Timing(seconds, int((self.folder / "peak").read_text()) / 1000)
