"""A guard that outlives a killed run and cleans up after it."""

import subprocess
import sys
from contextlib import suppress
from pathlib import Path

# A shell costs a millisecond. Python starts only if the pipe closes with no word from the run.
_WAIT = 'trap "" HUP INT TERM; read dismissed || exec "$@"'


class Reaper:
    def __init__(self, journal: Path) -> None:
        recover = [sys.executable, "-P", "-m", "auditor.jobs.recover", str(journal)]
        # Its own session survives a kill of our group, and without our output it holds up no `$(...)`.
        self._process = subprocess.Popen(
            ["/bin/sh", "-c", _WAIT, "auditor-reaper", *recover],
            stdin=subprocess.PIPE,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            start_new_session=True,
        )

    def dismiss(self) -> None:
        with suppress(OSError):
            self._process.communicate(b"\n")
