"""What every command's result has: errors, findings and an exit status."""

from enum import IntEnum
from pathlib import Path
from typing import Literal

from msgspec import Struct


class Status(IntEnum):
    HOLDS = 0
    BAD_INPUT = 1
    FINDING = 2
    COULD_NOT_CHECK = 3
    LEFT_BEHIND = 4


# `unchecked` marks what could not be checked, which is never a pass. `info` changes no status.
Severity = Literal["error", "unchecked", "warning", "info"]
SEVERITIES: tuple[Severity, ...] = ("error", "unchecked", "warning", "info")


class Problem(Struct, frozen=True):
    """Why a command could not do its job."""

    category: str
    message: str
    file: str | None = None
    line: int | None = None
    field: str | None = None

    @classmethod
    def of_crash(cls, error: BaseException) -> "Problem":
        """Names the place and not the error's text, which might quote a secret."""
        if isinstance(error, MemoryError):
            return OUT_OF_MEMORY
        if isinstance(error, FileNotFoundError) and _working_folder_is_gone():
            return cls("file", "The working folder has been deleted. Change to one that exists.")
        trace = error.__traceback__
        while trace is not None and trace.tb_next is not None:
            trace = trace.tb_next
        place = f"{trace.tb_frame.f_globals['__name__']}, line {trace.tb_lineno}" if trace else "auditor"
        return cls(
            "internal", f"{type(error).__name__} in {place}. This is a bug in auditor: please report it."
        )


OUT_OF_MEMORY = Problem("memory", "Out of memory. Give auditor more, or give it less to read at once.")


def _working_folder_is_gone() -> bool:
    try:
        Path.cwd()
    except FileNotFoundError:
        return True
    return False


class Finding(Struct, frozen=True, omit_defaults=True):
    code: str
    severity: Severity
    message: str
    fix: str
    file: str | None = None
    line: int | None = None
    workload: str | None = None
    path: str | None = None
    resource: str | None = None
    node: str | None = None
    # The IDs of those that it is about.
    containers: tuple[str, ...] = ()


class Result(Struct, frozen=True, kw_only=True):
    """The base of every command's JSON object."""

    exit_status: Status = Status.HOLDS
    errors: tuple[Problem, ...] = ()
    findings: tuple[Finding, ...] = ()


class AuditorError(Exception):
    """A failure that the user can act on. Its messages say how."""

    status = Status.COULD_NOT_CHECK

    def __init__(self, *problems: Problem) -> None:
        super().__init__("; ".join(problem.message for problem in problems))
        self.problems = problems


class InputError(AuditorError):
    status = Status.BAD_INPUT


class UsageError(InputError):
    def __init__(self, message: str) -> None:
        super().__init__(Problem("usage", message))
