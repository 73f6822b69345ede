"""Read one node's kernel from its kubelet, and say why it differs from what its pods were given."""

import re
import time
from collections.abc import Mapping, Sequence

from msgspec.structs import replace

from auditor.judge.kernel import OWN_POD, held_by_kernel
from auditor.kernel import cadvisor, cgroup
from auditor.kernel.cadvisor import Cgroup, NodeCgroups
from auditor.kubeapi.pod_resources import nano_cpus
from auditor.model.host import Host
from auditor.model.instance import Instance
from auditor.model.observation import Cause, Observation
from auditor.model.resources import DEFAULT_CPU_PERIOD, Limits, Resource
from auditor.model.workload import WHOLE_POD
from auditor.runtimes.kubernetes.causes import SIZED, Lineage
from auditor.runtimes.kubernetes.client import Client
from auditor.runtimes.kubernetes.errors import ClusterError
from auditor.runtimes.kubernetes.listing import path_of
from auditor.runtimes.kubernetes.node_pages import BY_OTHER_MEANS, NodePages, Unread
from auditor.runtimes.kubernetes.replies import Node, Pod
from auditor.units.display import NANO

_SANDBOXES = re.compile(r"runsc|gvisor|kata|firecracker|hypervisor|confidential", re.IGNORECASE)
# Long enough for a kubelet to report a container's end, and for cAdvisor to find a new one.
_PAUSES = (1, 2)
_MOST_LATE = 20
_LARGEST_PAGE = 1 << 16
_PINNED = "the static CPU manager gives it whole CPUs in place of a quota, and the kubelet shows no cpuset"
NO_QUOTA = "its kubelet has `cpuCFSQuota: false`"
NO_QUOTA_FIX = (
    "Set `cpuCFSQuota: true` in the kubelet's configuration, restart it, and create the node's pods again."
)


