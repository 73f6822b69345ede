from typing import Annotated

import typer

from auditor.cli import options
from auditor.cli.output import finish
from auditor.model.result import Result

EXAMPLES = ("auditor verify evidence/runs/RUN_ID.json", "auditor verify record.json --host ssh://ops@web1")


def command(
    record: Annotated[str, typer.Argument(metavar="RECORD", help="The record of a run or a scan.")],
    hosts: options.Host = None,
    contexts: options.Context = None,
    timeout: options.Timeout = 30.0,
    format_name: options.Format = "table",
    output: options.Output = None,
) -> None:
    """Check that a record's objects are gone, and that its verdicts follow from its observations.

    Reads only. If nothing names an engine, it asks the one that the record names.
    """

    def job() -> Result:
        from auditor.jobs.verify import verify
        from auditor.runtimes.docker.endpoint import named_endpoint

        return verify(record, named_endpoint(*options.one_engine(hosts, contexts)), timeout)

    finish(job, format_name, output, [record])
