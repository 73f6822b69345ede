from typing import Annotated

import typer

from auditor import options
from auditor.cli.options import Format, Output
from auditor.cli.output import finish, say
from auditor.model.result import Result
from auditor.model.timeouts import DEFAULT_TIMEOUT
from auditor.options import policy

EXAMPLES = ("auditor cleanup --dry-run", "auditor cleanup", "auditor cleanup --run 20270102-101500-3fa85f64")


def command(
    dry_run: Annotated[
        bool, typer.Option("--dry-run", help="List what is left, and remove nothing.")
    ] = False,
    run_id: Annotated[
        str | None,
        typer.Option(
            "--run", metavar="ID", help="Only this run. If it has no journal, go by its label alone."
        ),
    ] = None,
    host: options.Host = None,
    context: options.Context = None,
    kube_context: options.KubeContext = None,
    timeout: options.Timeout = DEFAULT_TIMEOUT,
    config: policy.UnusedConfig = None,
    format_name: Format = "table",
    output: Output = None,
) -> None:
    """Remove what interrupted runs left, and complete their records.

    Live runs are left alone. An object with auditor's label and no journal is only reported.
    """

    def job() -> Result:
        from auditor.jobs.recover import cleanup

        policy.check_named(config)
        named = options.named_engine(host, context, kube_context)
        return cleanup(named, run_id, timeout, say, dry_run=dry_run)

    finish(job, format_name, output, [config])
