"""The three columns in words: declared request, placement decision, runtime inspection."""

from collections import Counter

from auditor.judge.policy import Ruling
from auditor.judge.wording import in_hop
from auditor.model.host import Host
from auditor.model.observation import Check
from auditor.model.record import OwnedObject, Replica
from auditor.model.resources import Requests, Resource
from auditor.naming import listed, name_of
from auditor.reports.review.groups import Group, deployer_of, tone_of
from auditor.reports.text import one_line
from auditor.reports.view import MARKS, Cell, Lines
from auditor.units.display import amount_text, comparable_texts, rough_amount_text

COLUMNS = ("Declared request", "Placement decision", "Runtime inspection")
TIMES = "\N{MULTIPLICATION SIGN}"

_MODELLED_STRATEGIES = ("planner", "round-robin")
_HOST_CONFIG_KEYS: dict[Resource, str] = {
    "cpu": "NanoCpus",
    "memory": "Memory",
    "pids": "PidsLimit",
    "swap": "MemorySwap",
    "cpuset": "CpusetCpus",
    "cpu_shares": "CpuShares",
    "memory_reservation": "MemoryReservation",
}


def title(group: Group) -> str:
    count = len(group.replicas)
    number = f" #{group.first.replica}" if group.first.replica > 1 else ""
    return one_line(name_of(group.first) + (f" {TIMES}{count:,}" if count > 1 else number))


def subtitle(group: Group) -> str:
    path = group.first.path
    deployer = deployer_of(group.record, path)
    through = f"through {deployer}" if path in deployer.lower() else f"through {path}: {deployer}"
    if group.record.kind == "scan":
        through = ""
    return one_line(" ".join(filter(None, (through, group.source and f"in {group.source}"))))


def sum_text(resource: Resource, amount: int) -> str:
    """A sum is spelt as a limit of that size would be, as long as that is short."""
    if not amount:
        return "0"
    exact = amount_text(resource, amount)
    return exact if len(exact.rstrip("mKMGTi CPU")) <= 4 else rough_amount_text(resource, amount)


def declared_cell(check: Check, replica: Replica) -> Cell:
    declared = check.values.get("declared")
    requests = replica.requests
    request = {"cpu": requests.nano_cpus, "memory": requests.memory_bytes}.get(check.resource)
    note = f"requests {amount_text(check.resource, request)}" if request not in (None, declared) else ""
    if declared is None:
        return Cell(f"no {check.resource} limit", note=note)
    return Cell(f"{check.resource} {hop_texts(check)['declared'].removesuffix(' CPU')}", note=note)


def placement_cell(group: Group) -> Cell:
    placement = group.first.placement
    method = f"{placement.strategy} (a model)" if placement.strategy in _MODELLED_STRATEGIES else ""
    if placement.node is None:
        return Cell(f"{MARKS['bad']} not placed", "bad", note=placement.reason or method)
    counts = Counter(one_line(replica.placement.node or "") for replica in group.replicas)
    nodes = [
        f"{node} {TIMES}{count}" if 1 < count < counts.total() else node for node, count in counts.items()
    ]
    notes = (
        "decided by Swarm" if placement.strategy == "swarm" else method,
        "labels assumed" if placement.assumed else "",
        _booked_text(placement.reserved),
        listed(_port_texts(group), 3),
    )
    return Cell(listed(nodes), note=Lines.of(notes))


def _booked_text(reserved: Requests) -> str:
    amounts: dict[Resource, int | None] = {"cpu": reserved.nano_cpus, "memory": reserved.memory_bytes}
    texts = [sum_text(resource, amount) for resource, amount in amounts.items() if amount]
    return f"had {', '.join(texts)} booked" if texts else ""


def _port_texts(group: Group) -> list[str]:
    """As Docker spells them, with neighbouring host ports as one range."""
    spans: list[tuple[str, int, int]] = []
    for target, first, last in sorted(
        {
            (f"{port.container}/{port.protocol}", port.public, port.public_last or port.public)
            for replica in group.replicas
            for port in replica.placement.ports
        }
    ):
        if spans and spans[-1][0] == target and spans[-1][2] + 1 == first:
            first = spans.pop()[1]
        spans.append((target, first, last))
    return [f"{first or 'any'}{f'-{last}' if last > first else ''}:{target}" for target, first, last in spans]


def verdict_text(ruling: Ruling) -> str:
    check, outcome = ruling.check, ruling.outcome
    text = f"{MARKS[tone_of(ruling)]} {check.verdict}"
    if check.lost_at:
        text += f", lost {one_line(in_hop(check.lost_at))}"
    if outcome == "excused":
        text += " (allowed)" if "unread" in ruling.grounds else " (expected)"
    elif outcome == "accepted":
        text += " (accepted)"
    elif "required" in ruling.grounds:
        text += ", but required"
    elif "unexpected" in ruling.grounds:
        text += ", but not as expected"
    return text


def runtime_hop(host: Host) -> str:
    """The last hop before the kernel. Format 1 lists none, and knew only Docker's."""
    return next((hop.name for hop in reversed(host.hops) if hop.role != "kernel"), "engine")


def hop_texts(check: Check) -> dict[str, str]:
    texts = comparable_texts(check.resource, check.values.values())
    return {hop: one_line(texts[amount]) for hop, amount in check.values.items()}


def reading_text(check: Check, group: Group) -> str:
    """What HostConfig and the kernel said, and what the hop that changed the value made of it."""
    texts = hop_texts(check)
    parts = []
    if (
        check.lost_at not in (runtime_hop(group.host), "kernel")
        and check.values.get(check.lost_at or "") is not None
    ):
        parts.append(f"{check.lost_at} {texts[check.lost_at or '']}")
    config = group.first.host_config
    by_quota = check.resource == "cpu" and config.get("CpuQuota") and not config.get("NanoCpus")
    for key in ("CpuQuota", "CpuPeriod") if by_quota else (_HOST_CONFIG_KEYS[check.resource],):
        # The engine's own number is worth a second spelling only where something is wrong with it.
        if config.get(key) and check.lost_at in (None, "kernel", "load") and runtime_hop(group.host) in texts:
            parts.append(f"HostConfig {texts[runtime_hop(group.host)]}")
            break
        if key in config:
            parts.append(f"{key} {'unset' if config[key] in (None, '') else config[key]}")
    if "kernel" in texts or check.verdict == "configured":
        parts.append(f"kernel {texts.get('kernel', 'not read')}")
    return ", ".join(parts)


def shared_cap_text(check: Check) -> str:
    cap = check.shared_cap
    return f"shared cap {amount_text(check.resource, cap.amount)}, set by {cap.set_by}" if cap else ""


def probe_text(check: Check) -> str:
    probe = check.probe
    if probe is None:
        return ""
    if probe.result == "inconclusive" or probe.measured is None or probe.limit is None:
        return f"probe {probe.result}: {probe.reason}"
    measured, limit = (
        rough_amount_text(check.resource, probe.measured),
        amount_text(check.resource, probe.limit),
    )
    return f"probe {probe.result}: {measured} of {limit}"


def state_text(replica: Replica) -> str:
    """Why a container could not be read, or that it is paused."""
    seen = replica.observation
    if seen.state == "running":
        return f"kernel not read: {seen.kernel_unread}" if seen.kernel_unread else ""
    state = "restarting or starting" if seen.state == "unsettled" else seen.state.replace("-", " ")
    return f"{state}: {seen.reason}" if seen.reason and seen.reason != replica.placement.reason else state


def absence_text(owned: OwnedObject) -> str:
    return {True: "gone", False: "still there", None: "not known"}[owned.absent]
