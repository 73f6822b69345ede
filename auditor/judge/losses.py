"""Say where a limit was lost, and what to do about it."""

from collections.abc import Iterator, Sequence
from typing import Literal

from msgspec.structs import replace

from auditor.judge.catalogue.limits import (
    HOST_CANNOT_ENFORCE,
    LIMIT_DIFFERENT,
    LIMIT_MISSING,
    PARENT_CGROUP_TIGHTER,
    PROCESS_OUTSIDE_CGROUP,
)
from auditor.judge.host import cannot_enforce, host_fix
from auditor.judge.rounding import to_whole_microseconds
from auditor.judge.wording import NAMES, in_hop, limits_text, value_at
from auditor.kernel import cgroup
from auditor.model.host import Host
from auditor.model.observation import Cause, Check
from auditor.model.record import Replica
from auditor.model.result import Finding
from auditor.naming import host_name, listed
from auditor.units.display import amount_text

_LOAD_FIX = (
    "The cgroup has the value and does not act on it: check the container runtime and the kernel, "
    "starting with `auditor doctor`."
)
_OTHER_HOP_FIX = "Have that step of the deployer pass the declared value on."
_UNEXPLAINED_HOST_FIX = (
    "Its engine claims that it can set this limit: check the container runtime, and anything that rewrites"
    " cgroups or create requests there. `auditor doctor` shows what the host has."
)
_PARENT_FIX = (
    "Raise that cgroup's cap (`systemctl set-property` for a slice), use another parent, or declare less."
)

_STRAY_FIX = (
    "Restart the container, which puts its processes back, and find what moved them: a write to"
    " `cgroup.procs`, cgrulesengd, or a systemd unit without `Delegate=yes`."
)

# A resource, its verdict and the hop that lost it.
Loss = tuple[str, str, str | None]
_Culprit = Literal["hop", "parent", "host", "stray"]


def hop_fix(host: Host, hop: str | None) -> str:
    return _LOAD_FIX if hop == "load" else host.hop(hop).fix or _OTHER_HOP_FIX


def may_be_the_hosts_loss(check: Check, host: Host) -> bool:
    """Whether it was lost by the kernel, or by the last hop before it, which is on that host."""
    return check.lost_at in ("kernel", *(hop.name for hop in host.hops[-2:]))


def loss_findings(
    replica: Replica, lost: Sequence[Check], host: Host, lost_by_control: set[Loss]
) -> Iterator[tuple[Finding, Sequence[Check]]]:
    """One finding for each group of limits that were lost in the same way."""
    groups: dict[tuple[str, str | None, _Culprit, str, Cause | None], list[Check]] = {}
    for check in lost:
        blame = _culprit(replica, check, host, lost_by_control)
        groups.setdefault((check.verdict, check.lost_at, *blame, cause_of(replica, check)), []).append(check)
    for (verdict, _, culprit, fix, cause), checks in groups.items():
        if cause and culprit in ("parent", "stray"):
            found = (
                _capped_by_parent(checks, fix)
                if culprit == "parent"
                else _outside_cgroup(replica, checks, fix)
            )
            yield replace(found, fix=cause.fix, command=cause.command), checks
        elif cause and cause.of_host:
            names = listed(NAMES[check.resource] for check in checks)
            message = f"{names} limits are lost {in_hop(cause.hop)}, since {cause.text}."
            yield HOST_CANNOT_ENFORCE(message, cause.fix), checks
        elif culprit == "parent":
            yield _capped_by_parent(checks, fix), checks
        elif culprit == "host":
            yield _lost_by_host(replica, checks, host, fix), checks
        elif culprit == "stray":
            yield replace(_outside_cgroup(replica, checks, fix), command=cause and cause.command), checks
        else:
            rule, message = LIMIT_MISSING if verdict == "missing" else LIMIT_DIFFERENT, _what_happened(checks)
            yield explained(rule(f"{message}.", fix), cause), checks


def explained(finding: Finding, cause: Cause | None) -> Finding:
    if cause is None:
        return finding
    message = f"{finding.message.removesuffix('.')}: {cause.text}." if cause.text else finding.message
    return replace(finding, message=message, fix=cause.fix, command=cause.command)


