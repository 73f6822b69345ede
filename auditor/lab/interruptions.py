"""Let a signal stop the work, but never the clean-up."""

import signal
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from types import FrameType
from typing import Self

_SIGNALS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)


class Interrupted(BaseException):
    pass


class Interruptions:
    """The command takes signals itself, and raises only the first, in `stoppable`.

    A program that calls us keeps its own handlers. What they raise is held back until the end.
    """

    def __init__(self, *, take_signals: bool) -> None:
        # The name of the first signal or exception.
        self.received: str | None = None
        self._previous = {number: signal.getsignal(number) for number in _SIGNALS if take_signals}
        self._held: BaseException | None = None
        self._allowed = False

    def __enter__(self) -> Self:
        for number, handler in self._previous.items():
            # Under nohup the user has asked us to outlive the terminal.
            if number != signal.SIGHUP or handler != signal.SIG_IGN:
                signal.signal(number, self._handle)
        return self

    def __exit__(self, *exception: object) -> None:
        for number, handler in self._previous.items():
            # A second Ctrl-C must not cut off the report of the first.
            signal.signal(number, signal.SIG_IGN if self.received else handler)
        if self._held is not None:
            raise self._held

    def stoppable(self, work: Callable[[], object]) -> None:
        """`work` lets no `Exception` out."""
        with self._holding(), suppress(Interrupted):
            self._allowed = True
            if not self.received:
                work()
            self._allowed = False

    def unstoppable(self, step: Callable[[], object]) -> None:
        """Handlers run only in the main thread, so another thread is out of their reach."""
        if self._previous or threading.current_thread() is not threading.main_thread():
            step()
            return
        # A `join` that is interrupted may take a running thread for finished.
        done = threading.Event()

        def take_step() -> None:
            with self._holding():
                step()
            done.set()

        with self._holding():
            try:
                threading.Thread(target=take_step).start()
            except RuntimeError:
                take_step()
        while not done.is_set():
            with self._holding():
                done.wait()

    @contextmanager
    def _holding(self) -> Iterator[None]:
        try:
            yield
        except BaseException as error:
            self._allowed = False
            self._held = self._held or error
            self.received = self.received or type(error).__name__

    def _handle(self, number: int, frame: FrameType | None) -> None:
        self.received = self.received or signal.Signals(number).name
        if self._allowed:
            self._allowed = False
            raise Interrupted
