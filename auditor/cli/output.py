"""Run a command's job, print its result, and exit with its status."""

import os
import shutil
import signal
import stat
import sys
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import NoReturn, TextIO, TypeVar

import typer
from msgspec.structs import replace

from auditor import reports
from auditor.cli.overwriting import format_in, late_refusal, refusal
from auditor.crashes import crash_problem
from auditor.files import replace_file, watching_inputs
from auditor.judge.policy import worst
from auditor.model.result import AuditorError, Problem, Result, Status
from auditor.options import File
from auditor.privacy import masked
from auditor.reports.text import one_line, printable, problem_text

ERASE_LINE = "\r\x1b[K"

T = TypeVar("T")


def finish(
    job: Callable[[], Result],
    format_name: str,
    output: Path | None,
    inputs: Iterable[File | None] = (),
    *,
    makes_record: bool = False,
    only_renders: bool = False,
    every_row: bool = False,
) -> NoReturn:
    """`job` holds the command's imports too, so that a failure anywhere still gives one result.

    `inputs` are the files and folders that the command line names. A command that `only_renders` has done
    its job whatever the status of what it shows.
    """
    file = _file_of(output)
    writes_record = makes_record and format_name == "json"
    if file and (problem := refusal(file, map(str, filter(None, inputs)), writes_record=writes_record)):
        raise typer.Exit(emit(Result(exit_status=Status.BAD_INPUT, errors=(problem,)), format_name, None))
    with watching_inputs() as read:
        result = attempt(job)
    status = Status.HOLDS if only_renders and type(result) is not Result else result.exit_status

    def write(result: Result, status: Status) -> Status:
        if not (file and (problem := late_refusal(file, result, read))):
            delivered = deliver(result, format_name, output, every_row=every_row)
            return status if delivered else worst([status, Status.COULD_NOT_CHECK])
        status = worst([status, Status.BAD_INPUT if problem.category == "usage" else Status.COULD_NOT_CHECK])
        return emit(replace(result, exit_status=status, errors=(*result.errors, problem)), format_name, None)

    written = attempt(lambda: write(result, status))
    if isinstance(written, Result):
        status = worst([status, written.exit_status])
        failure = replace(written, exit_status=status)
        written = attempt(lambda: write(failure, status))
    raise typer.Exit(status if isinstance(written, Result) else written)


def attempt(step: Callable[[], T]) -> T | Result:
    """A crash gives a result too, so that an earlier pass does not stay in the output file."""
    try:
        with _interruptible():
            return step()
    except AuditorError as error:
        return Result(exit_status=error.status, errors=error.problems)
    except KeyboardInterrupt:
        problem = Problem("interrupted", "Interrupted.")
    except Exception as error:
        problem = crash_problem(error)
    return Result(exit_status=Status.COULD_NOT_CHECK, errors=(problem,))


@contextmanager
def _interruptible() -> Iterator[None]:
    """The program starts with these signals held back, and lets them in only where they can give a result."""
    held = signal.pthread_sigmask(signal.SIG_BLOCK, ())
    try:
        signal.pthread_sigmask(signal.SIG_UNBLOCK, {signal.SIGINT, signal.SIGTERM})
        yield
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, held)


def emit(result: Result, format_name: str, output: Path | None) -> Status:
    delivered = deliver(result, format_name, output)
    return result.exit_status if delivered else worst([result.exit_status, Status.COULD_NOT_CHECK])


def withdraw_report(failure: Result, output: Path) -> None:
    """For a command line that was not understood: any word may be an input, so only a report is replaced."""
    if _file_of(output) and (format_name := format_in(output)) and not refusal(output, ()):
        with suppress(OSError):
            _write_file(output, _rendered(failure, format_name, output))


def deliver(result: Result, format_name: str, output: Path | None, *, every_row: bool = False) -> bool:
    """Print the errors and write the result. False where it could not be written."""
    destination = _destination(output)
    # GitHub shows annotations in the log, and would obey a name that began a line of standard error.
    for problem in result.errors if format_name != "github" or isinstance(destination, Path) else ():
        say(problem_text(problem))
    if format_name == "table" and type(result) is Result and not isinstance(destination, Path):
        return True
    data = _rendered(result, format_name, destination, every_row=every_row)
    try:
        if isinstance(destination, Path):
            _write_file(destination, data)
        else:
            _write_stream(destination, data)
    except BrokenPipeError:
        # The reader, such as `head`, has all that it wants.
        return True
    except OSError as error:
        say(f"auditor: cannot write {one_line(masked(str(output or 'the result')))}: {error.strerror}")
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


def _file_of(output: Path | None) -> Path | None:
    destination = _destination(output)
    return destination if isinstance(destination, Path) else None


def _rendered(
    result: Result, format_name: str, destination: Path | TextIO | None, *, every_row: bool = False
) -> bytes | bytearray:
    screen = _screen(destination)._replace(every_row=every_row)
    return reports.encode(result, format_name, screen)


def _screen(destination: Path | TextIO | None) -> reports.Screen:
    to_file = isinstance(destination, Path)
    on_terminal = not isinstance(destination, Path) and is_terminal(destination)
    forced = bool(os.environ.get("FORCE_COLOR")) and not to_file
    return reports.Screen(
        width=shutil.get_terminal_size().columns,
        colour=(on_terminal or forced) and not os.environ.get("NO_COLOR"),
        errors_shown=on_terminal and is_terminal(sys.stderr),
    )


def _write_stream(stream: TextIO | None, data: bytes | bytearray) -> None:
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


def _write_file(path: Path, data: bytes | bytearray) -> None:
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
