from auditor import options
from auditor.cli.options import Format, Output
from auditor.cli.output import finish
from auditor.model.result import Result
from auditor.options import policy

EXAMPLES = (
    "auditor doctor",
    "auditor doctor --host ssh://admin@worker-1 --format json",
)


def command(
    host: options.Host = None,
    context: options.Context = None,
    timeout: options.Timeout = options.TIMEOUT,
    fail_on: options.FailOn = None,
    config: options.Config = None,
    format_name: Format = "table",
    output: Output = None,
) -> None:
    """What can this host enforce, and how is each gap mended? Reads only."""

    def job() -> Result:
        from auditor.jobs.doctor import doctor
        from auditor.runtimes import DEFAULT
        from auditor.runtimes.interface import ScanQuery

        url, name = options.one_engine(host, context)
        query = ScanQuery([url] if url else (), [name] if name else (), timeout=timeout)
        return doctor(DEFAULT, query, policy.policy_of(config, fail_on))

    finish(job, format_name, output, [config])
