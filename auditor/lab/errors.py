"""How a call to a runtime can fail."""

from auditor.model.result import AuditorError, Problem


class EngineError(AuditorError):
    def __init__(self, message: str) -> None:
        super().__init__(Problem("engine", message))


class UnreachableError(EngineError):
    """No reply came, so the engine may or may not have acted."""


class NoEngineError(UnreachableError):
    """Nothing listens there."""


class TimedOutError(UnreachableError):
    """The engine may yet act."""


class RefusedError(EngineError):
    """The engine answered with an error."""

    def __init__(self, http_status: int, message: str) -> None:
        super().__init__(message)
        self.http_status = http_status


class NotFoundError(RefusedError):
    pass


class OtherEngineError(EngineError):
    def __init__(self, asked: str, used: str) -> None:
        hint = "" if asked == used else f" That one was at {used}: name it with --host."
        super().__init__(f"The engine at {asked} is not the one that the run used.{hint}")
