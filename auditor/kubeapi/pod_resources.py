"""What a pod amounts to: its defaults, its effective requests and limits, and its host ports."""

from collections.abc import Callable
from typing import TypeVar

from msgspec.structs import replace

from auditor.kubeapi.objects import (
    Amounts,
    ContainerStatus,
    PodContainer,
    PodSpec,
    PodStatus,
    Requirements,
    Side,
)
from auditor.model.resources import Requests
from auditor.model.workload import Port
from auditor.units.kubernetes import NANO_PER_MILLI, Quantity

_Amount = TypeVar("_Amount", Quantity, int)
_ZERO = Quantity()


def is_hugepages(resource: str) -> bool:
    return resource.startswith("hugepages-")


def is_extended(resource: str) -> bool:
    return "/" in resource and "kubernetes.io/" not in resource


def nano_cpus(amounts: Amounts) -> int | None:
    """Zero sets nothing, to the scheduler and to the kubelet alike."""
    return amounts.get("cpu", _ZERO).milli * NANO_PER_MILLI or None


def memory_bytes(amounts: Amounts) -> int | None:
    return amounts.get("memory", _ZERO).units or None


def added(first: dict[str, _Amount], second: dict[str, _Amount]) -> dict[str, _Amount]:
    if not first or not second:
        return first | second
    total = first.copy()
    for resource, amount in second.items():
        total[resource] = total[resource] + amount if resource in total else amount
    return total


def _larger(first: dict[str, _Amount], second: dict[str, _Amount]) -> dict[str, _Amount]:
    if first == second:
        return first
    return first | {
        name: amount for name, amount in second.items() if name not in first or first[name] < amount
    }


def with_container_defaults(spec: PodSpec, defaults: Requirements) -> PodSpec:
    """A container's own limit is its default request, ahead of any in `defaults`."""

    def filled(container: PodContainer) -> PodContainer:
        own = container.resources
        resources = Requirements(defaults.requests | own.limits | own.requests, defaults.limits | own.limits)
        return replace(container, resources=resources)

    return replace(
        spec,
        containers=tuple(map(filled, spec.containers)),
        init_containers=tuple(map(filled, spec.init_containers)),
    )


def with_defaults(spec: PodSpec, *, rounded: bool = True) -> PodSpec:
    """The spec as the API server stores it, in a namespace with no LimitRange.

    A template's amounts are `rounded` before any pod is made from it. Those of a new Pod are not.
    """
    spec = with_container_defaults(spec, Requirements())
    own = spec.resources
    if not (own.requests or own.limits):
        return spec
    pages = {
        name: amount
        for name, amount in container_total(spec, "limits").items()
        if is_hugepages(name) and name not in own.requests
    }
    limits = pages | own.limits
    if not limits:
        return spec
    summed = {
        name: amount if rounded else _unrounded_sum(spec, name, amount)
        for name, amount in container_total(spec, "requests").items()
        if name in ("cpu", "memory")
    }
    return replace(spec, resources=Requirements(limits | summed | own.requests, limits))


def _unrounded_sum(spec: PodSpec, resource: str, total: Quantity) -> Quantity:
    """The server adds a pod's own requests before it rounds them, so it may get less than `total`."""
    exact = _most_at_once(
        spec, lambda each: {resource: each.resources.requests.get(resource, Quantity()).nano}
    )
    return total - Quantity(total.milli + -exact[resource] // NANO_PER_MILLI)


def container_total(spec: PodSpec, side: Side) -> Amounts:
    """The most that the containers need at one time."""
    return _most_at_once(spec, lambda container: container.resources.side(side))


def _most_at_once(
    spec: PodSpec, amounts_of: Callable[[PodContainer], dict[str, _Amount]]
) -> dict[str, _Amount]:
    running: dict[str, _Amount] = {}
    for container in spec.containers:
        running = added(running, amounts_of(container))
    sidecars: dict[str, _Amount] = {}
    peak: dict[str, _Amount] = {}
    for container in spec.init_containers:
        own = amounts_of(container)
        if container.restart_policy == "Always":
            running, sidecars = added(running, own), added(sidecars, own)
            peak = _larger(peak, sidecars)
        else:
            peak = _larger(peak, added(own, sidecars))
    return _larger(running, peak) if peak else running


def _held_in_resize(spec: PodSpec, side: Side, status: PodStatus) -> Amounts:
    """While a resize is under way, a container or a pod holds the larger of its old and new amounts."""
    infeasible = any(c.reason == "Infeasible" and c.type == "PodResizePending" for c in status.conditions)
    lasting = {container.name for container in spec.lasting_containers}
    reports = status.container_statuses + status.init_container_statuses
    by_name = {report.name: report for report in reports if report.name in lasting}

    def held(wanted: Amounts, report: ContainerStatus | PodStatus | None) -> Amounts:
        if report is None or report.resources is None:
            return wanted
        amounts = report.resources.side(side) if infeasible else _larger(wanted, report.resources.side(side))
        return _larger(amounts, report.allocated_resources) if side == "requests" else amounts

    total = _most_at_once(spec, lambda each: held(each.resources.side(side), by_name.get(each.name)))
    if not (pod_level := spec.resources.side(side)):
        return total
    resized = held(pod_level, status)
    return total | {name: resized.get(name, amount) for name, amount in pod_level.items()}


def effective(spec: PodSpec, side: Side, status: PodStatus | None = None) -> Amounts:
    """The pod's requests or limits as a quota counts them. `spec` must have its defaults."""
    if status:
        total = _held_in_resize(spec, side, status)
    else:
        total = container_total(spec, side) | spec.resources.side(side)
    if not spec.overhead:
        return total
    # Overhead raises a limit, and never creates one.
    overhead = {name: extra for name, extra in spec.overhead.items() if side == "requests" or total.get(name)}
    return added(total, overhead)


def booked(spec: PodSpec, status: PodStatus | None = None) -> Requests:
    """What the scheduler books for the pod. `spec` must have its defaults."""
    requests = effective(spec, "requests", status)
    return Requests(nano_cpus(requests), memory_bytes(requests))


def other_requests(spec: PodSpec) -> tuple[tuple[str, int], ...]:
    """What the scheduler books besides CPU and memory. `spec` must have its defaults."""
    parts = (spec.resources, *(each.resources for each in spec.containers + spec.init_containers))
    if not spec.overhead and all(each.requests.keys() <= {"cpu", "memory"} for each in parts):
        return ()
    requests = effective(spec, "requests").items()
    return tuple(
        (name, amount.units) for name, amount in requests if amount and name not in ("cpu", "memory")
    )


def caps(spec: PodSpec) -> Amounts:
    """The limits that bound the whole running pod: one container without a limit leaves it unbounded."""
    return {
        name: amount
        for name, amount in effective(spec, "limits").items()
        if spec.resources.limits.get(name)
        or all(c.resources.limits.get(name) for c in spec.lasting_containers)
    }


def host_ports(spec: PodSpec) -> tuple[Port, ...]:
    return tuple(
        Port(
            (port.protocol or "TCP").lower(),
            port.container_port,
            port.host_port or port.container_port,
            host_ip=None if port.host_ip in ("", "0.0.0.0") else port.host_ip,
        )
        for container in spec.lasting_containers
        for port in container.ports
        if port.host_port or spec.host_network
    )
