from typing import Annotated

import typer

from auditor import options
from auditor.cli.options import Output, ReviewFormat
from auditor.cli.output import finish
from auditor.model.result import Result
from auditor.options import policy

EXAMPLES = (
    "auditor quota examples/quota/big2.yaml --state examples/quota/tenant-a.json",
    "kubectl get quota,limitranges,pods -o json | auditor quota deployment.yaml --state -",
    "auditor quota examples/atlas.yaml --state examples/quota/orch-quota.json",
)


def command(
    candidates: Annotated[
        list[str], typer.Argument(metavar="CANDIDATE...", help="Kubernetes or orch files, a folder, or -.")
    ],
    state: Annotated[
        list[str],
        typer.Option("--state", metavar="FILE", help="Quotas and what they meter, or -. May be repeated."),
    ],
    namespace: Annotated[
        str | None,
        typer.Option("--namespace", "-n", metavar="NAME", help="For candidates that name none."),
    ] = None,
    fail_on: options.FailOn = None,
    config: options.Config = None,
    format: ReviewFormat = "table",
    output: Output = None,
) -> None:
    """Would the namespace's quota admit these, and how many of their replicas?

    The state is any mix of `kubectl get -o json|yaml` output and manifests, or orch's quota and services
    as JSON. Several candidates add up. Touches no cluster.
    """

    def job() -> Result:
        from auditor.jobs.quota import review_quota

        return review_quota(candidates, state, namespace=namespace, policy=policy.policy_of(config, fail_on))

    finish(job, format, output, [*candidates, *state, config])
