"""Warnings: a limit that is in effect and may not be what was meant."""

from collections.abc import Iterator

from msgspec.structs import replace

from auditor.judge.catalogue.limits import (
    CPUSET_TIGHTER,
    ENGINE_DISAGREES,
    LIMIT_ABOVE_HOST,
    LIMIT_CHANGEABLE,
    LIMIT_RAISED,
    LIMIT_UNDECLARED,
    LIMIT_ZERO,
    PARENT_CGROUP_TIGHTER,
    SOFT_SETTING_LOST,
    SWAP_OPEN,
    UNIT_SLIP,
)
from auditor.judge.host import cannot_enforce, host_fix
from auditor.judge.losses import cause_of, explained, hop_fix, may_be_the_hosts_loss
from auditor.judge.rounding import to_whole_microseconds
from auditor.judge.verdicts import arrived, caps_nothing, own_cpuset_size
from auditor.judge.wording import NAMES, has_setting, in_hop, limits_text, setting, style_of, value_at
from auditor.kernel import cgroup
from auditor.model.host import Host
from auditor.model.observation import Check
from auditor.model.record import Replica
from auditor.model.result import Finding
from auditor.naming import host_name
from auditor.units.display import amount_text, rough_amount_text, rough_bytes_text

# A larger amount and a smaller one that stand in this ratio, and the mistake that gives it.
_SLIPS = (
    (1000, 1, "a factor of 1,000"),
    (1 << 10, 1, "a factor of 1,024"),
    (10**6, 1, "a factor of 1,000,000"),
    (1 << 20, 1, "a factor of 1,048,576"),
    (10**9, 1, "a factor of 1,000,000,000"),
    (1 << 30, 1, "a factor of 1,073,741,824"),
    (1 << 20, 10**6, "the ratio of Mi to M"),
    (1 << 30, 10**9, "the ratio of Gi to G"),
)
_LEAST_CPU = 10_000_000
_UNIT_FIX = (
    "Convert the unit at that hop: the engine takes NanoCpus in billionths of a CPU, and Memory in bytes."
)


def warnings_on(replica: Replica, check: Check, host: Host) -> Iterator[Finding]:
    if check.verdict in ("enforced", "configured"):
        last_hop = host.last_runtime_hop(check.values)
        yield from _cpuset_ceiling(replica, check)
        yield from _raised(check, host)
        if check.resource in replica.observation.adopted:
            yield _undeclared(replica, check, last_hop)
        if not arrived(check.resource, check.values["declared"], check.values[last_hop], host.hop(last_hop)):
            holder = "pod's status" if replica.pod else "engine"
            finding = ENGINE_DISAGREES(
                f"the kernel holds {limits_text([check])} but the {holder} has {value_at(check, last_hop)},"
                " which the next restart will apply.",
                "Create the container again from its declaration.",
            )
            yield explained(finding, cause_of(replica, check, last_hop))
        if check.resource == "memory":
            yield from _open_swap(replica, check, host)
            yield from _swap_capped_above(replica, check)
    elif check.verdict == "unlimited":
        yield from _above_host(replica, check, host)
        # Where a file has it, reading the file has said so.
        if check.resource in replica.observation.zeroed and check.resource not in replica.origins:
            message = f"its {NAMES[check.resource]} limit is 0, which sets no limit."
            yield LIMIT_ZERO(message, f"Give {setting(check.resource, style_of(replica))} a value above 0.")
    elif check.verdict in ("missing", "different"):
        yield from () if replica.pod else _unit_slip(check, host.last_runtime_hop(check.values))
    elif check.verdict == "undeclared":
        hop = next(name for name, amount in check.values.items() if amount is not None)
        yield _undeclared(replica, check, hop)
    elif check.verdict == "soft" and check.lost_at:
        finding = SOFT_SETTING_LOST(
            f"the {NAMES[check.resource]} setting ({value_at(check, 'declared')}), which caps nothing, was"
            f" lost {in_hop(check.lost_at)}.",
            _soft_fix(check, host),
        )
        yield explained(finding, None if cannot_enforce(host, check.resource) else cause_of(replica, check))


def _undeclared(replica: Replica, check: Check, hop: str) -> Finding:
    cause = cause_of(replica, check, hop)
    finding = LIMIT_UNDECLARED(
        f"a {NAMES[check.resource]} limit of {value_at(check, next(reversed(check.values)))} that nothing"
        f" declares is in effect, first seen {in_hop(hop)}.",
        "",
    )
    otherwise = cause.fix[0].lower() + cause.fix[1:] if cause else "create the container again without it."
    fix = f"Declare it with {setting(check.resource, style_of(replica))}, or {otherwise}"
    return replace(explained(finding, cause), fix=fix)


def _raised(check: Check, host: Host) -> Iterator[Finding]:
    declared, held = check.values["declared"], check.values.get("kernel")
    if check.resource != "cpu" or not isinstance(declared, int) or not isinstance(held, int):
        return
    if declared < held <= _LEAST_CPU and "least-quota" in host.hop("kernel").rounding:
        yield LIMIT_RAISED(
            f"{limits_text([check])} is really {value_at(check, 'kernel')}, the least that a quota can be.",
            f"Declare {value_at(check, 'kernel')} or more.",
        )


