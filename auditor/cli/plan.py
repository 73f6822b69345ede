from typing import Annotated, Literal

import typer

from auditor import options
from auditor.cli.options import Output, ReviewFormat
from auditor.cli.output import finish
from auditor.model.result import Result
from auditor.options import policy

EXAMPLES = (
    "auditor plan examples/atlas.yaml --nodes examples/nodes.yaml",
    "auditor plan examples/port-clash.yaml --nodes examples/nodes.yaml --strategy round-robin",
    "kubectl get nodes,pods -A -o json | auditor plan deployment.yaml --nodes -",
    "docker node inspect $(docker node ls -q) | auditor plan compose.yaml --nodes -",
)


def command(
    files: options.Declarations,
    nodes: Annotated[
        list[str],
        typer.Option(
            "--nodes",
            metavar="FILE",
            help="A nodes file, or JSON from orch, kubectl or docker. Repeat it to add what already runs.",
        ),
    ],
    strategy: Annotated[
        Literal["planner", "round-robin"],
        typer.Option("--strategy", help="round-robin is orch's immediate path, which checks only readiness."),
    ] = "planner",
    dialect: options.Dialect = None,
    env_file: options.EnvFile = None,
    profile: options.Profile = None,
    project_name: options.ProjectName = None,
    fail_on: options.FailOn = None,
    config: options.Config = None,
    format_name: ReviewFormat = "table",
    output: Output = None,
) -> None:
    """Would every replica find a node and its host ports? Needs no cluster."""

    def job() -> Result:
        from auditor.jobs.plan import plan

        reading = options.reading(dialect, env_file, profile, project_name)
        return plan(options.many(files), reading, nodes, strategy, policy.policy_of(config, fail_on))

    finish(job, format_name, output, [*options.many(files), config, *nodes, *options.many(env_file)])