class NodeReader(NodePages):
    """For one reading of one node."""

    def __init__(self, client: Client, node: Node, host: Host, handlers: Mapping[str, str]) -> None:
        super().__init__(client, node, host)
        self._handlers = handlers
        self._differing: dict[object, tuple[Resource, ...]] = {}

    def confirmed(
        self, some: Sequence[tuple[Instance, Lineage]], early: NodeCgroups
    ) -> list[Instance] | None:
        """From a page that may be older than their specs. None unless it simply agrees with all of them."""
        self._learn_from(early)
        size = self._size(early)
        read = [self._with_kernel(each, lineage, early, size) for each, lineage in some]
        for (listed, _), (each, in_doubt) in zip(some, read, strict=True):
            seen = each.observation
            if in_doubt or seen.unverifiable or seen.causes != listed.observation.causes:
                return None
        return [each for each, _ in read]

    def read(self, some: Sequence[tuple[Instance, Lineage]]) -> list[Instance]:
        """They must be running. What looks lost is looked at twice, since pods change as they are read."""
        page = self.page()
        if isinstance(page, Unread):
            return [_without_kernel(each, page) for each, _ in some]
        size = self._size(page)
        first = [self._with_kernel(each, lineage, page, size) for each, lineage in some]
        read = [each for each, _ in first]
        doubted = self._unchanged(
            some, read, [place for place, (_, in_doubt) in enumerate(first) if in_doubt]
        )
        for pause in _PAUSES:
            unfound = [place for place in doubted if _is_unfound(read[place])]
            # A page that lacks many says so of its runtime, and waiting will not change that.
            if not 0 < len(unfound) <= _MOST_LATE:
                break
            time.sleep(pause)
            if isinstance(page := self.page(), Unread):
                break
            for place in unfound:
                read[place] = self._with_kernel(*some[place], page, size)[0]
            doubted = self._unchanged(some, read, unfound)
        return read

    def _unchanged(
        self, some: Sequence[tuple[Instance, Lineage]], read: list[Instance], places: list[int]
    ) -> list[int]:
        """The places of those whose pods are still as listed. The rest are marked in `read` as passing."""
        now: dict[str, Pod | None] = {}
        for place in places:
            instance, pod = some[place][0], some[place][1].member.pod
            if pod.metadata.uid not in now:
                now[pod.metadata.uid] = self._as_it_is_now(pod)
            if _has_changed(pod, now[pod.metadata.uid], read[place]):
                ended = instance.seen(state="vanished", reason="it ended or changed during the scan")
                read[place] = replace(ended, passing=True)
        return [place for place in places if not read[place].passing]

    def _as_it_is_now(self, pod: Pod) -> Pod | None:
        path = path_of("Pod", pod.metadata.namespace)
        try:
            # By a list, so that no right to `get` is needed.
            pages = self._client.pages(path, Pod, {"fieldSelector": f"metadata.name={pod.metadata.name}"})
            return next((each for page in pages for each in page), None)
        except ClusterError:
            return pod

    def _size(self, page: NodeCgroups) -> Limits:
        """The cgroup of all pods is capped at what the node does not reserve, which no pod can pass."""
        memory, pids = self.host.memory_bytes or page.machine_memory, None
        least = ((self.host.allocatable and self.host.allocatable.memory_bytes) or 0) - _LARGEST_PAGE
        for each in page.by_path.values():
            if each.path.endswith(("/kubepods", "kubepods.slice")):
                memory = each.memory if isinstance(each.memory, int) and each.memory >= least else memory
                pids = each.threads_max if isinstance(each.threads_max, int) else None
        return Limits(self.host.size.nano_cpus, memory, pids)

    def _with_kernel(
        self, instance: Instance, lineage: Lineage, page: NodeCgroups, size: Limits
    ) -> tuple[Instance, bool]:
        """And whether a change to its pod could explain what was found."""
        pod = lineage.member.pod
        if (name := pod.spec.runtime_class_name) and _SANDBOXES.search(self._handlers.get(name) or name):
            reason = f"the sandboxed runtime {name} keeps limits of its own, which are unchecked"
            return _without_kernel(instance, Unread(reason, BY_OTHER_MEANS)), False
        own = _cgroup_of(instance, pod, page)
        if own is None:
            advice = "Scan again. If it is still not there, its runtime may hide it from the kubelet."
            return _without_kernel(instance, Unread("its kubelet lists no cgroup for it", advice)), True
        of_pod = page.pod_of(own)
        # cAdvisor gives swap alone on cgroup v2, the only one on which a kubelet allows any.
        swaps = bool(own.swap) and own.swap != own.memory
        alone = swaps and bool(self.settings and self.settings.memory_swap.swap_behavior == "LimitedSwap")
        untold: tuple[tuple[Resource, object], ...] = (("cpu", own.cpu_quota), ("memory", own.memory))
        seen = replace(
            instance.observation,
            kernel=cadvisor.reading_of(page, own, self.host.architecture, swap_alone=alone),
            kernel_unread=None,
            host_size=size,
            pod_cgroup=(of_pod or own).path if of_pod or own.kind == "pod" else None,
            unverifiable={name: "its kubelet's page does not show it" for name, cap in untold if cap is None},
        )
        seen, in_doubt = self._explained(seen, instance, lineage, own)
        return replace(instance, observation=seen), in_doubt

    def _explained(
        self, seen: Observation, instance: Instance, lineage: Lineage, own: Cgroup
    ) -> tuple[Observation, bool]:
        given = next(reversed(seen.hops.values()))
        caps_of_pod = seen.kernel and tuple(seen.kernel.ancestors.get(seen.pod_cgroup or "", {}).items())
        causes = list(seen.causes)
        if own.cpu_period not in (None, DEFAULT_CPU_PERIOD) and given.nano_cpus != seen.hops["pod"].nano_cpus:
            text = f"its `cpuCFSQuotaPeriod` of {(own.cpu_period or 0) / 1000:g} ms raises small CPU limits"
            fix = "Set the kubelet's `cpuCFSQuotaPeriod` back to 100ms, or declare the value that it gives."
            causes.append(Cause("status", text, fix, ("cpu",), of_host=True))
        # Nearly all pods are like one that came before.
        likeness = (
            given,
            seen.overhead,
            own.cpu_quota,
            own.cpu_period,
            own.memory,
            own.threads == 0,
            caps_of_pod,
        )
        if likeness not in self._differing:
            self._differing[likeness] = tuple(each for each in SIZED if self._differs(seen, each))
        edited = list(self._differing[likeness])
        if "cpu" in edited and own.cpu_quota == "max" and not cgroup.is_deserted(seen.kernel):
            settings, pinnable = self.settings, may_be_pinned(lineage.member.pod, instance)
            if pinnable and (settings is None or settings.cpu_manager_policy == "static"):
                why = (
                    _PINNED if settings else f"it may have CPUs of its own, and {self.settings_unread.reason}"
                )
                seen = replace(seen, pinned=bool(settings), unverifiable=seen.unverifiable | {"cpu": why})
                edited.remove("cpu")
            elif settings is None:
                edited.remove("cpu")
                text = f"its kubelet may have `cpuCFSQuota: false`, but {self.settings_unread.reason}"
                causes.append(Cause("kernel", text, self.settings_unread.advice, ("cpu",)))
            elif not settings.cpu_quota:
                causes.append(Cause("kernel", NO_QUOTA, NO_QUOTA_FIX, ("cpu",), of_host=True))
                edited.remove("cpu")
        if edited:
            causes.append(_edited(seen, lineage, tuple(edited)))
        is_resizing = given != seen.hops["pod"] and all(each.hop != "status" for each in causes)
        in_doubt = bool(edited) or is_resizing or cgroup.is_deserted(seen.kernel)
        return replace(seen, causes=tuple(causes)) if causes else seen, in_doubt

    def _differs(self, seen: Observation, resource: Resource) -> bool:
        given = next(reversed(seen.hops.values()))
        held = held_by_kernel(seen, self.host, resource, given)
        if held is None or (held.own is None and given.amount(resource) is None):
            return False
        # A new pod would not mend a cap above its own.
        return not held.as_asked or (held.shared_cap is not None and held.shared_cap.set_by == OWN_POD)


