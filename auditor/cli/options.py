"""Options that several commands share."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer

from auditor.model.result import UsageError

if TYPE_CHECKING:
    from auditor.sources import ReadOptions

_FORMAT = typer.Option("--format", help="How to print the result.")
Format = Annotated[Literal["table", "json"], _FORMAT]
ReviewFormat = Annotated[Literal["table", "json", "markdown", "html", "csv", "junit"], _FORMAT]
RecordFormat = Annotated[Literal["table", "json", "markdown", "html", "csv", "junit", "prometheus"], _FORMAT]
Output = Annotated[
    Path | None, typer.Option("--output", help="Write the result to this file.", metavar="FILE")
]
FailOn = Annotated[
    Literal["error", "warning"], typer.Option("--fail-on", help="The least severity that gives status 2.")
]

Files = Annotated[
    list[str], typer.Argument(metavar="FILE...", help="orch, Compose or Kubernetes files, a folder, or -.")
]
DialectName = Annotated[
    Literal["orch", "compose", "kubernetes"] | None,
    typer.Option("--dialect", help="Read the files as this, whatever they look like."),
]
EnvFiles = Annotated[list[str] | None, typer.Option("--env-file", help="As in Compose.", metavar="FILE")]
Profiles = Annotated[list[str] | None, typer.Option("--profile", help="As in Compose.", metavar="NAME")]
ProjectName = Annotated[str | None, typer.Option("--project-name", help="As in Compose.", metavar="NAME")]


def reading(
    dialect: DialectName, env_files: EnvFiles, profiles: Profiles, project_name: ProjectName
) -> "ReadOptions":
    # A scan with no file need not import the readers.
    from auditor.sources import ReadOptions

    return ReadOptions(dialect, tuple(env_files or ()), tuple(profiles or ()), project_name)


# Lists, so that a second one is refused, where it would silently win.
Host = Annotated[
    list[str] | None, typer.Option("--host", help="The engine. By default, the docker CLI's.", metavar="URL")
]
Context = Annotated[list[str] | None, typer.Option("--context", help="A Docker context.", metavar="NAME")]


def one_engine(hosts: Host, contexts: Context) -> tuple[str | None, str | None]:
    """The host or the context, of a command that works on one engine."""
    named = [*set(hosts or ()), *set(contexts or ())]
    if len(named) > 1:
        raise UsageError("This command works on one engine. Give one --host or one --context.")
    # An unset shell variable must not stand for the default engine.
    if named and not named[0].strip():
        raise UsageError("--host and --context each need a value, and one is empty.")
    return hosts[0] if hosts else None, contexts[0] if contexts else None


def seconds(text: str | float) -> float:
    # Typer's own bounds let "nan" through.
    if not 0.1 <= float(text) <= 86_400:
        raise typer.BadParameter("Give 0.1 to 86400 seconds.")
    return float(text)


Timeout = Annotated[
    float, typer.Option("--timeout", parser=seconds, help="Deadline for each engine call.", metavar="SECONDS")
]
