"""One verdict for each resource of one container."""

from auditor.judge import rounding
from auditor.judge.host_fixes import cannot_enforce
from auditor.judge.kernel import Held, held_by_kernel
from auditor.model.host import Host
from auditor.model.observation import Check, Observation, Verdict
from auditor.model.resources import CORE_RESOURCES, RESOURCES, Amount, Resource, Resources

SOFT_RESOURCES: tuple[Resource, ...] = ("cpu_shares", "memory_reservation")
_OPEN_SWAP = -1


def checks_of(observation: Observation, host: Host) -> tuple[Check, ...]:
    declared = observation.declared
    if declared is None:
        declared = observation.hops.get(observation.last_hop, Resources())
    checks = {
        resource: _check(observation, host, resource, declared)
        for resource in RESOURCES
        if resource in CORE_RESOURCES or declared.amount(resource) is not None
    }
    if observation.declared is None and declared.memory_swap_bytes in (
        2 * (declared.memory_bytes or 0),
        _OPEN_SWAP,
    ):
        # The engine filled this in by itself, so it is worth a check only where it alone has drifted.
        drifted = (
            checks["swap"].verdict in ("missing", "different") and checks["memory"].verdict == "enforced"
        )
        if not drifted:
            del checks["swap"]
    return tuple(checks.values())


def arrived(resource: Resource, declared: Amount, seen: Amount, host: Host) -> bool:
    """Whether a hop before the kernel has the declared value."""
    if seen == declared:
        return True
    if isinstance(declared, str) and isinstance(seen, str):
        ranges = rounding.cpu_ranges(declared)
        return ranges is not None and ranges == rounding.cpu_ranges(seen)
    if resource != "cpu" or not isinstance(declared, int) or not isinstance(seen, int):
        return False
    spellings = rounding.through_floats(declared) | {declared}
    # Podman keeps only the quota, and works NanoCpus out from it.
    by_podman = host.product == "podman" and seen in map(rounding.to_whole_microseconds, spellings)
    # `docker stack` keeps digits that Compose, which read the declaration, rounds away.
    return seen in spellings or by_podman or declared in rounding.through_floats(seen)


def _limit(resources: Resources, resource: Resource) -> Amount:
    amount = resources.amount(resource)
    return None if amount == _OPEN_SWAP else amount


def _check(observation: Observation, host: Host, resource: Resource, declared: Resources) -> Check:
    wanted = _limit(declared, resource)
    values = {"declared": wanted}
    if resource in observation.untried and observation.state != "not-running":
        return Check(resource=resource, verdict="unchecked", values=values)
    lost_at = None
    for name, hop in observation.hops.items():
        values[name] = _limit(hop, resource)
        if lost_at is None and not arrived(resource, wanted, values[name], host):
            lost_at = name
    if observation.state == "not-running":
        return Check(resource=resource, verdict="not-running", values=values)
    if observation.state not in ("running", "paused") or observation.last_hop not in values:
        return Check(resource=resource, verdict="unchecked", values=values)

    # Each layer rounds what it was handed, so the kernel is compared with the engine where that is right.
    engine_agrees = lost_at is None or arrived(resource, wanted, values[observation.last_hop], host)
    held = held_by_kernel(
        observation, host, resource, observation.hops[observation.last_hop] if engine_agrees else declared
    )
    if held is None:
        # Nothing that such an engine shows is in effect.
        in_effect = None if cannot_enforce(host, resource) else values[observation.last_hop]
        holds = engine_agrees and in_effect is not None
    else:
        in_effect = values["kernel"] = held.own
        holds = held.as_asked and held.shared_cap is None
        if held.as_asked and held.shared_cap:
            values["kernel"] = held.shared_cap.amount

    verdict = _verdict(resource, declared, in_effect, holds, held)
    probe = observation.probes.get(resource)
    if verdict in ("enforced", "configured") and probe and probe.result == "exceeded":
        verdict, lost_at = "different", "load"
    elif holds or verdict in ("unlimited", "undeclared"):
        lost_at = None
    else:
        lost_at = lost_at or "kernel"
    return Check(
        resource=resource,
        verdict=verdict,
        lost_at=lost_at,
        values=values,
        probe=probe,
        shared_cap=held.shared_cap if held else None,
    )


def _verdict(
    resource: Resource, declared: Resources, in_effect: Amount, holds: bool, held: Held | None
) -> Verdict:
    amount = declared.amount(resource)
    if resource in SOFT_RESOURCES:
        return "soft"
    if amount is None:
        return "unlimited" if in_effect is None else "undeclared"
    if in_effect is None:
        return "unlimited" if amount == _OPEN_SWAP else "missing"
    if not holds:
        return "different"
    return "enforced" if held else "configured"
