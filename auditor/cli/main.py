"""The `auditor` command."""

import atexit
import os
import sys
from contextlib import suppress
from importlib import import_module
from pathlib import Path
from typing import Annotated, NoReturn

import typer

from auditor import __version__
from auditor.cli.arguments import value_of, without_passwords
from auditor.cli.options import for_typer
from auditor.cli.output import emit, withdraw_report
from auditor.crashes import crash_problem
from auditor.model.result import AuditorError, Problem, Result, Status
from auditor.privacy import masked

# Each is a module here with a `command` function, whose docstring is its help, and `EXAMPLES`.
# One that the library has too names the function that declares its options, as `OPTIONS`.
COMMANDS = ("validate", "plan", "quota", "run", "scan", "doctor", "report", "diff", "cleanup", "verify")
_INTERRUPTED = 130


def _show_version(wanted: bool) -> None:
    if wanted:
        typer.echo(f"auditor {__version__}")
        raise typer.Exit


def _root(
    version: Annotated[
        bool, typer.Option("--version", callback=_show_version, is_eager=True, help="Show the version.")
    ] = False,
) -> None:
    """Is the limit that you declared the limit that the kernel enforces, and if not, where was it lost?

    Start with `auditor scan`, which reads the containers on this host and changes nothing.

    A hop is one layer that a limit passes through, such as the engine or the kernel. A path is one way to
    deploy, such as Compose. A stand-in is a disposable container with a workload's limits and not its image.

    Exit status: 0 passed, 1 bad input, 2 a problem was found, 3 could not check, 4 clean-up is incomplete.
    """


def build_app(names: tuple[str, ...] = COMMANDS) -> typer.Typer:
    app = typer.Typer(
        rich_markup_mode=None,
        pretty_exceptions_enable=False,
        add_completion=names == COMMANDS,
        context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110},
    )
    app.callback()(_root)
    for name in names:
        module = import_module(f"auditor.cli.{name}")
        examples = "\n".join(f"  {example}" for example in module.EXAMPLES)
        command = for_typer(module.command, getattr(module, "OPTIONS", None))
        # Typer's own would cut the sentence short.
        summary = (command.__doc__ or "").partition("\n")[0]
        app.command(name, short_help=summary, epilog=f"\b\nExamples:\n{examples}")(command)
    return app


def run(arguments: list[str]) -> int:
    # Completion runs the command with no argument too.
    if not arguments and "_AUDITOR_COMPLETE" not in os.environ:
        run(["--help"])
        # In a script, an empty variable must not give a pass.
        return Status.BAD_INPUT
    arguments = without_passwords(arguments)
    for argument in arguments:
        if (text := argument.encode(errors="replace").decode()) != argument:
            return _fail(
                arguments, Status.BAD_INPUT, Problem("usage", f"The argument {masked(text)} is not UTF-8.")
            )
    # Building only the command asked for keeps start-up short.
    names = (arguments[0],) if arguments and arguments[0] in COMMANDS else COMMANDS
    try:
        status = build_app(names)(arguments, prog_name="auditor", standalone_mode=False)
    except typer.TyperException as error:
        message = error.format_message() if hasattr(error, "format_message") else str(error)
        command = f"auditor {names[0]}" if len(names) == 1 else "auditor"
        return _fail(arguments, Status.BAD_INPUT, Problem("usage", f"{message} (see `{command} --help`)"))
    except AuditorError as error:
        return _fail(arguments, error.status, error.problems[0])
    except Exception as error:
        return _fail(arguments, Status.COULD_NOT_CHECK, crash_problem(error))
    return Status.COULD_NOT_CHECK if status == _INTERRUPTED else int(status or 0)


def _fail(arguments: list[str], status: Status, problem: Problem) -> int:
    failure = Result(exit_status=status, errors=(problem,))
    if output := value_of("--output", arguments):
        withdraw_report(failure, Path(output))
    asked = value_of("--format", arguments)
    return emit(failure, asked if asked in ("json", "github", "sarif") else "table", None)


def main() -> NoReturn:
    # Registered first, so it comes after every thread has ended and every other handler has run.
    atexit.register(_leave, statuses := list[int]())
    statuses.append(run(sys.argv[1:]))
    sys.exit(statuses[0])


def _leave(statuses: list[int]) -> None:
    """Without freeing each object, which after a large scan takes longer than printing it."""
    with suppress(OSError, ValueError):
        for stream in filter(None, (sys.stdout, sys.stderr)):
            stream.flush()
        for status in statuses:
            os._exit(status)