def _edited(seen: Observation, lineage: Lineage, resources: tuple[Resource, ...]) -> Cause:
    fix = "Create the pod again. If the loss comes back, find what writes under /sys/fs/cgroup on its node."
    if cgroup.is_deserted(seen.kernel):
        text = "its processes were moved, behind the kubelet's back"
    elif resources == ("cpu",):
        # A pod that was started under `cpuCFSQuota: false` looks the same once that is switched on.
        text = "its cgroup was edited on the node, or made before the kubelet's CPU settings changed"
    else:
        text = "its cgroup was edited on the node, behind the kubelet's back"
    return Cause("kernel", text, fix, resources, lineage.renewal)


def _is_unfound(instance: Instance) -> bool:
    return instance.observation.kernel is None or cgroup.is_deserted(instance.observation.kernel)


def _without_kernel(instance: Instance, unread: Unread) -> Instance:
    return instance.seen(kernel_unread=unread.reason, advice=unread.advice)


def _cgroup_of(instance: Instance, pod: Pod, page: NodeCgroups) -> Cgroup | None:
    if instance.container != WHOLE_POD:
        return page.container(instance.id or "")
    inside = (page.container(each.container_id) for each in pod.status.of_all)
    return next((page.pod_of(each) for each in inside if each), None)


def may_be_pinned(pod: Pod, instance: Instance) -> bool:
    if pod.status.qos_class != "Guaranteed" or pod.spec.resources.limits:
        return False
    own = (each for each in pod.spec.containers + pod.spec.init_containers if each.name == instance.container)
    return any((nano_cpus(each.resources.limits) or 1) % NANO == 0 for each in own)


def _has_changed(before: Pod, after: Pod | None, instance: Instance) -> bool:
    if after is None or after.metadata.uid != before.metadata.uid:
        return True
    if after.metadata.deletion_timestamp and _is_unfound(instance):
        return True

    def essence(pod: Pod) -> object:
        statuses = (each for each in pod.status.of_all if instance.container in (each.name, WHOLE_POD))
        runs = [(each.container_id, bool(each.state.running), each.resources) for each in statuses]
        return runs, [each.resources for each in pod.spec.containers + pod.spec.init_containers]

    return essence(before) != essence(after)
