"""What the kernel holds for one resource, and whether that is the value it was asked for."""

from math import inf

from msgspec import Struct

from auditor.judge import rounding
from auditor.kernel import cgroup
from auditor.model.host import Host
from auditor.model.observation import KernelReading, Observation, SharedCap, StatsReading
from auditor.model.resources import CORE_RESOURCES, Amount, Limits, Resource, Resources

SYSTEMD_DEFAULT = "systemd's default"
OWN_POD = "its pod's cgroup"
_UNNAMED_PARENT = "a parent cgroup"
_PAGE_SIZES = (4096, 16_384, 65_536)


class Held(Struct, frozen=True):
    # The container's own limit.
    own: Amount
    as_asked: bool
    shared_cap: SharedCap | None = None


def held_by_kernel(observation: Observation, host: Host, resource: Resource, asked: Resources) -> Held | None:
    """`None` where the kernel's value is not known."""
    reading, size = observation.kernel, observation.host_size
    if resource == "cpu" and observation.pinned and reading and (cpus := cgroup.usable_cpus(reading.files)):
        return Held(cpus, cpus == asked.nano_cpus)
    if resource in observation.unverifiable:
        return None
    if reading is None:
        held = _told_by_stats(observation, host, resource, asked)
    elif resource in ("cpuset", "cpu_shares", "memory_reservation"):
        # cgroup v1 gives every cgroup a copy of its parent's set, which is no limit of its own.
        if cgroup.strays_from(reading, resource) or (
            resource == "cpuset" and _sent(observation, host).cpuset is None
        ):
            return Held(None, False)
        return _setting(reading, resource, asked)
    else:
        shared = (
            cgroup.other_cap(reading, resource, size.nano_cpus)
            if size
            else cgroup.ancestors_cap(reading, resource)
        )
        if observation.pod_cgroup and shared and size and shared.amount >= (size.amount(resource) or inf):
            # The cap on all of a node's pods is the node's size.
            shared = None
        if shared and shared.set_by == observation.pod_cgroup:
            shared = SharedCap(shared.amount, OWN_POD)
        if cgroup.strays_from(reading, resource) or cgroup.is_deserted(reading):
            return Held(None, False, shared)
        if observation.overhead:
            asked = _with_overhead(asked, observation.overhead)
        held = Held(
            cgroup.cap(reading.files, resource), _is_cap_asked_for(reading, host, resource, asked), shared
        )
    if held is None or not isinstance(own_cap := held.own, int):
        return held
    shared = held.shared_cap if held.shared_cap and held.shared_cap.amount < own_cap else None
    if resource == "pids" and _sent(observation, host).pids is None:
        # systemd writes its default into the container's own file whenever the engine names no cap.
        by_systemd = SharedCap(own_cap, SYSTEMD_DEFAULT) if host.may_use_systemd else None
        default = observation.default_pids or by_systemd
        if default and default.amount == own_cap:
            return Held(None, False, shared or default)
    return Held(own_cap, held.as_asked, shared)


def _sent(observation: Observation, host: Host) -> Resources:
    return observation.hops[host.last_runtime_hop(observation.hops)]


def _with_overhead(asked: Resources, overhead: Limits) -> Resources:
    return Resources(
        asked.nano_cpus and asked.nano_cpus + (overhead.nano_cpus or 0),
        asked.memory_bytes and asked.memory_bytes + (overhead.memory_bytes or 0),
    )


def is_capped_by_pod(observation: Observation, resource: Resource) -> bool:
    reading, size = observation.kernel, observation.host_size
    if reading is None or observation.pod_cgroup is None or resource not in CORE_RESOURCES:
        return False
    if cgroup.strays_from(reading, resource) or cgroup.is_deserted(reading):
        return False
    cap = cgroup.cap(reading.ancestors.get(observation.pod_cgroup, {}), resource)
    return cap is not None and cap < ((size and size.amount(resource)) or inf)


