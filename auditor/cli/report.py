from contextlib import suppress
from pathlib import Path
from typing import Annotated

import typer

from auditor.cli.options import Output, RecordFormat
from auditor.cli.output import attempt, deliver, emit
from auditor.model.result import Problem, Result, Status

EXAMPLES = (
    "auditor report run.json",
    "auditor report evidence/runs/*.json --format html --output review.html",
    'auditor report run.json --format markdown >> "$GITHUB_STEP_SUMMARY"',
)


def command(
    records: Annotated[list[str], typer.Argument(metavar="RECORD...", help="Records of runs or scans.")],
    format_name: RecordFormat = "table",
    output: Output = None,
) -> None:
    """Render saved records as one review, with no engine.

    The exit status is 0 once it is written, whatever the verdicts.
    """

    def job() -> Result:
        from auditor.audit.report import review

        return review(records)

    refuse_to_replace(records, format_name, output)
    result = attempt(job)
    if type(result) is Result:
        raise typer.Exit(emit(result, format_name, output))
    raise typer.Exit(Status.HOLDS if deliver(result, format_name, output) else Status.COULD_NOT_CHECK)


def refuse_to_replace(records: list[str], format_name: str, output: Path | None) -> None:
    for record in records:
        with suppress(OSError):
            if output is not None and output.samefile(record):
                problem = Problem("usage", "--output would replace this record. Name another file.", record)
                raise typer.Exit(
                    emit(Result(exit_status=Status.BAD_INPUT, errors=(problem,)), format_name, None)
                )
