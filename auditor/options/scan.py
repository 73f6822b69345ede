"""The options of `auditor scan` and `auditor.scan()`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from auditor import options
from auditor.model.result import UsageError
from auditor.model.timeouts import DEFAULT_TIMEOUT
from auditor.options import File, Files, Flag, Texts, many, policy
from auditor.options import kube as cluster

if TYPE_CHECKING:
    from auditor.jobs.scan import ScanOptions


@options.checked
def scan_options(
    files: Annotated[
        Files, Flag("Declarations. With none, each local Compose project's own.", "[FILE]...")
    ] = None,
    *,
    host: Annotated[Texts, Flag("An engine. By default, the docker CLI's. Repeatable.", "URL")] = None,
    context: Annotated[Texts, Flag("A Docker context. Repeatable.", "NAME")] = None,
    kube: cluster.Kube = False,
    kube_context: cluster.KubeContext = None,
    nomad: Annotated[bool, Flag("Tie containers to the jobs of the Nomad at NOMAD_ADDR.")] = False,
    namespace: cluster.Namespace = None,
    insecure_kubelets: cluster.InsecureKubelets = False,
    require: policy.Require = None,
    match: Annotated[Texts, Flag("The label of a workload's containers.", "WORKLOAD=LABEL=VALUE")] = None,
    name: Annotated[Texts, Flag("Only containers or workloads with this name.", "GLOB")] = None,
    label: Annotated[Texts, Flag("Only containers with this label.", "KEY[=VALUE]")] = None,
    exclude: Annotated[Texts, Flag("Leave out those with this name.", "GLOB")] = None,
    exclude_label: Annotated[Texts, Flag("Leave out those with this label.", "KEY[=VALUE]")] = None,
    no_discover: Annotated[bool, Flag("Do not read the Compose files that containers' labels name.")] = False,
    agent: Annotated[bool, Flag("Read remote kernels from a read-only container, then remove it.")] = False,
    image: Annotated[str | None, Flag("The agent's busybox image.", "REF")] = None,
    pull: Annotated[bool, Flag("Allow the agent's image to be pulled.")] = False,
    allow_unverified: policy.AllowUnverified = False,
    fail_on: options.FailOn = None,
    config: options.Config = None,
    evidence: Annotated[File | None, Flag("Also keep the record here.", "DIR")] = None,
    timeout: options.Timeout = DEFAULT_TIMEOUT,
    dialect: options.Dialect = None,
    env_file: options.EnvFile = None,
    profile: options.Profile = None,
    project_name: options.ProjectName = None,
) -> "ScanOptions":
    """Check the limits of the containers that are running now, on one host, a fleet or a cluster.

    Without --agent it creates nothing, runs nothing in a container, and sends only GET requests.
    """
    from auditor.jobs.scan import ScanOptions
    from auditor.jobs.scan.selection import Selection

    kube = cluster.is_chosen(
        kube,
        kube_context,
        own={"--namespace": None if nomad else namespace, "--insecure-kubelets": insecure_kubelets},
        others={"--host": host, "--context": context, "--nomad": nomad},
    )
    if not agent and (image or pull):
        raise UsageError("--image and --pull are for the agent's container. Add --agent.")
    if not files and (dialect or env_file or profile or project_name):
        raise UsageError(
            "--dialect, --env-file, --profile and --project-name are for reading a FILE, and none is"
            " named. To scan one project, pass --label com.docker.compose.project=NAME."
        )
    return ScanOptions(
        files=many(files),
        reading=options.reading(dialect, env_file, profile, project_name) if files else None,
        hosts=many(host),
        contexts=many(kube_context if kube else context),
        matches=many(match),
        selection=Selection(many(name), many(label), many(exclude), many(exclude_label)),
        policy=policy.policy_of(config, fail_on, require, allow_unverified=allow_unverified),
        discover=not (files or no_discover),
        agent=agent,
        image=image,
        pull=pull,
        evidence=None if evidence is None else Path(evidence),
        timeout=timeout,
        runtime="kubernetes" if kube else "nomad" if nomad else "docker",
        namespaces=cluster.namespaces(namespace),
        insecure_kubelets=insecure_kubelets,
    )
