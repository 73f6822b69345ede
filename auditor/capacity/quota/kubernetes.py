"""Apply candidates, in order, to a model of their namespaces."""

from collections.abc import Iterator, Sequence
from datetime import datetime

from msgspec.structs import replace

from auditor.capacity.quota import advice, review_of
from auditor.capacity.quota.admission import Classes
from auditor.capacity.quota.controllers import Outcome, apply_controller, apply_object
from auditor.capacity.quota.namespace import Namespace
from auditor.judge.catalogue.quota import (
    QUOTA_ABSENT,
    QUOTA_NOT_MODELLED,
    QUOTA_NOTHING_CHECKED,
    QUOTA_WRONG_NAMESPACE,
)
from auditor.kubeapi.autoscaling import target_of
from auditor.kubeapi.candidate import Candidate
from auditor.kubeapi.kinds import Autoscaler, Controller, CronJob, replicas
from auditor.kubeapi.objects import Object
from auditor.model.quota import Admission, QuotaReview, QuotaTable
from auditor.model.result import Finding, UsageError

# Built-in kinds that belong to no namespace, and that are often applied along with workloads.
_CLUSTER_KINDS = {
    "APIService",
    "ClusterRole",
    "ClusterRoleBinding",
    "CustomResourceDefinition",
    "IngressClass",
    "MutatingWebhookConfiguration",
    "Namespace",
    "Node",
    "PersistentVolume",
    "PriorityClass",
    "RuntimeClass",
    "StorageClass",
    "ValidatingWebhookConfiguration",
}


def review(
    candidates: Sequence[Candidate], state: Sequence[Object], now: datetime, namespace: str | None = None
) -> QuotaReview:
    """`namespace` is for the candidates that name none. A state object that names none is in all."""
    classes = Classes([*state, *(candidate.item for candidate in candidates)])
    nodes = sum(item.kind == "Node" for item in state)
    held: dict[str, list[Object]] = {}
    for item in state:
        if item.kind not in _CLUSTER_KINDS:
            held.setdefault(item.metadata.namespace, []).append(item)
    grouped: dict[str, list[Candidate]] = {}
    for candidate in candidates:
        if candidate.item.kind not in _CLUSTER_KINDS:
            if not (candidate.item.metadata.namespace or namespace):
                namespace = _only_namespace(held)
            grouped.setdefault(candidate.item.metadata.namespace or namespace or "", []).append(candidate)

    findings: list[Finding] = []
    admissions: list[Admission] = []
    tables: list[QuotaTable] = []
    for name, group in grouped.items():
        objects = [*held.get(name, ()), *held.get("", ())]
        space = Namespace(name, objects, [candidate.item for candidate in group], classes, now)
        applied = {(candidate.item.kind, candidate.item.name) for candidate in group}
        outcomes = [
            _apply_autoscaler(space, candidate, candidate.item, applied, findings)
            if isinstance(candidate.item, Autoscaler)
            else _apply(space, candidate, nodes, findings)
            for candidate in group
        ]
        for candidate, outcome in zip(group, outcomes, strict=True):
            item, message = candidate.item, outcome.denial.message if outcome.denial else ""
            admissions.append(
                Admission(item.kind, item.name, name, outcome.replicas, outcome.admitted, message)
            )
            findings += advice.about_candidate(space, candidate, outcome)
        findings += advice.about_namespace(space)
        if not space.ledger.accounts:
            findings += _no_quota(space, held)
        tables += [QuotaTable(account.quota.name, name, account.rows()) for account in space.ledger.accounts]
    if not grouped:
        message = "No candidate belongs to a namespace, so no quota applies and nothing was checked."
        findings.append(QUOTA_NOTHING_CHECKED(message, "Give the workloads too."))
    return review_of("kubernetes", admissions, tables, findings)


def _apply(namespace: Namespace, candidate: Candidate, nodes: int, findings: list[Finding]) -> Outcome:
    item = candidate.item
    if not isinstance(item, Controller | CronJob):
        return apply_object(namespace, item)
    if isinstance(item, CronJob):
        return apply_controller(namespace, item, replicas(item))
    if item.kind != "DaemonSet":
        return _apply_scaled(namespace, item)
    count = len(namespace.running_pods_of(item)) or nodes
    if not count and namespace.ledger.accounts:
        findings.append(
            QUOTA_NOT_MODELLED(
                f"The DaemonSet {item.name!r} was counted as one pod, since the state lists no nodes.",
                "Add `kubectl get nodes -o json` to the state, with `-l` for the nodes that it selects.",
                candidate.origin.file,
                candidate.origin.line,
                item.name,
            )
        )
    return apply_controller(namespace, item, count or 1)


def _apply_scaled(namespace: Namespace, controller: Controller) -> Outcome:
    count, most = namespace.autoscalers.scale(controller, len(namespace.running_pods_of(controller)))
    return replace(apply_controller(namespace, controller, count), max_replicas=most)


def _apply_autoscaler(
    namespace: Namespace,
    candidate: Candidate,
    scaler: Autoscaler,
    applied: set[tuple[str, str]],
    findings: list[Finding],
) -> Outcome:
    """It pays for the pods of a controller in the state. A controller that is `applied` pays for its own."""
    outcome = apply_object(namespace, scaler)
    kind, name = target = target_of(scaler)
    if outcome.denial or target in applied:
        return outcome
    if target in namespace.controllers:
        applied.add(target)
        return _apply_scaled(namespace, namespace.controllers[target])
    if namespace.ledger.accounts:
        findings.append(
            QUOTA_NOT_MODELLED(
                f"The {scaler.kind} {scaler.name!r} scales the {kind} {name!r}, which is neither a candidate "
                "nor in the state, so its replicas are not counted.",
                "Add `kubectl get deployments,statefulsets -o json` to the state.",
                candidate.origin.file,
                candidate.origin.line,
                scaler.name,
            )
        )
    return outcome


def _only_namespace(held: dict[str, list[Object]]) -> str:
    names = sorted(filter(None, held))
    if len(names) > 1:
        raise UsageError(
            f"A candidate names no namespace, and the state has several ({', '.join(names[:5])}). "
            "Choose one with --namespace."
        )
    return names[0] if names else "default"


def _no_quota(namespace: Namespace, held: dict[str, list[Object]]) -> Iterator[Finding]:
    name = namespace.name
    fix = f"Give `kubectl get quota,limitranges,pods -n {name} -o json` as state."
    others = sorted(filter(None, held))
    if others and name not in held:
        message = f"The state has nothing of the namespace {name!r}, only of {', '.join(others[:5])}."
        yield QUOTA_WRONG_NAMESPACE(message, fix)
    elif not namespace.ranges:
        message = f"The state has neither a quota nor a LimitRange for {name!r}, so nothing was checked."
        yield QUOTA_NOTHING_CHECKED(message, f"{fix} If it has neither, create one.")
    else:
        message = f"The state has no quota for the namespace {name!r}, so nothing there limits the total."
        yield QUOTA_ABSENT(message, fix)
