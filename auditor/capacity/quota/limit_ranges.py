"""A LimitRange's defaults, and its bounds in the API server's words."""

from collections.abc import Iterator, Sequence

from auditor.kubeapi.kinds import Bounds, LimitRange
from auditor.kubeapi.objects import SIDES, Amounts, Claim, PodSpec, Requirements
from auditor.kubeapi.pod_resources import container_total


def container_defaults(limit_range: LimitRange) -> Requirements:
    """A maximum stands in for a default limit; that, or else a minimum, for a default request."""
    requests: Amounts = {}
    limits: Amounts = {}
    for bounds in limit_range.spec.limits:
        if bounds.type == "Container":
            default = bounds.max | bounds.default
            limits |= default
            requests |= bounds.min | default | bounds.default_request
    return Requirements(requests, limits)


def conflicting_defaults(ranges: Sequence[LimitRange]) -> list[str]:
    """The amounts whose default depends on which LimitRange the server happens to apply first."""
    offered: dict[str, set[int]] = {}
    for defaults in map(container_defaults, ranges):
        for side in SIDES:
            for resource, amount in defaults.side(side).items():
                offered.setdefault(f"{side}.{resource}", set()).add(amount.milli)
    return sorted(key for key, amounts in offered.items() if len(amounts) > 1)


def pod_breaches(limit_range: LimitRange, spec: PodSpec) -> Iterator[str]:
    for bounds in limit_range.spec.limits:
        if bounds.type == "Container":
            for container in spec.all_containers:
                yield from _breaches(bounds, container.resources)
        elif bounds.type == "Pod":
            # Unlike a quota, a LimitRange leaves overhead out.
            totals = (container_total(spec, side) | spec.resources.side(side) for side in SIDES)
            yield from _breaches(bounds, Requirements(*totals))


def claim_breaches(limit_range: LimitRange, claim: Claim) -> Iterator[str]:
    requests = Requirements(claim.spec.resources.requests)
    for bounds in limit_range.spec.limits:
        if bounds.type == "PersistentVolumeClaim":
            yield from _below_minimum(bounds, requests)
            yield from _above_maximum(bounds, requests, needed="request")


def _breaches(bounds: Bounds, own: Requirements) -> Iterator[str]:
    yield from _below_minimum(bounds, own)
    yield from _above_maximum(bounds, own, needed="limit")
    for resource, ratio in bounds.max_limit_request_ratio.items():
        rule = f"{resource} max limit to request ratio per {bounds.type} is {ratio}"
        if not (request := own.requests.get(resource)):
            yield f"{rule}, but no request is specified or request is 0"
        elif not (limit := own.limits.get(resource)):
            yield f"{rule}, but no limit is specified or limit is 0"
        # In floating point, as the server does it.
        elif (provided := limit.milli / request.milli) * 1000 > ratio.milli:
            yield f"{rule}, but provided ratio is {provided:f}"


def _below_minimum(bounds: Bounds, own: Requirements) -> Iterator[str]:
    for resource, least in bounds.min.items():
        rule = f"minimum {resource} usage per {bounds.type} is {least}"
        if resource not in own.requests:
            yield f"{rule}.  No request is specified"
        elif own.requests[resource] < least:
            yield f"{rule}, but request is {own.requests[resource]}"
        elif own.limits.get(resource, least) < least:
            yield f"{rule}, but limit is {own.limits[resource]}"


def _above_maximum(bounds: Bounds, own: Requirements, needed: str) -> Iterator[str]:
    for resource, most in bounds.max.items():
        rule = f"maximum {resource} usage per {bounds.type} is {most}"
        if resource not in (own.limits if needed == "limit" else own.requests):
            yield f"{rule}.  No {needed} is specified"
        elif own.limits.get(resource, most) > most:
            yield f"{rule}, but limit is {own.limits[resource]}"
        elif own.requests.get(resource, most) > most:
            yield f"{rule}, but request is {own.requests[resource]}"
