from typing import Any

from auditor.cli.options import EveryRow, Output, RecordFormat, inputs_in
from auditor.cli.output import finish
from auditor.cli.progress import command_line
from auditor.model.result import Result
from auditor.options.run import run_options
from auditor.reports import modules_for_record

EXAMPLES = (
    "auditor run examples/atlas.yaml --private-engine",
    "auditor run compose.yaml --path compose --path direct --prove",
    "auditor run examples/atlas.yaml --expect envelope=missing --expect direct=enforced",
)
OPTIONS = run_options


def command(
    format_name: RecordFormat = "table", output: Output = None, every_row: EveryRow = False, **given: Any
) -> None:
    def job() -> Result:
        from auditor.jobs.run import run

        with command_line() as caller:
            return run(run_options(**given), caller._replace(imports=modules_for_record(format_name)))

    finish(
        job,
        format_name,
        output,
        inputs_in(given, OPTIONS),
        every_row=every_row,
        makes_record=not given["dry_run"],
    )
