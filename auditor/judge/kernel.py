"""What the kernel holds for one resource, and whether that is the value it was asked for."""

from typing import NamedTuple

from auditor.judge import rounding
from auditor.model import cgroup
from auditor.model.host import Host
from auditor.model.observation import KernelReading, Observation, SharedCap, StatsReading
from auditor.model.resources import Amount, Resource, Resources

SYSTEMD_DEFAULT = "systemd's default"
_UNNAMED_PARENT = "a parent cgroup"
_PAGE_SIZES = (4096, 16_384, 65_536)


class Held(NamedTuple):
    # The container's own limit.
    own: Amount
    as_asked: bool
    shared_cap: SharedCap | None = None


def held_by_kernel(observation: Observation, host: Host, resource: Resource, asked: Resources) -> Held | None:
    """`None` where the kernel's value is not known."""
    if reading := observation.kernel:
        if resource == "cpuset" and observation.hops[observation.last_hop].cpuset is None:
            # cgroup v1 gives every cgroup a copy of its parent's set, which is no limit of its own.
            return Held(None, False)
        if resource in ("cpuset", "cpu_shares", "memory_reservation"):
            return _setting(reading, resource, asked)
        own, shared = cgroup.cap(reading.files, resource), cgroup.ancestors_cap(reading, resource)
        held = Held(own, _is_cap_asked_for(reading, host, resource, asked), shared)
    elif observation.stats and (told := _told_by_stats(observation.stats, host, resource, asked)):
        held = told
    else:
        return None
    own_cap, shared = held.own, held.shared_cap
    if not isinstance(own_cap, int):
        return held
    if shared and shared.amount >= own_cap:
        shared = None
    # systemd writes its default into the container's own file whenever the engine names no cap.
    if (
        resource == "pids"
        and host.cgroup_driver == "systemd"
        and observation.hops[observation.last_hop].pids is None
    ):
        return Held(None, False, shared or SharedCap(own_cap, SYSTEMD_DEFAULT))
    return Held(own_cap, held.as_asked, shared)


def _is_cap_asked_for(reading: KernelReading, host: Host, resource: Resource, asked: Resources) -> bool:
    own, amount = cgroup.cap(reading.files, resource), asked.amount(resource)
    if own is None or not isinstance(amount, int):
        return False
    if resource == "pids":
        return own == amount
    if resource == "cpu":
        sent = amount if asked.cpu_quota else rounding.to_whole_microseconds(amount)
        quota, period = cgroup.cpu_bandwidth(reading.files)
        by_systemd = host.cgroup_driver == "systemd" and quota == rounding.systemd_quota(sent, period)
        return own in (amount, sent) or by_systemd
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
            cpus, bool(cpus) and rounding.cpu_ranges(cpus or "") == rounding.cpu_ranges(asked.cpuset or "")
        )
    if resource == "memory_reservation":
        reserved = cgroup.number(files.get("memory.low") or files.get("memory.soft_limit_in_bytes")) or None
        wanted = rounding.to_whole_pages(asked.memory_reservation_bytes or 0, reading.page_size)
        return Held(reserved, reserved == wanted)
    if (weight := cgroup.number(files.get("cpu.weight"))) is not None:
        return Held(f"weight {weight}", weight in rounding.weights_for(asked.cpu_shares or 0))
    shares = cgroup.number(files.get("cpu.shares"))
    return Held(shares, shares == rounding.clamped_shares(asked.cpu_shares or 0))


def _told_by_stats(stats: StatsReading, host: Host, resource: Resource, asked: Resources) -> Held | None:
    if resource == "pids":
        held = Held(stats.pids_limit, stats.pids_limit is not None and stats.pids_limit == asked.pids)
        sees_parents = False
    elif resource == "memory":
        own, wanted, tightest = stats.memory_limit, asked.memory_bytes or 0, stats.hierarchical_memory_limit
        if own is not None and own >= host.memory_bytes:
            # No limit and a limit above the host's size look alike.
            if wanted >= host.memory_bytes:
                return None
            own = None
        page_sizes = _PAGE_SIZES[:1] if host.architecture in ("x86_64", "amd64") else _PAGE_SIZES
        as_asked = any(own == rounding.to_whole_pages(wanted, size) for size in page_sizes)
        capped = tightest is not None and tightest < host.memory_bytes
        held = Held(own, as_asked, SharedCap(tightest, _UNNAMED_PARENT) if tightest and capped else None)
        sees_parents = tightest is not None
    else:
        return None
    return None if held.as_asked and stats.has_cgroup_parent and not sees_parents else held
