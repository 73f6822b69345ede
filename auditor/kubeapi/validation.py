"""The API server's validation of a pod's resources, in its own words."""

from collections.abc import Iterator

from msgspec import Struct

from auditor.kubeapi.objects import SIDES, PodSpec, Requirements
from auditor.kubeapi.pod_resources import container_total, is_extended, is_hugepages

CONTAINER_RESOURCES = ("cpu", "memory", "ephemeral-storage")

_Path = tuple[str | int, ...]


class Violation(Struct, frozen=True):
    category: str
    # Where the value is written, from the pod's spec.
    path: _Path
    # The field that the server names, from the pod's spec, and what it says of it.
    field: str
    detail: str


def violations(spec: PodSpec) -> Iterator[Violation]:
    names: set[str] = set()
    for group, containers in (("containers", spec.containers), ("initContainers", spec.init_containers)):
        for index, container in enumerate(containers):
            field = f"{group}[{index}]"
            yield from _of_requirements(
                container.resources, (group, index, "resources"), f"{field}.resources"
            )
            if container.name in names:
                detail = f'Duplicate value: "{container.name}"'
                yield Violation("value", (group, index, "name"), f"{field}.name", detail)
            names.add(container.name)
            for number, port in enumerate(container.ports):
                if spec.host_network and port.host_port not in (0, port.container_port):
                    yield Violation(
                        "value",
                        (group, index, "ports", number, "hostPort"),
                        f"{field}.ports[{number}].hostPort",
                        f"Invalid value: {port.host_port}: must match `containerPort` "
                        "when `hostNetwork` is true",
                    )
    if spec.resources.requests or spec.resources.limits:
        yield from _of_requirements(spec.resources, ("resources",), "resources")
        yield from _of_pod_level(spec)
    yield from _of_amounts(Requirements(limits=spec.overhead), ("overhead",), "overhead")


def _of_amounts(resources: Requirements, path: _Path, field: str) -> Iterator[Violation]:
    pod_level = path == ("resources",)
    for side in reversed(SIDES):
        for name, amount in resources.side(side).items():
            if name in ("cpu", "memory") and amount.milli >= 0:
                continue
            place = (*path, side, name), f"{field}.{side}[{name}]"
            if pod_level and name not in ("cpu", "memory") and not is_hugepages(name):
                detail = f'Unsupported value: "{name}": supported values: "cpu", "hugepages-", "memory"'
                yield Violation("value", *place, detail)
            elif "/" not in name and name not in CONTAINER_RESOURCES and not is_hugepages(name):
                detail = f'Invalid value: "{name}": must be a standard resource type or fully qualified'
                yield Violation("unknown-field", *place, detail)
            if amount.milli < 0:
                yield Violation(
                    "range", *place, f'Invalid value: "{amount}": must be greater than or equal to 0'
                )
            if is_extended(name) and amount.milli % 1000:
                yield Violation("quantity", *place, f'Invalid value: "{amount}": must be an integer')


def _of_requirements(resources: Requirements, path: _Path, field: str) -> Iterator[Violation]:
    yield from _of_amounts(resources, path, field)
    for name, request in resources.requests.items():
        limit = resources.limits.get(name)
        exclusive = is_extended(name) or is_hugepages(name)
        place = (*path, "requests", name)
        if limit is None:
            if exclusive:
                detail = "Required value: Limit must be set for non overcommitable resources"
                yield Violation("required", place, f"{field}.limits", detail)
        elif request > limit or (exclusive and request != limit):
            relation = "equal to" if exclusive else "less than or equal to"
            detail = f'Invalid value: "{request}": must be {relation} {name} limit of {limit}'
            yield Violation(
                "request-over-limit" if request > limit else "value", place, f"{field}.requests", detail
            )
    names = resources.requests.keys() | resources.limits.keys()
    if any(map(is_hugepages, names)) and names.isdisjoint(("cpu", "memory")):
        yield Violation("required", path, field, "Forbidden: HugePages require cpu or memory")


def _of_pod_level(spec: PodSpec) -> Iterator[Violation]:
    for name, total in container_total(spec, "requests").items():
        if (request := spec.resources.requests.get(name, total)) < total:
            yield Violation(
                "request-over-limit",
                ("resources", "requests", name),
                f"resources.requests[{name}]",
                f'Invalid value: "{request}": must be greater than or equal to aggregate container '
                f"requests of {total}",
            )
    for index, container in enumerate(spec.containers):
        for name, limit in container.resources.limits.items():
            if limit > (pod_limit := spec.resources.limits.get(name, limit)):
                yield Violation(
                    "range",
                    ("containers", index, "resources", "limits", name),
                    f"resources.containers[{index}][{name}].limits",
                    f'Invalid value: "{limit}": must be less than or equal to pod limits of {pod_limit}',
                )
