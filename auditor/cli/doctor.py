from auditor import options
from auditor.cli.options import Format, Output
from auditor.cli.output import finish
from auditor.model.result import Result, UsageError
from auditor.model.timeouts import DEFAULT_TIMEOUT
from auditor.options import kube as cluster
from auditor.options import policy

EXAMPLES = (
    "auditor doctor",
    "auditor doctor --host ssh://admin@worker-1 --format json",
    "auditor doctor --kube",
)


def command(
    host: options.Host = None,
    context: options.Context = None,
    kube: cluster.Kube = False,
    kube_context: cluster.KubeContext = None,
    insecure_kubelets: cluster.InsecureKubelets = False,
    timeout: options.Timeout = DEFAULT_TIMEOUT,
    fail_on: options.FailOn = None,
    config: options.Config = None,
    format_name: Format = "table",
    output: Output = None,
) -> None:
    """What can this host enforce, and how do I fix what it cannot? Changes nothing."""

    def job() -> Result:
        from auditor.jobs.doctor import doctor
        from auditor.runtimes import DEFAULT
        from auditor.runtimes.interface import ScanQuery

        own, others = {"--insecure-kubelets": insecure_kubelets}, {"--host": host, "--context": context}
        kubernetes = cluster.is_chosen(kube, kube_context, own=own, others=others)
        if len(set(options.many(kube_context))) > 1:
            raise UsageError("This command works on one cluster. Give one --kube-context.")
        url, name = options.one_engine(host, kube_context if kubernetes else context)
        query = ScanQuery([url] if url else (), [name] if name else (), timeout=timeout)
        query = query._replace(insecure_kubelets=insecure_kubelets)
        return doctor("kubernetes" if kubernetes else DEFAULT, query, policy.policy_of(config, fail_on))

    finish(job, format_name, output, [config])
