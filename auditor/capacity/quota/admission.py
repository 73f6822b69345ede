"""What the API server does to a new pod or claim before any quota sees it."""

from collections.abc import Iterable, Sequence
from typing import Literal

from msgspec import Struct
from msgspec.structs import replace

from auditor.capacity.quota.limit_ranges import claim_breaches, container_defaults, pod_breaches
from auditor.kubeapi.kinds import LimitRange, PriorityClass, RuntimeClass, StorageClass, is_stored
from auditor.kubeapi.objects import Claim, Object, Pod, PodSpec
from auditor.kubeapi.pod_resources import with_container_defaults, with_defaults
from auditor.kubeapi.validation import violations

_DEFAULT_STORAGE = "storageclass.kubernetes.io/is-default-class"
_SYSTEM_PRIORITIES = ("system-cluster-critical", "system-node-critical")


class Refusal(Struct, frozen=True):
    cause: Literal["invalid", "class", "limit-range", "quota"]
    reason: str

    def about(self, kind: str, resource: str, name: str) -> str:
        if self.cause == "invalid":
            return f'{kind} "{name}" is invalid: {self.reason}'
        return f'{resource} "{name}" is forbidden: {self.reason}'


class Classes:
    """The cluster's classes. One that a stored pod uses must exist, though the state may not list it."""

    def __init__(self, objects: Sequence[Object]) -> None:
        specs = [item.spec for item in objects if isinstance(item, Pod) and is_stored(item)]
        priorities = [item for item in objects if isinstance(item, PriorityClass)]
        self.overheads = {spec.runtime_class_name: spec.overhead for spec in specs if spec.runtime_class_name}
        self.overheads |= {
            item.name: item.overhead.pod_fixed for item in objects if isinstance(item, RuntimeClass)
        }
        self.priorities = {"", *_SYSTEM_PRIORITIES, *(item.name for item in priorities)}
        self.priorities.update(spec.priority_class_name for spec in specs)
        self.default_priority = min(
            ((item.value, item.name) for item in priorities if item.global_default), default=(0, "")
        )[1]
        storage = [item for item in objects if isinstance(item, StorageClass)]
        self.lists_storage = bool(storage)
        self.default_storage = next(
            (item.name for item in storage if item.metadata.annotations.get(_DEFAULT_STORAGE) == "true"), None
        )


def invalidity(spec: PodSpec, root: str) -> Refusal | None:
    return _refusal("invalid", (f"{root}.{each.field}: {each.detail}" for each in violations(spec)))


def admit_pod(
    written: PodSpec, ranges: Sequence[LimitRange], classes: Classes, *, from_template: bool
) -> tuple[PodSpec, Refusal | None]:
    """The spec as it would be stored, and the first refusal in the server's order."""
    spec = with_defaults(written, rounded=from_template)
    for limit_range in ranges:
        spec = with_container_defaults(spec, container_defaults(limit_range))
    spec = replace(
        with_defaults(spec),
        priority_class_name=spec.priority_class_name or classes.default_priority,
        overhead=spec.overhead or classes.overheads.get(spec.runtime_class_name, {}),
    )
    return spec, (
        _class_refusal(spec, classes)
        or invalidity(spec, "spec")
        or _first(_refusal("limit-range", pod_breaches(each, spec)) for each in ranges)
        or _stray_overhead(spec, classes)
    )


def admit_claim(claim: Claim, ranges: Sequence[LimitRange], classes: Classes) -> tuple[Claim, Refusal | None]:
    if claim.spec.storage_class_name is None:
        claim = replace(claim, spec=replace(claim.spec, storage_class_name=classes.default_storage))
    if claim.spec.resources.requests.get("storage") is None:
        return claim, Refusal("invalid", "spec.resources[storage]: Required value")
    if (size := claim.spec.resources.requests["storage"]).milli <= 0:
        return claim, Refusal(
            "invalid", f'spec.resources[storage]: Invalid value: "{size}": must be greater than zero'
        )
    return claim, _first(_refusal("limit-range", claim_breaches(each, claim)) for each in ranges)


def _class_refusal(spec: PodSpec, classes: Classes) -> Refusal | None:
    if spec.priority_class_name not in classes.priorities:
        return Refusal("class", f"no PriorityClass with name {spec.priority_class_name} was found")
    if spec.runtime_class_name and spec.runtime_class_name not in classes.overheads:
        return Refusal("class", f'pod rejected: RuntimeClass "{spec.runtime_class_name}" not found')
    if classes.overheads.get(spec.runtime_class_name) not in (None, {}, spec.overhead):
        return Refusal("class", "pod rejected: Pod's Overhead doesn't match RuntimeClass's defined Overhead")
    return None


def _stray_overhead(spec: PodSpec, classes: Classes) -> Refusal | None:
    if spec.overhead and not classes.overheads.get(spec.runtime_class_name):
        return Refusal(
            "class", "pod rejected: Pod Overhead set without corresponding RuntimeClass defined Overhead"
        )
    return None


def _first(refusals: Iterable[Refusal | None]) -> Refusal | None:
    return next(filter(None, refusals), None)


def _refusal(cause: Literal["invalid", "limit-range"], reasons: Iterable[str]) -> Refusal | None:
    distinct = list(dict.fromkeys(reasons))
    if not distinct:
        return None
    return Refusal(cause, distinct[0] if len(distinct) == 1 else f"[{', '.join(distinct)}]")
