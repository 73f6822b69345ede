"""Run a probe's command in a stand-in, with the user's own `kubectl exec`."""

from collections.abc import Sequence

from auditor.kernel.probes.shell import KILLED_WHOLE
from auditor.lab.processes import run_program
from auditor.model.instance import Instance
from auditor.runtimes.kubernetes.errors import ClusterError, quotable
from auditor.runtimes.kubernetes.lab import KubernetesLab, MadePod

_KILLED = 137


def execute(
    lab: KubernetesLab,
    kubectl: Sequence[str],
    pod: MadePod,
    instance: Instance,
    command: list[str],
    seconds: float,
) -> str:
    # kubectl goes by name, so see that the name is still this pod's.
    if lab.owner.is_absent("pod", pod.id):
        raise ClusterError("its stand-in is gone")
    target = ["exec", f"--namespace={pod.namespace}", f"--container={instance.container}", pod.name]
    timeout = lab.client.timeout
    finished = run_program(
        lab.session.journal,
        [*kubectl, *target, "--", *command],
        directory=".",
        environment={},
        timeout=seconds + timeout,
    )
    if finished.status == _KILLED and _was_oom_killed(lab, pod, instance.id or "", timeout):
        return f"{finished.stdout}\n{KILLED_WHOLE}\n"
    if finished.status != 0 and not finished.stdout:
        raise ClusterError(f"kubectl exec {finished.ending}: {quotable(finished.stderr.encode())}")
    return finished.stdout


def _was_oom_killed(lab: KubernetesLab, pod: MadePod, container_id: str, seconds: float) -> bool:
    for found in lab.watch([pod], seconds):
        if pod not in found:
            break
        for ending in found[pod].endings:
            if ending.container_id.endswith(f"//{container_id}"):
                return ending.reason == "OOMKilled"
    return False
