"""What Kubernetes accepts, and what then does not count as its author would expect."""

from collections.abc import Iterator
from typing import Any

from msgspec.structs import replace

from auditor.judge.catalogue.declarations import (
    AUTOSCALER_TARGET_MISSING,
    KUBERNETES_KIND_NOT_READ,
    KUBERNETES_MANY_CORES,
    KUBERNETES_MILLIBYTES,
    KUBERNETES_ZERO_LIMIT,
    LIMIT_ERASED,
)
from auditor.kubeapi.autoscaling import Autoscalers, target_of
from auditor.kubeapi.kinds import Autoscaler, PodMaker, pod_spec_path
from auditor.kubeapi.objects import SIDES, Object, Side, decode_quantity
from auditor.model.resources import CORE_RESOURCES
from auditor.model.result import Finding
from auditor.sources.kubernetes.objects import Located
from auditor.sources.problems import FieldPath
from auditor.units.kubernetes import Quantity

# Few pods use this many cores, and `100m` is the commonest request of all.
_MANY_CORES = Quantity(100_000)
# Kubernetes itself prints 1.1Gi as 1181116006400m, so only a small amount in `m` is a slip.
_FEW_BYTES = Quantity(1_000_000)


def lint(located: Located, maker: PodMaker, workload: str) -> Iterator[Finding]:
    for path, side, resource, written in _written_amounts(located.data, pod_spec_path(maker)):
        if found := _surprise(side, resource, written):
            origin = located.origin(*path, "resources", side, resource)
            yield replace(found, file=origin.file, line=origin.line, workload=workload, resource=resource)


def _written_amounts(data: Any, root: FieldPath) -> Iterator[tuple[FieldPath, Side, str, Any]]:
    for step in root:
        data = data[step]
    holders = [(root, data)] + [
        ((*root, group, index), container)
        for group in ("initContainers", "containers")
        for index, container in enumerate(data.get(group) or ())
        if container
    ]
    for path, holder in holders:
        for side in SIDES:
            for resource, written in ((holder.get("resources") or {}).get(side) or {}).items():
                yield path, side, resource, written


def _surprise(side: Side, resource: str, written: Any) -> Finding | None:
    amount = decode_quantity(Quantity, written)
    if amount and (amount < _MANY_CORES if resource == "cpu" else not amount < _FEW_BYTES):
        return None
    text = str(written).strip()
    subject = f"The {resource} {side.removesuffix('s')}"
    if side == "limits" and resource in ("cpu", "memory") and not amount:
        fix = "Write an amount above zero, or remove the line."
        if written is None:
            message = f"{subject} is blank, so none is set."
            return LIMIT_ERASED(message, fix)
        return KUBERNETES_ZERO_LIMIT(f"{subject} is {text}, which means no limit.", fix)
    if (
        resource in ("memory", "ephemeral-storage")
        and text.endswith("m")
        and Quantity() < amount < _FEW_BYTES
    ):
        message = f"{subject} {text} is {amount.milli / 1000:g} bytes: in Kubernetes, m means a thousandth."
        return KUBERNETES_MILLIBYTES(message, f"Write {text[:-1]}Mi or {text[:-1]}M.")
    if resource == "cpu" and amount >= _MANY_CORES:
        message = f"{subject} {text} is {amount.units:,} whole cores."
        return KUBERNETES_MANY_CORES(message, f"For millicores, write {text.rstrip('kMGKi')}m.")
    return None


def unread_kinds(objects: list[Located]) -> Iterator[Finding]:
    """A custom resource may make pods, by rules that only its controller knows."""
    for located in objects:
        item = located.item
        if item.group == "kustomize.config.k8s.io":
            message = "The Kustomization is not applied, and may change replicas and resources."
            fix = "Pipe in what `kubectl kustomize` prints."
        elif item.kind == "VerticalPodAutoscaler":
            if _only_advises(located.data):
                continue
            message = f"The {item.kind} {item.name!r} rewrites its pods' requests and limits."
            fix = "For the real amounts, give what `kubectl get pods -o json` prints instead."
        elif type(item) is Object and _sizes_pods(located.data.get("spec")):
            message = f"The {item.kind} {item.name!r} ({item.api_version}) may make pods, which are not read."
            fix = "Give its pod template as a Deployment or a Pod."
        else:
            continue
        origin = located.origin()
        yield KUBERNETES_KIND_NOT_READ(message, fix, origin.file, origin.line)


def _only_advises(vertical_autoscaler: Any) -> bool:
    match vertical_autoscaler:
        case {"spec": {"updatePolicy": {"updateMode": "Off"}}}:
            return True
    return False


def stray_autoscalers(objects: list[Located], scalers: Autoscalers) -> Iterator[Finding]:
    targets = {(each.metadata.namespace, *target_of(each)) for it in objects for each in scalers.of(it.item)}
    for located in objects:
        scaler = located.item
        if isinstance(scaler, Autoscaler) and (scaler.metadata.namespace, *target_of(scaler)) not in targets:
            kind, name = target_of(scaler)
            origin = located.origin()
            yield AUTOSCALER_TARGET_MISSING(
                f"The {scaler.kind} {scaler.name!r} scales the {kind} {name!r}, which is not in the files, "
                "so its replicas are not counted.",
                "Give that manifest too, or correct `scaleTargetRef`.",
                origin.file,
                origin.line,
            )


def _sizes_pods(data: Any) -> bool:
    match data:
        case {"containers": [{"image": _}, *_]}:
            return True
        case {"resources": dict(sides)} if any(
            isinstance(amounts := sides.get(side), dict) and amounts.keys() & CORE_RESOURCES for side in SIDES
        ):
            return True
        case dict():
            return any(map(_sizes_pods, data.values()))
    return isinstance(data, list) and any(map(_sizes_pods, data))
