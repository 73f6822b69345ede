from typing import Any

from auditor.cli.options import EveryRow, Output, RecordFormat, inputs_in
from auditor.cli.output import finish
from auditor.cli.progress import command_line
from auditor.model.result import Result
from auditor.options.scan import scan_options

EXAMPLES = (
    "auditor scan --require memory,cpu,pids",
    "auditor scan compose.yaml --evidence evidence/runs",
    "auditor scan --host ssh://ops@web1 --host ssh://ops@web2 --agent",
    "auditor scan --kube --namespace shop",
)
OPTIONS = scan_options


def command(
    format_name: RecordFormat = "table", output: Output = None, every_row: EveryRow = False, **given: Any
) -> None:
    def job() -> Result:
        from auditor.jobs.scan import scan

        with command_line() as caller:
            return scan(scan_options(**given), caller)

    finish(job, format_name, output, inputs_in(given, OPTIONS), every_row=every_row, makes_record=True)