def _is_cap_asked_for(reading: KernelReading, host: Host, resource: Resource, asked: Resources) -> bool:
    own, amount = cgroup.cap(reading.files, resource), asked.amount(resource)
    if own is None or not isinstance(amount, int):
        return False
    if resource == "pids":
        return own == amount
    if resource == "cpu":
        rules = host.hop("kernel").rounding
        exact = asked.cpu_quota or "whole-microseconds" not in rules
        sent = amount if exact else rounding.to_whole_microseconds(amount)
        quota, period = cgroup.cpu_bandwidth(reading.files)
        if "least-quota" in rules and quota == rounding.kubelet_quota(amount, period):
            return True
        by_systemd = "systemd-percent" in rules and host.may_use_systemd
        return own in (amount, sent) or (by_systemd and quota == rounding.systemd_quota(sent, period))
    # cgroup v2 keeps memory and swap in two files, and rounds each.
    in_first_file = (asked.memory_bytes or 0) if resource == "swap" and "memory.max" in reading.files else 0
    parts = (in_first_file, amount - in_first_file)
    return own == sum(rounding.to_whole_pages(part, reading.page_size) for part in parts)


def _setting(reading: KernelReading, resource: Resource, asked: Resources) -> Held:
    files = reading.files
    if resource == "cpuset":
        written = files.get("cpuset.cpus", "").strip()
        # A parent's narrower set shows only in the effective one.
        cpus = (written and files.get("cpuset.cpus.effective", written).strip()) or None
        return Held(
            cpus, bool(cpus) and cgroup.cpu_ranges(cpus or "") == cgroup.cpu_ranges(asked.cpuset or "")
        )
    if resource == "memory_reservation":
        reserved = cgroup.number(files.get("memory.low") or files.get("memory.soft_limit_in_bytes")) or None
        wanted = rounding.to_whole_pages(asked.memory_reservation_bytes or 0, reading.page_size)
        return Held(reserved, reserved == wanted)
    if (weight := cgroup.number(files.get("cpu.weight"))) is not None:
        return Held(f"weight {weight}", weight in rounding.weights_for(asked.cpu_shares or 0))
    shares = cgroup.number(files.get("cpu.shares"))
    return Held(shares, shares == rounding.clamped_shares(asked.cpu_shares or 0))


def _told_by_stats(observation: Observation, host: Host, resource: Resource, asked: Resources) -> Held | None:
    """The stats can show a loss. They see neither processes nor parents, so they cannot show a pass."""
    stats = observation.stats
    if stats is None:
        return None
    if stats.processes == 0 and (resource == "pids" or host.cgroup_version == 2):
        return Held(None, False)
    if resource == "pids":
        held = Held(stats.pids_limit, stats.pids_limit is not None and stats.pids_limit == asked.pids)
    elif resource != "memory" or (told := _memory_by_stats(stats, host, asked.memory_bytes or 0)) is None:
        return None
    else:
        held = told
    if observation.host_size is None:
        # Format 1 believed them, but for a parent that the container had asked for.
        sees_parents = resource == "memory" and stats.hierarchical_memory_limit is not None
        return None if held.as_asked and stats.has_cgroup_parent and not sees_parents else held
    if resource == "memory" and asked.memory_bytes is None:
        # They are clamped to the size that the host had when the engine started, which looks like a limit.
        return Held(None, False, held.shared_cap)
    tighter = held.shared_cap and isinstance(held.own, int) and held.shared_cap.amount < held.own
    return None if held.as_asked and not tighter else held


def _memory_by_stats(stats: StatsReading, host: Host, wanted: int) -> Held | None:
    own, tightest = stats.memory_limit, stats.hierarchical_memory_limit
    if own is not None and own >= host.memory_bytes:
        # No limit and a limit above the host's size look alike.
        if wanted >= host.memory_bytes:
            return None
        own = None
    page_sizes = _PAGE_SIZES[:1] if host.architecture in ("x86_64", "amd64") else _PAGE_SIZES
    as_asked = any(own == rounding.to_whole_pages(wanted, size) for size in page_sizes)
    capped = tightest is not None and tightest < host.memory_bytes
    return Held(own, as_asked, SharedCap(tightest, _UNNAMED_PARENT) if tightest and capped else None)
