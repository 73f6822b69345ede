"""One verdict for each resource of one container."""

from msgspec.structs import replace

from auditor.judge import rounding
from auditor.judge.host import cannot_enforce
from auditor.judge.kernel import Held, held_by_kernel
from auditor.judge.usage import usage_of
from auditor.kernel import cgroup
from auditor.model.host import Hop, Host
from auditor.model.observation import Check, Observation, Verdict
from auditor.model.resources import CORE_RESOURCES, RESOURCES, SOFT_RESOURCES, Amount, Resource, Resources

_OPEN_SWAP = -1


def checks_of(observation: Observation, host: Host) -> tuple[Check, ...]:
    last = host.last_runtime_hop(observation.hops)
    observation = _without_default(observation, last)
    declared = observation.declared or _as_deployed(observation, host, last)
    checks = {
        resource: _check(observation, host, resource, declared, last)
        for resource in _resources_of(observation, declared)
    }
    if observation.declared is None and declared.memory_swap_bytes in (
        2 * (declared.memory_bytes or 0),
        _OPEN_SWAP,
    ):
        # The engine filled this in by itself, so it is worth a check only where it alone has drifted.
        swap = checks["swap"]
        drifted = swap.verdict in ("missing", "different") and checks["memory"].verdict == "enforced"
        if not drifted or (swap.shared_cap and observation.host_size):
            del checks["swap"]
    return tuple(checks.values())


def _resources_of(observation: Observation, declared: Resources) -> list[Resource]:
    if observation.is_whole_pod:
        # Its cgroup also has the sums of its containers' limits, which their own checks cover.
        hops = (declared, *observation.hops.values())
        return [each for each in CORE_RESOURCES if any(hop.amount(each) for hop in hops)]
    return [each for each in RESOURCES if each in CORE_RESOURCES or declared.amount(each) is not None]


def _as_deployed(observation: Observation, host: Host, last: str) -> Resources:
    """With no file: the limits that the first hop asks for, and other settings as the runtime has them."""
    name, first = next(iter(observation.hops.items()), ("", Resources()))
    if (own := observation.hops.get(last, first)) is first or host.hop(name).is_whole:
        return first
    return replace(own, nano_cpus=first.nano_cpus, memory_bytes=first.memory_bytes, pids=first.pids)


def _without_default(observation: Observation, last: str) -> Observation:
    """A runtime's default is no limit of the container's own, unless that very amount was declared."""
    default = observation.default_pids
    if default is None or (observation.declared and observation.declared.pids == default.amount):
        return observation
    return replace(observation, hops=observation.hops | {last: observation.hops[last].without(("pids",))})


def caps_nothing(observation: Observation, resource: Resource, amount: Amount) -> bool:
    """Whether a limit is all that its host has, or more."""
    size = observation.host_size and observation.host_size.amount(resource)
    if not size or not isinstance(amount, int) or amount < size:
        return False
    return resource != "cpu" or own_cpuset_size(observation) in (None, size)


def own_cpuset_size(observation: Observation) -> int | None:
    reading = observation.kernel
    if reading is None:
        return cgroup.cpuset_size(next(reversed(observation.hops.values())).cpuset or "")
    own, above = cgroup.usable_cpus(reading.files), map(cgroup.usable_cpus, reading.ancestors.values())
    return own if own and all(own < each for each in above if each) else None


def arrived(resource: Resource, declared: Amount, seen: Amount, hop: Hop) -> bool:
    """Whether a hop before the kernel has the declared value."""
    if seen == declared:
        return True
    if isinstance(declared, str) and isinstance(seen, str):
        ranges = cgroup.cpu_ranges(declared)
        return ranges is not None and ranges == cgroup.cpu_ranges(seen)
    if resource != "cpu" or not isinstance(declared, int) or not isinstance(seen, int):
        return False
    spellings = {declared}
    if "float32" in hop.rounding:
        # `docker stack` keeps digits that Compose, which read the declaration, rounds away.
        if declared in rounding.through_floats(seen):
            return True
        spellings |= rounding.through_floats(declared)
    if "whole-microseconds" in hop.rounding:
        spellings |= set(map(rounding.to_whole_microseconds, spellings))
    return seen in spellings


def _limit(resources: Resources, resource: Resource) -> Amount:
    amount = resources.amount(resource)
    return None if amount == _OPEN_SWAP else amount


def _check(observation: Observation, host: Host, resource: Resource, declared: Resources, last: str) -> Check:
    wanted = _limit(declared, resource)
    values = {"declared": wanted}
    if resource in observation.untried and observation.state != "not-running":
        return Check(resource=resource, verdict="unchecked", values=values)
    lost_at = None
    for name, hop in observation.hops.items():
        values[name] = seen = wanted if hop is declared else _limit(hop, resource)
        if lost_at is None and seen != wanted and not arrived(resource, wanted, seen, host.hop(name)):
            lost_at = name
    if observation.state == "not-running":
        return Check(resource=resource, verdict="not-running", values=values)
    if observation.state not in ("running", "paused") or last not in values:
        return Check(resource=resource, verdict="unchecked", values=values)

    # Each layer rounds what it was handed, so the kernel is compared with the engine where that is right.
    engine_agrees = lost_at is None or arrived(resource, wanted, values[last], host.hop(last))
    held = held_by_kernel(observation, host, resource, observation.hops[last] if engine_agrees else declared)
    if held is None:
        # Nothing that such an engine shows is in effect.
        in_effect = None if cannot_enforce(host, resource) else values[last]
        holds = engine_agrees and in_effect is not None
    else:
        in_effect = values["kernel"] = held.own
        holds = held.as_asked and held.shared_cap is None
        if held.as_asked and held.shared_cap:
            values["kernel"] = held.shared_cap.amount

    verdict = _verdict(resource, declared, in_effect, holds, held)
    if verdict in ("enforced", "configured", "undeclared") and caps_nothing(observation, resource, in_effect):
        verdict = "unlimited"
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
        usage=usage_of(observation, resource),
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
