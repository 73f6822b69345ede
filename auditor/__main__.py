"""The program's first steps, which import nothing that takes time."""

import gc
import os
import signal
import sys
from contextlib import suppress

_COULD_NOT_CHECK = 3


def start() -> None:
    # Ctrl-C and a time-out wait until a job can give them a result: `cli.output.attempt` lets them in.
    signal.pthread_sigmask(signal.SIG_BLOCK, {signal.SIGINT, signal.SIGTERM})
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    _fill_closed_streams()
    # Little here makes cycles, and searching for them takes a tenth of the time.
    gc.set_threshold(5_000_000)
    with suppress(MemoryError):
        from auditor.cli.main import main

        main()
    os.write(2, b"auditor: memory: Out of memory. Give auditor more.\n")
    sys.exit(_COULD_NOT_CHECK)


def _fill_closed_streams() -> None:
    """Otherwise the next file opened, such as a journal, would take the place of one."""
    while (descriptor := os.open(os.devnull, os.O_WRONLY)) <= 2:
        os.set_inheritable(descriptor, True)
    os.close(descriptor)
    # It is open only for writing, so to read it is an error, and not an empty file.
    sys.stdin = sys.stdin or os.fdopen(0)


if __name__ == "__main__":
    start()
