"""Show work that lasts on standard error. Quick work shows nothing."""

import os
import sys
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from itertools import cycle
from typing import TYPE_CHECKING

from auditor.cli.output import ERASE_LINE, is_terminal, say
from auditor.privacy import masked
from auditor.reports.text import one_line

if TYPE_CHECKING:
    from auditor.jobs.recording import Caller

_REDRAW_SECONDS = 0.1
_TERMINAL_DELAY_SECONDS = 0.4
# A log keeps every line, so it gets few.
_LOG_SECONDS = 2.0
_kept: list[object] = []


@contextmanager
def command_line() -> Iterator["Caller"]:
    from auditor.jobs.recording import Caller

    with progress() as show:
        yield Caller(show, say, ("auditor", *map(masked, sys.argv[1:])), keep=_keep)


def _keep(things: object) -> None:
    """Only the last job's, so that a process which runs many does not grow."""
    _kept[:] = [things]


@contextmanager
def progress() -> Iterator[Callable[[str], None]]:
    """Yield `progress(message)`, which any thread may call, however often."""
    display = _Display()
    thread = threading.Thread(target=display.show, daemon=True)
    # A tight limit on memory or processes leaves no room for a thread, and the work can do without.
    with suppress(RuntimeError):
        thread.start()
    try:
        yield display.update
    finally:
        display.done.set()
        if thread.is_alive():
            thread.join()


class _Display:
    def __init__(self) -> None:
        self.done = threading.Event()
        self._message = ""
        self._started = time.monotonic()

    def update(self, message: str) -> None:
        self._message = message

    def show(self) -> None:
        # Straight to the descriptor: a fork while this thread held sys.stderr's lock would hang the child.
        with suppress(OSError):
            for text in self._frames() if is_terminal(sys.stderr) else self._log_lines():
                os.write(2, text.encode())

    def _frames(self) -> Iterator[str]:
        if self.done.wait(_TERMINAL_DELAY_SECONDS):
            return
        from rich.cells import set_cell_size

        for spinner in cycle("|/-\\"):
            if self._message:
                width = os.get_terminal_size(2).columns or 80
                yield ERASE_LINE + set_cell_size(f"{spinner} {self._line()}", width - 1).rstrip()
            if self.done.wait(_REDRAW_SECONDS):
                break
        yield ERASE_LINE

    def _log_lines(self) -> Iterator[str]:
        shown = ""
        while not self.done.wait(_LOG_SECONDS):
            if self._message != shown:
                shown = self._message
                yield f"{self._line()}\n"

    def _line(self) -> str:
        return f"{one_line(self._message)} ({time.monotonic() - self._started:.0f} s)"
