"""Run a command's job, print its result, and exit with its status."""

import shutil
import sys
from collections.abc import Callable
from pathlib import Path
from typing import NoReturn

import typer

from auditor import reports
from auditor.model.files import replace_file
from auditor.model.result import AuditorError, Problem, Result, Status, worst


def finish(job: Callable[[], Result], format_name: str, output: Path | None) -> NoReturn:
    """`job` holds the command's imports too, so that a failure anywhere still gives one result."""
    try:
        result = job()
    except AuditorError as error:
        result = Result(exit_status=error.status, errors=error.problems)
    except KeyboardInterrupt:
        result = Result(exit_status=Status.COULD_NOT_CHECK, errors=(Problem("interrupted", "Interrupted."),))
    raise typer.Exit(emit(result, format_name, output))


def emit(result: Result, format_name: str, output: Path | None) -> Status:
    for problem in result.errors:
        place = ":".join(str(part) for part in (problem.file, problem.line) if part)
        say(f"{place or 'auditor'}: {problem.category}: {problem.message}")
    if format_name == "table" and type(result) is Result:
        return result.exit_status
    on_terminal = output is None and sys.stdout.isatty()
    text = reports.render(
        result, format_name, reports.Screen(shutil.get_terminal_size().columns, on_terminal)
    )
    try:
        if output is None:
            sys.stdout.buffer.write(text.encode(errors="replace"))
            sys.stdout.flush()
        else:
            replace_file(output, text.encode(errors="replace"))
    except OSError as error:
        say(f"auditor: cannot write {output or 'the result'}: {error.strerror}")
        return worst([result.exit_status, Status.COULD_NOT_CHECK])
    return result.exit_status


def say(message: str) -> None:
    """Progress and errors go to standard error."""
    print(message, file=sys.stderr)
