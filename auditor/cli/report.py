from typing import Annotated

import typer

from auditor.cli.options import EveryRow, Output, RecordFormat
from auditor.cli.output import finish
from auditor.model.result import Result
from auditor.options import policy

EXAMPLES = (
    "auditor report run.json",
    "auditor report evidence/runs/*.json --format html --output review.html",
    'auditor report run.json --format markdown >> "$GITHUB_STEP_SUMMARY"',
)


def command(
    records: Annotated[list[str], typer.Argument(metavar="RECORD...", help="Records of runs or scans.")],
    config: policy.UnusedConfig = None,
    format_name: RecordFormat = "table",
    output: Output = None,
    every_row: EveryRow = False,
) -> None:
    """Render saved records as one review, with no engine.

    The exit status is 0 once it is written, whatever the verdicts.
    """

    def job() -> Result:
        from auditor.jobs.report import review

        policy.check_named(config)
        return review(records)

    finish(job, format_name, output, [*records, config], only_renders=True, every_row=every_row)
