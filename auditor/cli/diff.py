from typing import Annotated

import typer

from auditor import options
from auditor.cli.options import Output, ReviewFormat
from auditor.cli.output import finish
from auditor.model.result import Result
from auditor.options import policy

EXAMPLES = (
    "auditor diff monday.json tuesday.json",
    "auditor scan --format json | auditor diff baseline.json -",
)


def command(
    old: Annotated[str, typer.Argument(metavar="OLD", help="The earlier record.")],
    new: Annotated[str, typer.Argument(metavar="NEW", help="The later record, or -.")],
    allow_unverified: policy.AllowUnverified = False,
    fail_on: options.FailOn = None,
    config: options.Config = None,
    format_name: ReviewFormat = "table",
    output: Output = None,
) -> None:
    """Compare the limits in effect in two records, by workload and replica.

    The exit status is 2 for a limit lost or changed or a new error, and 3 where that cannot be told.
    """

    def job() -> Result:
        from auditor.jobs.diff import diff

        return diff(old, new, policy.policy_of(config, fail_on, allow_unverified=allow_unverified))

    finish(job, format_name, output, [old, new, config])
