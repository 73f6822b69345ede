"""Fill in what a kubelet's page did not tell, from the cgroup files that a pod of ours has printed."""

from msgspec.structs import replace

from auditor.kernel import cgroup, layout
from auditor.kernel.layout import UnreadError
from auditor.kernel.pod_reader import PodDump
from auditor.model.instance import Instance
from auditor.model.observation import Cause
from auditor.model.workload import WHOLE_POD
from auditor.runtimes.kubernetes.kubelets import NO_QUOTA_FIX, may_be_pinned
from auditor.runtimes.kubernetes.node_pages import BY_OTHER_MEANS
from auditor.runtimes.kubernetes.replies import Pod

_NO_QUOTA = Cause("kernel", "its kubelet may have `cpuCFSQuota: false`", NO_QUOTA_FIX, ("cpu",))


def needs_files(instance: Instance) -> bool:
    """Windows has no cgroups, and those of a sandbox are not its containers'."""
    seen = instance.observation
    untold = seen.kernel_unread or seen.unverifiable
    return instance.is_running and bool(untold) and seen.advice != BY_OTHER_MEANS


def with_files(instance: Instance, pod: Pod, dump: PodDump) -> Instance:
    seen, is_whole = instance.observation, instance.container == WHOLE_POD
    running = (each.bare_id for each in pod.status.of_all if each.state.running)
    try:
        path = dump.cgroup_of(instance.id or next(running, ""))
    except UnreadError as error:
        return still_unread(instance, str(error))
    pod_cgroup = next(layout.ancestors_of(path), None)
    if is_whole and pod_cgroup is None:
        return instance
    reading = dump.reading(pod_cgroup if is_whole and pod_cgroup else path)
    if seen.kernel is not None and pod_cgroup is None:
        # A container cannot see what is above it, and the page did.
        reading = replace(reading, cgroup=seen.kernel.cgroup, ancestors=seen.kernel.ancestors)
    given = seen.hops["pod"].nano_cpus
    lacks_quota = bool(given) and cgroup.cap(reading.files, "cpu") is None
    has_own_cpus = lacks_quota and may_be_pinned(pod, instance) and cgroup.usable_cpus(reading.files) == given
    unexplained = lacks_quota and not (
        seen.pinned or has_own_cpus or any(c.hop == "kernel" for c in seen.causes)
    )
    return instance.seen(
        kernel=reading,
        kernel_unread=None,
        advice=None,
        unverifiable={},
        host_size=seen.host_size or dump.size,
        pod_cgroup=seen.pod_cgroup or pod_cgroup,
        pinned=seen.pinned or has_own_cpus,
        causes=seen.causes + (_NO_QUOTA,) * unexplained,
    )


def still_unread(instance: Instance, why: str) -> Instance:
    seen = instance.observation

    def both(reason: str) -> str:
        return f"{reason.rstrip('.')}, and {why}"

    return instance.seen(
        kernel_unread=seen.kernel_unread and both(seen.kernel_unread),
        unverifiable={name: both(reason) for name, reason in seen.unverifiable.items()},
    )
