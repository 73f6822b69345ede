"""Run other programs so that none outlives the run, even a killed one."""

import os
import signal
import subprocess
import tempfile
import threading
import time
from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import NamedTuple

import psutil

from auditor.lab.entries import Ended, Process
from auditor.lab.journal import Journal
from auditor.privacy import without_credentials

# The program starts only once its process is in the journal.
_GATE = 'read journalled && exec "$@"'
# Start times are derived from the boot time, which moves a little with the clock.
_CLOCK_SLACK = 2.0
_EXIT_PATIENCE = 5.0
_LINES_SHOWN = 40
_CHARACTERS_SHOWN = 8000


class Finished(NamedTuple):
    # None if it was ended at its deadline.
    status: int | None
    stdout: str
    stderr: str

    def quoted(self, name: str) -> str:
        """The end of what it said. It is for standard error, and never for a record."""
        lines = (self.stderr.strip() or self.stdout.strip())[-_CHARACTERS_SHOWN:].splitlines()
        shown = "".join(f"\n  {line.rstrip()}" for line in lines[-_LINES_SHOWN:])
        return without_credentials(f"{name} said{f':{shown}' if shown else ' nothing.'}")

    @property
    def ending(self) -> str:
        if self.status is None:
            return "timed out"
        return f"exited with {self.status}" if self.status >= 0 else f"got signal {-self.status}"


def run_program(
    journal: Journal,
    command: Sequence[str],
    *,
    directory: str,
    environment: Mapping[str, str | None],
    timeout: float,
    journalled: bool = True,
) -> Finished:
    """`environment` is laid over ours, and None unsets. Standard input is empty."""
    variables = {name: value for name, value in {**os.environ, **environment}.items() if value is not None}
    # Files and not pipes, which a background child would hold open.
    with (
        tempfile.TemporaryFile("w+", errors="replace") as stdout,
        tempfile.TemporaryFile("w+", errors="replace") as stderr,
        subprocess.Popen(
            ["/bin/sh", "-c", _GATE, "auditor", *command],
            cwd=directory,
            env=variables,
            stdin=subprocess.PIPE,
            stdout=stdout,
            stderr=stderr,
            start_new_session=True,
        ) as child,
    ):
        process = Process(child.pid, psutil.Process(child.pid).create_time())
        # A wait with a timeout would poll, and learn of the end up to 50 ms late.
        deadline, alarm = time.monotonic() + timeout, threading.Timer(timeout, child.kill)
        try:
            (journal.write if journalled else journal.note)(process)
            alarm.start()
            child.communicate(b"\n")
            status = child.returncode if time.monotonic() < deadline else None
        finally:
            alarm.cancel()
            end_session(journal, process)
        stdout.seek(0)
        stderr.seek(0)
        return Finished(status, stdout.read(), stderr.read())


def end_session(journal: Journal, leader: Process) -> bool:
    """Kill what is left of a session, and say whether it is gone."""
    deadline = time.monotonic() + _EXIT_PATIENCE
    while (pids := members(leader)) and time.monotonic() < deadline:
        for pid in pids:
            with suppress(OSError):
                os.kill(pid, signal.SIGKILL)
        time.sleep(0.01)
    if not pids:
        journal.note(Ended(leader))
    return not pids


def members(leader: Process) -> list[int]:
    if psutil.boot_time() > leader.started + _CLOCK_SLACK:
        return []
    with suppress(psutil.Error):
        if abs(psutil.Process(leader.pid).create_time() - leader.started) > _CLOCK_SLACK:
            # A PID is given out again only after its whole session has ended.
            return []
    found = []
    for pid in psutil.pids():
        with suppress(OSError, psutil.Error):
            if os.getsid(pid) == leader.pid and psutil.Process(pid).status() != psutil.STATUS_ZOMBIE:
                found.append(pid)
    return found
