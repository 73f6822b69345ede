"""Result to text, with one module for each format."""

from importlib import import_module
from typing import NamedTuple

from msgspec.structs import replace

from auditor.model.result import Result
from auditor.reports.text import counted, one_line
from auditor.reports.view import View


class Screen(NamedTuple):
    width: int = 100
    colour: bool = False
    # Standard error is in the same view, and has shown the errors already.
    errors_shown: bool = False
    # `--all`: sum nothing up.
    every_row: bool = False


# The name of a result's class, to the module in `views` that has its `view(result) -> View`.
# One that may be long has a `summary` too.
_VIEWS = {
    "Result": "failure",
    "Validation": "validation",
    "Plan": "plan",
    "QuotaReview": "quota",
    "Record": "record",
    "Review": "record",
    "DryRun": "dry_run",
    "CleanupResult": "cleanup",
    "Diagnosis": "doctor",
    "Drift": "drift",
}


def render(result: Result, format_name: str, screen: Screen) -> str:
    """A format is a module here with `render(result, screen)`. Only the one asked for is imported."""
    text: str = import_module(f"auditor.reports.{format_name}").render(result, screen)
    return text


def encode(result: Result, format_name: str, screen: Screen) -> bytes | bytearray:
    if format_name == "json":
        # It is made as bytes, and may be too large to copy twice.
        data: bytes | bytearray = import_module("auditor.reports.json").encode(result)
        return data
    return render(result, format_name, screen).encode(errors="replace")


def modules_for_record(format_name: str) -> tuple[str, ...]:
    return f"auditor.reports.{format_name}", f"auditor.reports.views.{_VIEWS['Record']}"


def view_of(result: Result, *, summed: bool = False) -> View:
    module = import_module(f"auditor.reports.views.{_VIEWS[type(result).__name__]}")
    view: View = (getattr(module, "summary", module.view) if summed else module.view)(result)
    if accepted := sum(finding.accepted is not None for finding in result.findings):
        view = replace(
            view, headline=f"{view.headline.removesuffix('.')}; {counted(accepted, 'finding')} accepted."
        )
    if result.config:
        view = replace(view, notes=(*view.notes, f"Configuration: {one_line(result.config)}."))
    return view
