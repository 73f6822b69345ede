"""Let a signal stop the work, but never the clean-up."""

import signal
from collections.abc import Iterator
from contextlib import contextmanager
from types import FrameType
from typing import Self

_SIGNALS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)


class Interrupted(BaseException):
    pass


class Interruptions:
    """Within it a signal is only noted, except that the first one inside `allowed` raises `Interrupted`."""

    def __init__(self) -> None:
        self.received: signal.Signals | None = None
        self._allowed = False

    def __enter__(self) -> Self:
        self._previous = {number: signal.getsignal(number) for number in _SIGNALS}
        for number in _SIGNALS:
            # Under nohup the user has asked us to outlive the terminal.
            if number != signal.SIGHUP or self._previous[number] != signal.SIG_IGN:
                signal.signal(number, self._handle)
        return self

    def __exit__(self, *exception: object) -> None:
        for number, handler in self._previous.items():
            # A second Ctrl-C must not cut off the report of the first.
            signal.signal(number, signal.SIG_IGN if self.received else handler)

    @contextmanager
    def allowed(self) -> Iterator[None]:
        try:
            self._allowed = True
            if self.received:
                raise Interrupted
            yield
        finally:
            self._allowed = False

    def _handle(self, number: int, frame: FrameType | None) -> None:
        self.received = self.received or signal.Signals(number)
        if self._allowed:
            self._allowed = False
            raise Interrupted
