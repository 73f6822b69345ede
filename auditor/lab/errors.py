"""How a call to a runtime can fail."""

from auditor.model.host import Endpoint
from auditor.model.result import AuditorError, Problem


class EngineError(AuditorError):
    category = "engine"

    def __init__(self, message: str) -> None:
        super().__init__(Problem(self.category, message))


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
    def __init__(self, asked: Endpoint, used: Endpoint) -> None:
        option = "--kube-context" if used.noun == "cluster" else "--host"
        hint = "" if asked.url == used.url else f" That one was at {used.url}: name it with {option}."
        super().__init__(f"The {used.noun} at {asked.url} is not the one that the run used.{hint}")
