from pathlib import Path
from typing import Annotated, Literal

import typer

from auditor.cli import options, policy
from auditor.cli.output import finish, say
from auditor.cli.progress import command_line
from auditor.model.result import Result, UsageError

EXAMPLES = (
    "auditor run examples/atlas.yaml --private-engine",
    "auditor run compose.yaml --path compose --path direct --prove",
    "auditor run examples/atlas.yaml --expect envelope=missing --expect direct=enforced",
)


def _flag(name: str, help_text: str) -> object:
    return typer.Option(name, help=help_text)


def _valued(name: str, metavar: str, help_text: str) -> object:
    return typer.Option(name, metavar=metavar, help=help_text)


def command(
    files: options.Files,
    paths: Annotated[
        list[str] | None,
        _valued("--path", "NAME", "direct, envelope, compose, swarm or command. Repeatable."),
    ] = None,
    prove: Annotated[bool, _flag("--prove", "Also put each limit under load.")] = False,
    require: policy.Require = None,
    expect: Annotated[
        list[str] | None,
        _valued("--expect", "PATH=VERDICT", "The verdict that every limit on a path must get."),
    ] = None,
    allow_unverified: policy.AllowUnverified = False,
    fail_on: options.FailOn = "error",
    contract: Annotated[
        str | None, _valued("--contract", "FILE", "The fields that the envelope path carries.")
    ] = None,
    deployer: Annotated[
        str | None, _valued("--deployer", "FILE", "The commands of the command path.")
    ] = None,
    nodes: Annotated[list[str] | None, _valued("--nodes", "FILE", "Nodes for the placement column.")] = None,
    strategy: Annotated[
        Literal["planner", "round-robin"] | None, _flag("--strategy", "How to place replicas.")
    ] = None,
    hosts: options.Host = None,
    contexts: options.Context = None,
    private_engine: Annotated[
        bool, _flag("--private-engine", "Start a throwaway engine. Needs root.")
    ] = False,
    shared_host: Annotated[bool, _flag("--shared-host", "Allow an engine that is remote or in use.")] = False,
    image: Annotated[str | None, _valued("--image", "REF", "The busybox image that stands in.")] = None,
    pull: Annotated[bool, _flag("--pull", "Allow the stand-in image to be pulled.")] = False,
    publish: Annotated[bool, _flag("--publish", "Publish host ports, on a private engine only.")] = False,
    max_containers: Annotated[int, typer.Option(min=1, metavar="N", help="Refuse a larger run.")] = 200,
    dry_run: Annotated[bool, _flag("--dry-run", "List what would be made, and make nothing.")] = False,
    evidence: Annotated[Path, _valued("--evidence", "DIR", "Where the record goes.")] = Path("evidence/runs"),
    timeout: options.Timeout = 30.0,
    deploy_timeout: Annotated[
        float, typer.Option(parser=options.seconds, metavar="SECONDS", help="Deadline for a real deployer.")
    ] = 120.0,
    dialect: options.DialectName = None,
    env_files: options.EnvFiles = None,
    profiles: options.Profiles = None,
    project_name: options.ProjectName = None,
    format_name: options.RecordFormat = "table",
    output: options.Output = None,
) -> None:
    """Deploy disposable stand-ins, and see whether the kernel holds their declared limits.

    Writes a record, removes all that it made, and checks that it is gone.
    """

    def job() -> Result:
        from auditor.jobs.run.prepare import RunOptions
        from auditor.runtimes.docker.paths import PATHS

        chosen = [name for given in paths or () for name in policy.chosen("--path", given, PATHS)]
        host, context = options.one_engine(hosts, contexts)
        if private_engine and (host or context):
            raise UsageError(
                "--private-engine starts its own engine, so it cannot go with --host or --context."
            )
        settings = RunOptions(
            files=files,
            reading=options.reading(dialect, env_files, profiles, project_name),
            paths=chosen,
            contract=contract,
            deployer=deployer,
            nodes=nodes or (),
            strategy=strategy,
            policy=policy.policy_of(
                require, allow_unverified, fail_on, policy.expected(expect, PATHS), prove
            ),
            host=host,
            context=context,
            private_engine=private_engine,
            shared_host=shared_host,
            image=image or None,
            pull=pull,
            publish=publish,
            max_containers=max_containers,
            evidence=evidence,
            timeout=timeout,
            deploy_timeout=deploy_timeout,
        )
        if dry_run:
            from auditor.jobs.run.dry_run import dry_run as list_objects

            return list_objects(settings, say)
        from auditor.jobs.run import run

        with command_line() as caller:
            return run(settings, caller)

    inputs = [*files, *(nodes or ()), *(env_files or ()), contract, deployer]
    finish(job, format_name, output, inputs, makes_record=not dry_run)
