"""Run a command's job, print its result, and exit with its status."""

import os
import shutil
import stat
import sys
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import NoReturn, TextIO

import typer

from auditor import reports
from auditor.model.files import replace_file
from auditor.model.result import AuditorError, Problem, Result, Status, worst
from auditor.reports.text import one_line, printable, problem_text

ERASE_LINE = "\r\x1b[K"


def finish(job: Callable[[], Result], format_name: str, output: Path | None) -> NoReturn:
    """`job` holds the command's imports too, so that a failure anywhere still gives one result."""
    raise typer.Exit(emit(attempt(job), format_name, output))


def attempt(job: Callable[[], Result]) -> Result:
    """A crash gives a result too, so that an earlier pass does not stay in the output file."""
    try:
        return job()
    except AuditorError as error:
        return Result(exit_status=error.status, errors=error.problems)
    except KeyboardInterrupt:
        problem = Problem("interrupted", "Interrupted.")
    except (typer.Exit, typer.TyperException):
        raise
    except Exception as error:
        problem = Problem.of_crash(error)
    return Result(exit_status=Status.COULD_NOT_CHECK, errors=(problem,))


def emit(result: Result, format_name: str, output: Path | None) -> Status:
    delivered = deliver(result, format_name, output)
    return result.exit_status if delivered else worst([result.exit_status, Status.COULD_NOT_CHECK])


def deliver(result: Result, format_name: str, output: Path | None) -> bool:
    """Print the errors and write the result. False where it could not be written."""
    for problem in result.errors:
        say(problem_text(problem))
    destination = _destination(output)
    if format_name == "table" and type(result) is Result and not isinstance(destination, Path):
        return True
    data = reports.render(result, format_name, _screen(destination)).encode(errors="replace")
    try:
        if isinstance(destination, Path):
            _write_file(destination, data)
        else:
            _write_stream(destination, data)
    except BrokenPipeError:
        # The reader, such as `head`, has all that it wants.
        return True
    except OSError as error:
        say(f"auditor: cannot write {one_line(str(output or 'the result'))}: {error.strerror}")
        return False
    return True


def say(message: str) -> None:
    """Progress and errors go to standard error. A terminal that has gone must not stop a clean-up."""
    erase_progress = ERASE_LINE if is_terminal(sys.stderr) else ""
    with suppress(OSError):
        _write_stream(sys.stderr, f"{erase_progress}{printable(message)}\n".encode())


def is_terminal(stream: TextIO | None) -> bool:
    return stream is not None and stream.isatty() and os.environ.get("TERM") != "dumb"


def _destination(output: Path | None) -> Path | TextIO | None:
    """`/dev/stdout` may lead to a log that the shell appends to, which must not be replaced."""
    if output is None or str(output) == "-":
        return sys.stdout
    for descriptor, stream in ((1, sys.stdout), (2, sys.stderr)):
        with suppress(OSError):
            if os.path.samestat(output.stat(), os.fstat(descriptor)):
                return stream
    return output


def _screen(destination: Path | TextIO | None) -> reports.Screen:
    to_file = isinstance(destination, Path)
    on_terminal = not isinstance(destination, Path) and is_terminal(destination)
    forced = bool(os.environ.get("FORCE_COLOR")) and not to_file
    return reports.Screen(
        width=shutil.get_terminal_size().columns,
        colour=(on_terminal or forced) and not os.environ.get("NO_COLOR"),
        errors_shown=on_terminal and is_terminal(sys.stderr),
    )


def _write_stream(stream: TextIO | None, data: bytes) -> None:
    if stream is None:
        raise BrokenPipeError
    try:
        stream.buffer.write(data)
        stream.flush()
    except OSError:
        # Python flushes again at exit, and a second failure would replace the exit status.
        with Path(os.devnull).open("wb") as nowhere:
            os.dup2(nowhere.fileno(), stream.fileno())
        raise


def _write_file(path: Path, data: bytes) -> None:
    """Replace a regular file atomically, through any link and with its permissions. Write into others."""
    try:
        mode = path.stat().st_mode
    except FileNotFoundError:
        mode = None
    if mode is not None and not stat.S_ISREG(mode):
        path.write_bytes(data)
        return
    target = path.resolve()
    partial = target.with_name(f".auditor-{os.urandom(6).hex()}.partial")
    if mode is not None:
        partial.touch(stat.S_IMODE(mode), exist_ok=False)
        partial.chmod(stat.S_IMODE(mode))
    replace_file(target, data, partial)
