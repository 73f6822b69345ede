"""What every command's result has: errors, findings and an exit status."""

from enum import IntEnum
from typing import Literal

import msgspec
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
    # The IDs of those that it is about. The factory keeps an empty one in the JSON.
    containers: tuple[str, ...] = msgspec.field(default_factory=lambda: ())
    # One shell line that mends it.
    command: str | None = msgspec.field(default_factory=lambda: None)
    # The reason that the configuration gives. Its severity is then `info`.
    accepted: str | None = msgspec.field(default_factory=lambda: None)
    # Its name within a Kubernetes pod.
    container: str | None = None


class Result(Struct, frozen=True, kw_only=True):
    """The base of every command's JSON object."""

    exit_status: Status = Status.HOLDS
    errors: tuple[Problem, ...] = ()
    findings: tuple[Finding, ...] = ()
    # The configuration file that applied.
    config: str | None = None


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