def cause_of(replica: Replica, check: Check, hop: str | None = None) -> Cause | None:
    at_hop = (each for each in replica.observation.causes if each.hop == (hop or check.lost_at))
    return next((each for each in at_hop if check.resource in (each.resources or (check.resource,))), None)


def loss_of(check: Check) -> Loss:
    return check.resource, check.verdict, check.lost_at


def _culprit(replica: Replica, check: Check, host: Host, lost_by_control: set[Loss]) -> tuple[_Culprit, str]:
    """Who is at fault, and the fix."""
    sent = check.values.get(host.last_runtime_hop(check.values))
    if check.lost_at == "kernel":
        if check.shared_cap and check.shared_cap.amount == check.values["kernel"]:
            return "parent", _PARENT_FIX
        if check.resource == "cpu" and isinstance(sent, int) and not to_whole_microseconds(sent):
            return (
                "hop",
                "Ask for 0.01 CPU (NanoCpus 10000000) or more: that is the least the kernel can enforce.",
            )
    if may_be_the_hosts_loss(check, host):
        if cannot_enforce(host, check.resource):
            return "host", host_fix(host, check.resource)
        if check.lost_at == "kernel" and _where_strays_are(replica, check):
            return "stray", _STRAY_FIX
        if loss_of(check) in lost_by_control:
            return "host", _UNEXPLAINED_HOST_FIX
    return "hop", hop_fix(host, check.lost_at)


def _what_happened(checks: Sequence[Check]) -> str:
    hop, were = checks[0].lost_at or "", "was" if len(checks) == 1 else "were"
    if hop == "load":
        reasons = listed(check.probe.reason for check in checks if check.probe)
        return f"{limits_text(checks)} {were} lost under load: {reasons}"
    text = f"{limits_text(checks)} {were} lost {in_hop(hop)}"
    if any(check.values.get(hop) is not None for check in checks):
        text += f", which has {' and '.join(value_at(check, hop) for check in checks)}"
    if checks[0].verdict == "missing":
        text += ", so the container has no such limit of its own"
        caps = [(check.resource, check.shared_cap) for check in checks if check.shared_cap]
        if caps:
            shared = listed(
                f"{cap.set_by} caps {NAMES[resource]} at {amount_text(resource, cap.amount)}"
                for resource, cap in caps
            )
            text += f" (only {shared})"
    elif any(check.values.get("kernel", check.values.get(hop)) != check.values.get(hop) for check in checks):
        in_effect = " and ".join(value_at(check, next(reversed(check.values))) for check in checks)
        text += f", and the kernel holds {in_effect}"
    return text


def _capped_by_parent(checks: Sequence[Check], fix: str) -> Finding:
    caps = listed(
        f"{check.shared_cap.set_by} caps {NAMES[check.resource]} at {value_at(check, 'kernel')}"
        for check in checks
        if check.shared_cap
    )
    return PARENT_CGROUP_TIGHTER(
        f"{limits_text(checks)} cannot be reached: {caps}, shared with all that runs under it.",
        fix,
    )


def _where_strays_are(replica: Replica, check: Check) -> str | None:
    reading, stats = replica.observation.kernel, replica.observation.stats
    if reading is None:
        return "its cgroup is empty" if stats and stats.processes == 0 else None
    if cgroup.is_deserted(reading):
        return "its cgroup is empty"
    return listed(
        f"PID {stray.pid} is in {stray.cgroup}"
        + (f" with {stray.count - 1:,} more" if stray.count > 1 else "")
        for stray in cgroup.strays_from(reading, check.resource)
    )


def _outside_cgroup(replica: Replica, checks: Sequence[Check], fix: str) -> Finding:
    return PROCESS_OUTSIDE_CGROUP(
        f"{limits_text(checks)} {'has' if len(checks) == 1 else 'have'} no effect, since the container"
        f" runs outside its own cgroup: {_where_strays_are(replica, checks[0])}.",
        fix,
    )


def _lost_by_host(replica: Replica, checks: Sequence[Check], host: Host, fix: str) -> Finding:
    said = " ".join(replica.observation.create_warnings)
    return HOST_CANNOT_ENFORCE(
        f"{_what_happened(checks)}; the host {host_name(host)} is at fault, and not the deployer"
        + (f' (its engine said "{said}").' if said else "."),
        fix,
    )
