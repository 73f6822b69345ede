from typing import Any

from auditor.api import load
from auditor.cli.options import EveryRow, Output, ReviewFormat, inputs_in
from auditor.cli.output import finish

EXAMPLES = (
    "auditor validate --require memory,cpu",
    "auditor validate examples/atlas.yaml",
    "auditor validate compose.yaml compose.prod.yaml --env-file prod.env",
    "helm template ./chart | auditor validate - --fail-on warning",
)
OPTIONS = load


def command(
    format_name: ReviewFormat = "table", output: Output = None, every_row: EveryRow = False, **given: Any
) -> None:
    inputs = inputs_in(given | {"files": given["files"] or "."}, OPTIONS)
    finish(lambda: load(**given), format_name, output, inputs, every_row=every_row)
