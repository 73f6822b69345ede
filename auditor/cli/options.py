"""The options that only the command line has, and all options in Typer's terms."""

import sys
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, nullcontext
from inspect import Parameter, Signature, signature
from pathlib import Path
from typing import Annotated, Any, Literal

import typer

from auditor import log
from auditor.cli.output import say
from auditor.options import Flag, checked, flags_of, many, spelled

_FORMAT = typer.Option("--format", help="How to print the result.")
Format = Annotated[Literal["table", "json"], _FORMAT]
_Review = Literal["table", "json", "markdown", "html", "csv", "junit", "github", "sarif"]
ReviewFormat = Annotated[_Review, _FORMAT]
RecordFormat = Annotated[Literal[_Review, "prometheus"], _FORMAT]
Output = Annotated[
    Path | None, typer.Option("--output", help="Write the result to this file.", metavar="FILE")
]
EveryRow = Annotated[bool, typer.Option("--all", help="Show every row and finding, in place of a summary.")]
_VERBOSE = typer.Option(False, "--verbose", help="Show each call, each program and a crash's traceback.")


def for_typer(command: Callable[..., None], shared: Callable[..., object] | None) -> Callable[..., None]:
    """`command` with `--verbose`. Its `**given` are the options of `shared`, which also gives its help."""

    def call(*, verbose: bool, **given: Any) -> None:
        with _verbose() if verbose else nullcontext():
            checked(command)(**given)

    own = [each for each in signature(command).parameters.values() if each.kind != each.VAR_KEYWORD]
    flags = flags_of(command)
    if shared:
        flags |= flags_of(shared)
        own[:0] = (each for each in signature(shared).parameters.values() if each.name in flags)
    parameters = [_translated(each, *flags[each.name]) if each.name in flags else each for each in own]
    parameters.append(Parameter("verbose", Parameter.KEYWORD_ONLY, default=_VERBOSE, annotation=bool))
    call.__dict__["__signature__"] = Signature([each.replace(kind=each.KEYWORD_ONLY) for each in parameters])
    call.__doc__ = (shared or command).__doc__
    call.__annotations__ = {}
    return call


def _translated(parameter: Parameter, kind: object, flag: Flag) -> Parameter:
    default = ... if parameter.default is parameter.empty else parameter.default
    if parameter.name == "files":
        declared = typer.Argument(default, help=flag.help, metavar=flag.metavar)
    else:
        declared = typer.Option(default, spelled(parameter.name), help=flag.help, metavar=flag.metavar)
    return parameter.replace(annotation=kind, default=declared)


def inputs_in(given: Mapping[str, Any], shared: Callable[..., object]) -> list[str]:
    """The files and folders that the command line names for reading."""
    names = (name for name, (_, flag) in flags_of(shared).items() if "FILE" in (flag.metavar or ""))
    return [file for name in names for file in many(given[name])]


@contextmanager
def _verbose() -> Iterator[None]:
    import logging

    class Handler(logging.Handler):
        def emit(self, record: logging.LogRecord) -> None:
            say(f"[{record.relativeCreated / 1000:7.3f}] {record.getMessage()}")

    logger, handler = logging.getLogger("auditor"), Handler()
    logger.setLevel(logging.DEBUG)
    logger.addHandler(handler)
    sys.addaudithook(log.program)
    try:
        yield
    finally:
        logger.removeHandler(handler)
        logger.setLevel(logging.NOTSET)
