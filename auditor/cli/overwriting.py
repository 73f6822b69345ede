"""What `--output` may replace: never an input, and a record only with the record of a finished job."""

import os
import re
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from auditor.model.result import Problem, Result

# No format is written under such a name, and a job that fails early has not yet said which of them it reads.
_DECLARATION = re.compile(r".*\.(ya?ml|env)|\.env\..*", re.IGNORECASE)
_WORD = "(OK|WARNING|AS EXPECTED|UNVERIFIED|NO WORSE|NOTHING CHECKED|BAD INPUT|FAIL|NOT CHECKED|LEFT BEHIND)"
_OPENINGS = {
    "json": r'\{\n  "exit_status": ',
    "sarif": r'(?s)\{\n  "\$schema": "[^"]*sarif.*?"driver": \{\s*"name": "auditor"',
    "github": "::notice title=auditor::",
    "prometheus": "# HELP auditor_ok ",
    "junit": r'<\?xml [^>]*>\s*<testsuites name="auditor"',
    "html": rf"(?s)<!doctype html>\n.*<title>{_WORD}: ",
    "csv": r"result,[a-z_.,]+\r\n",
    "markdown": rf"### . {_WORD}: ",
    "table": rf"{_WORD}:\s",
}
_OPENING_BYTES = 2048


def format_in(file: Path) -> str | None:
    """The format of the result of ours that a file holds, if it holds one."""
    with suppress(OSError):
        if file.is_file():
            with file.open("rb") as stream:
                opening = stream.read(_OPENING_BYTES).decode(errors="replace")
            return next((name for name, pattern in _OPENINGS.items() if re.match(pattern, opening)), None)
    return None


def refusal(output: Path, inputs: Iterable[str], *, writes_record: bool = False) -> Problem | None:
    """Why the job must not start. `inputs` are the files and folders that the command line names."""
    if not os.path.isfile(output):  # noqa: PTH113 - Path.is_file can raise
        return None
    named = ["/dev/stdin" if name == "-" else name for name in inputs]
    if _is_among(output, named) or (_may_be_found(output, named) and format_in(output) is None):
        return _refused(output, "an input")
    if not writes_record and _holds_record(output):
        return _refused(output, "a record")
    return None


def late_refusal(output: Path, result: Result, read: Iterable[str | Path]) -> Problem | None:
    """Why the result must go elsewhere, now that the job has run and has `read` these files."""
    if not os.path.isfile(output):  # noqa: PTH113
        return None
    # Listing a folder also finds the report that the last call left there.
    if _is_among(output, read) and format_in(output) is None:
        return _refused(output, "an input")
    if not _is_finished_record(result) and _holds_record(output):
        return Problem("output", "This job did not finish, so the earlier record is kept.", str(output))
    return None


def _refused(output: Path, what: str) -> Problem:
    return Problem("usage", f"--output would replace this file, which is {what}. Name another.", str(output))


def _is_among(file: Path, others: Iterable[str | Path]) -> bool:
    for other in others:
        with suppress(OSError):
            if file.samefile(other):
                return True
    return False


def _may_be_found(file: Path, named: list[str]) -> bool:
    if not file.stat().st_size:
        return False
    target = file.resolve()
    if any(_DECLARATION.fullmatch(each.name) for each in (file, target)):
        return True
    return target.suffix.lower() == ".json" and any(_is_among(folder, named) for folder in target.parents)


def _holds_record(file: Path) -> bool:
    from auditor.record import holds_record

    return holds_record(file)


def _is_finished_record(result: Result) -> bool:
    from auditor.model.record import Record

    return (
        isinstance(result, Record)
        and result.status == "complete"
        and any(host.error is None for host in result.engines)
    )
