from pathlib import Path
from typing import Annotated

import typer

from auditor.cli import options, policy
from auditor.cli.output import finish
from auditor.cli.progress import command_line
from auditor.model.result import Result, UsageError

EXAMPLES = (
    "auditor scan --require memory,cpu,pids",
    "auditor scan compose.yaml --evidence evidence/runs",
    "auditor scan --host ssh://ops@web1 --host ssh://ops@web2 --agent",
)

Repeated = list[str] | None


def command(
    files: Annotated[
        Repeated,
        typer.Argument(metavar="[FILE]...", help="Declarations. With none, HostConfig stands for them."),
    ] = None,
    hosts: Annotated[
        Repeated,
        typer.Option("--host", metavar="URL", help="An engine. By default, the docker CLI's. Repeatable."),
    ] = None,
    contexts: Annotated[
        Repeated, typer.Option("--context", metavar="NAME", help="A Docker context. Repeatable.")
    ] = None,
    require: policy.Require = None,
    matches: Annotated[
        Repeated,
        typer.Option("--match", metavar="WORKLOAD=LABEL=VALUE", help="The label of a workload's containers."),
    ] = None,
    names: Annotated[
        Repeated, typer.Option("--name", metavar="GLOB", help="Only containers or workloads with this name.")
    ] = None,
    labels: Annotated[
        Repeated, typer.Option("--label", metavar="KEY[=VALUE]", help="Only containers with this label.")
    ] = None,
    excluded_names: Annotated[
        Repeated, typer.Option("--exclude", metavar="GLOB", help="Leave out those with this name.")
    ] = None,
    excluded_labels: Annotated[
        Repeated,
        typer.Option("--exclude-label", metavar="KEY[=VALUE]", help="Leave out those with this label."),
    ] = None,
    agent: Annotated[
        bool, typer.Option("--agent", help="Read remote kernels from a read-only container, then remove it.")
    ] = False,
    image: Annotated[str | None, typer.Option(metavar="REF", help="The agent's busybox image.")] = None,
    pull: Annotated[bool, typer.Option("--pull", help="Allow the agent's image to be pulled.")] = False,
    allow_unverified: policy.AllowUnverified = False,
    fail_on: options.FailOn = "error",
    evidence: Annotated[Path | None, typer.Option(metavar="DIR", help="Also keep the record here.")] = None,
    timeout: options.Timeout = 30.0,
    dialect: options.DialectName = None,
    env_files: options.EnvFiles = None,
    profiles: options.Profiles = None,
    project_name: options.ProjectName = None,
    format_name: options.RecordFormat = "table",
    output: options.Output = None,
) -> None:
    """Check the limits of the containers that are running now, on one host or a fleet.

    Without --agent it creates nothing, runs nothing in a container, and sends only GET requests.
    """

    def job() -> Result:
        from auditor.jobs.scan import ScanOptions, scan
        from auditor.jobs.scan.selection import Selection

        if not agent and (image or pull):
            raise UsageError("--image and --pull are for the agent's container. Add --agent.")
        reading = None
        if files:
            reading = options.reading(dialect, env_files, profiles, project_name)
        elif dialect or env_files or profiles or project_name:
            raise UsageError(
                "--dialect, --env-file, --profile and --project-name are for reading a FILE, and none is"
                " named. To scan one project, pass --label com.docker.compose.project=NAME."
            )
        settings = ScanOptions(
            files=files or (),
            reading=reading,
            hosts=hosts or (),
            contexts=contexts or (),
            matches=matches or (),
            selection=Selection(names or (), labels or (), excluded_names or (), excluded_labels or ()),
            policy=policy.policy_of(require, allow_unverified, fail_on),
            agent=agent,
            image=image,
            pull=pull,
            evidence=evidence,
            timeout=timeout,
        )
        with command_line() as caller:
            return scan(settings, caller)

    finish(job, format_name, output, [*(files or ()), *(env_files or ())], makes_record=True)