def _soft_fix(check: Check, host: Host) -> str:
    if may_be_the_hosts_loss(check, host) and cannot_enforce(host, check.resource):
        return host_fix(host, check.resource)
    if check.resource == "cpu_shares" or host.hop(check.lost_at).role == "model":
        return hop_fix(host, check.lost_at)
    if check.lost_at == "kernel" and host.cgroup_version != 2:
        return "Recent kernels ignore cgroup v1's soft limit: move the host to cgroup v2 if you rely on it."
    return (
        "Do not rely on it at run time: some deployers, such as Swarm, use a reservation only for placement."
    )


def _above_host(replica: Replica, check: Check, host: Host) -> Iterator[Finding]:
    seen, amount = replica.observation, next(reversed(check.values.values()))
    if seen.host_size and caps_nothing(seen, check.resource, amount):
        has = rough_amount_text(check.resource, seen.host_size.amount(check.resource) or 0)
        yield LIMIT_ABOVE_HOST(
            f"the {NAMES[check.resource]} limit ({amount_text(check.resource, amount)}) caps nothing, since"
            f" {host_name(host)} has only {has}{' process IDs' if check.resource == 'pids' else ''}.",
            "Check the unit, and declare less than the host has.",
        )


def _cpuset_ceiling(replica: Replica, check: Check) -> Iterator[Finding]:
    declared = check.values["declared"]
    if check.resource != "cpu" or not isinstance(declared, int):
        return
    if (cpus := own_cpuset_size(replica.observation)) and cpus < declared:
        yield CPUSET_TIGHTER(
            f"{limits_text([check])} cannot be reached, since its cpuset makes the real ceiling"
            f" {amount_text('cpu', cpus)}.",
            f"Widen {setting('cpuset', style_of(replica))}, or lower the CPU limit to match.",
        )


def _swap_capped_above(replica: Replica, check: Check) -> Iterator[Finding]:
    """Nobody asked for the engine's default allowance of swap, so to have less of it is no loss."""
    reading = replica.observation.kernel
    if reading is None or replica.pod or any(other.resource == "swap" for other in replica.checks):
        return
    own, shared = cgroup.cap(reading.files, "swap"), cgroup.other_cap(reading, "swap", None)
    if own and shared and shared.amount < own:
        yield PARENT_CGROUP_TIGHTER(
            f"{shared.set_by} caps memory plus swap at {amount_text('swap', shared.amount)}, below the"
            f" engine's default of {amount_text('swap', own)}.",
            "Nothing needs to change, unless the container is meant to swap.",
            severity="info",
        )


def self_changeable(replica: Replica) -> Iterator[Finding]:
    held = any(check.verdict in ("enforced", "configured", "undeclared") for check in replica.checks)
    if held and replica.observation.writable_by:
        yield LIMIT_CHANGEABLE(
            f"it can change its own limits, since {replica.observation.writable_by}.",
            "Run it without `--privileged`, and without a writable mount of the cgroup files.",
        )


def _open_swap(replica: Replica, check: Check, host: Host) -> Iterator[Finding]:
    reading, memory = replica.observation.kernel, check.values.get("kernel")
    if reading is None or not isinstance(memory, int) or not (swap := cgroup.usable_swap(reading)):
        return
    if any(other.resource == "swap" and other.values["declared"] is not None for other in replica.checks):
        return
    if cannot_enforce(host, "swap"):
        fix = host_fix(host, "swap")
    elif replica.pod:
        fix = "Set its memory request to its limit, or the kubelet's `memorySwap.swapBehavior` to NoSwap."
    elif has_setting("swap", style_of(replica)):
        fix = f"Set {setting('swap', style_of(replica))} to the memory limit, or turn the host's swap off."
    else:
        fix = "Its deployer has no setting for swap. To close it, turn the host's swap off with `swapoff -a`."
    ceiling = rough_bytes_text(memory + swap)
    yield SWAP_OPEN(f"{limits_text([check])} leaves swap open, so the real ceiling is {ceiling}.", fix)


def _unit_slip(check: Check, last_hop: str) -> Iterator[Finding]:
    hop = check.lost_at or ""
    declared, seen, sent = check.values["declared"], check.values.get(hop), check.values[last_hop]
    if check.resource not in ("cpu", "memory", "swap") or not isinstance(declared, int):
        return
    if isinstance(seen, int):
        larger, smaller = max(declared, seen), min(declared, seen)
        for more, less, ratio in _SLIPS:
            if larger * less == smaller * more:
                message = (
                    f"the {NAMES[check.resource]} limit changes by exactly {ratio} {in_hop(hop)}"
                    f" ({declared:,} to"
                    f" {seen:,}), which points at a lost unit."
                )
                yield UNIT_SLIP(message, _UNIT_FIX)
                return
    if check.resource == "cpu" and isinstance(sent, int) and not to_whole_microseconds(sent):
        message = f"NanoCpus is {sent}, too little for any quota, which points at a lost unit."
        yield UNIT_SLIP(message, _UNIT_FIX)
