from typing import Annotated, Any

import typer

from auditor.api import verify
from auditor.cli.options import Format, Output
from auditor.cli.output import finish

EXAMPLES = ("auditor verify evidence/runs/RUN_ID.json", "auditor verify record.json --host ssh://ops@web1")
OPTIONS = verify


def command(
    record: Annotated[str, typer.Argument(metavar="RECORD", help="The record of a run or a scan.")],
    format_name: Format = "table",
    output: Output = None,
    **given: Any,
) -> None:

    finish(lambda: verify(record, **given), format_name, output, [record, given["config"]])
