from auditor.cli import options
from auditor.cli.output import finish
from auditor.model.result import Result

EXAMPLES = (
    "auditor doctor",
    "auditor doctor --host ssh://admin@worker-1 --format json",
)


def command(
    hosts: options.Host = None,
    contexts: options.Context = None,
    timeout: options.Timeout = 30,
    fail_on: options.FailOn = "error",
    format_name: options.Format = "table",
    output: options.Output = None,
) -> None:
    """What can this host enforce, and how is each gap mended? Reads only."""

    def job() -> Result:
        from auditor.jobs.doctor import doctor
        from auditor.runtimes.docker.endpoint import DEFAULT_ENDPOINT, named_endpoint

        endpoint = named_endpoint(*options.one_engine(hosts, contexts)) or DEFAULT_ENDPOINT
        return doctor(endpoint, timeout, fail_on_warning=fail_on == "warning")

    finish(job, format_name, output)
