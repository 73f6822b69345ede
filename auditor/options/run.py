"""The options of `auditor run` and `auditor.run()`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

from auditor import options
from auditor.model.result import UsageError
from auditor.model.timeouts import DEFAULT_DEPLOY_TIMEOUT, DEFAULT_TIMEOUT
from auditor.options import File, Files, Flag, Texts, many, policy

if TYPE_CHECKING:
    from auditor.jobs.run.prepare import RunOptions


def _given(**values: object) -> str | None:
    """The first of these options that is set."""
    return next((options.spelled(name) for name, value in values.items() if value), None)


@options.checked
def run_options(
    files: options.Declarations,
    *,
    path: Annotated[
        Texts, Flag("direct, envelope, compose, swarm, command or kubernetes. Repeatable.", "NAME")
    ] = None,
    prove: Annotated[bool, Flag("Also put each limit under load.")] = False,
    require: policy.Require = None,
    expect: Annotated[Texts, Flag("The verdict that every limit on a path must get.", "PATH=VERDICT")] = None,
    allow_unverified: policy.AllowUnverified = False,
    fail_on: options.FailOn = None,
    config: options.Config = None,
    contract: Annotated[File | None, Flag("The fields that the envelope path carries.", "FILE")] = None,
    deployer: Annotated[File | None, Flag("The commands of the command path.", "FILE")] = None,
    nodes: Annotated[Files, Flag("Nodes for the placement column.", "FILE")] = None,
    strategy: Annotated[Literal["planner", "round-robin"] | None, Flag("How to place replicas.")] = None,
    host: options.Host = None,
    context: options.Context = None,
    private_engine: Annotated[bool, Flag("Start a throwaway engine. Needs root.")] = False,
    kube_context: options.KubeContext = None,
    private_cluster: Annotated[bool, Flag("Start a throwaway Kubernetes cluster. Needs root.")] = False,
    kubelet_config: Annotated[File | None, Flag("Settings for that cluster's kubelet.", "FILE")] = None,
    shared_host: Annotated[bool, Flag("Allow an engine that is remote or in use, or a cluster.")] = False,
    image: Annotated[str | None, Flag("The busybox image that stands in.", "REF")] = None,
    pull: Annotated[bool, Flag("Allow the stand-in image to be pulled.")] = False,
    publish: Annotated[bool, Flag("Publish host ports, on a private engine only.")] = False,
    max_containers: Annotated[int, Flag("Refuse a larger run.", "N", (1, float("inf")))] = 200,
    dry_run: Annotated[bool, Flag("List what would be made, and make nothing.")] = False,
    evidence: Annotated[File | None, Flag("Where the record goes.", "DIR")] = "evidence/runs",
    timeout: options.Timeout = DEFAULT_TIMEOUT,
    deploy_timeout: Annotated[
        float, Flag("Deadline for a real deployer.", "SECONDS", options.SECONDS)
    ] = DEFAULT_DEPLOY_TIMEOUT,
    dialect: options.Dialect = None,
    env_file: options.EnvFile = None,
    profile: options.Profile = None,
    project_name: options.ProjectName = None,
) -> "RunOptions":
    """Deploy disposable stand-ins, and see whether the kernel holds their declared limits.

    Writes a record, removes all that it made, and checks that it is gone.
    """
    from auditor.jobs.run.prepare import RunOptions
    from auditor.runtimes import PATHS

    paths = policy.chosen("--path", path, PATHS)
    host, context = options.one_engine(host, context)
    if private_engine and (host or context):
        raise UsageError("--private-engine starts its own engine, so it cannot go with --host or --context.")
    kube_context = options.one_cluster(kube_context)
    for_cluster = _given(
        kube_context=kube_context, private_cluster=private_cluster, kubelet_config=kubelet_config
    )
    paths = paths or ["kubernetes"] * bool(for_cluster)
    if "kubernetes" in paths:
        for_engine = _given(
            host=host,
            context=context,
            private_engine=private_engine,
            publish=publish,
            contract=contract,
            deployer=deployer,
            nodes=nodes,
            strategy=strategy,
        )
        if for_engine:
            raise UsageError(f"{for_engine} is not for the kubernetes path, where a cluster places the pods.")
    elif for_cluster:
        raise UsageError(f"{for_cluster} is for the kubernetes path, which this run does not take.")
    if kube_context and (private_cluster or kubelet_config):
        raise UsageError("--private-cluster and --kubelet-config cannot go with --kube-context.")
    return RunOptions(
        files=many(files),
        reading=options.reading(dialect, env_file, profile, project_name),
        paths=paths,
        contract=str(contract) if contract else None,
        deployer=str(deployer) if deployer else None,
        nodes=many(nodes),
        strategy=strategy,
        policy=policy.policy_of(
            config,
            fail_on,
            require,
            expect=policy.expected(expect, PATHS),
            allow_unverified=allow_unverified,
            prove=prove,
        ),
        host=host,
        context=context,
        private_engine=private_engine,
        kube_context=kube_context,
        private_cluster=private_cluster or bool(kubelet_config),
        kubelet_config=str(kubelet_config) if kubelet_config else None,
        shared_host=shared_host,
        image=image or None,
        pull=pull,
        publish=publish,
        max_containers=max_containers,
        dry_run=dry_run,
        evidence=None if evidence is None else Path(evidence),
        timeout=timeout,
        deploy_timeout=deploy_timeout,
    )
