"""The findings of a Kubernetes quota review."""

from collections.abc import Iterator

from msgspec.structs import replace

from auditor.capacity.quota.charges import DEVICE_CLAIMS, STORAGE_CLASS, Charge, resource_metered_by
from auditor.capacity.quota.controllers import Outcome, pace_of
from auditor.capacity.quota.limit_ranges import conflicting_defaults
from auditor.capacity.quota.namespace import Denial, Namespace
from auditor.capacity.quota.running_totals import Account
from auditor.judge.catalogue.quota import (
    AUTOSCALER_MAX_OVER_QUOTA,
    QUOTA_CLASS_MISSING,
    QUOTA_DEFAULTS_CONFLICT,
    QUOTA_EXCEEDED,
    QUOTA_INJECTED_CONTAINERS,
    QUOTA_INVALID_OBJECT,
    QUOTA_KEY_INERT,
    QUOTA_LIMIT_RANGE,
    QUOTA_MUST_SPECIFY,
    QUOTA_NO_STATUS,
    QUOTA_NOT_MODELLED,
    QUOTA_STATE_PARTIAL,
    QUOTA_STATUS_STALE,
    QUOTA_STATUS_UNKNOWN,
    QUOTA_SURGE,
    QUOTA_USED_DIFFERS,
)
from auditor.kubeapi.candidate import Candidate
from auditor.kubeapi.kinds import Controller, PodMaker, controller_spec, pod_spec
from auditor.kubeapi.objects import Claim
from auditor.kubeapi.pod_resources import added
from auditor.model.result import Finding


def about_candidate(namespace: Namespace, candidate: Candidate, outcome: Outcome) -> Iterator[Finding]:
    item = candidate.item
    subject = f"The {item.kind} {item.name!r}"
    found = list(_unmetered(namespace, candidate, subject))
    if outcome.denial:
        found.insert(
            0, _refused(f"{subject} {_fate(outcome, outcome.controller is not None)}", outcome.denial)
        )
    elif isinstance(outcome.controller, Controller):
        found += _surge(namespace, outcome.controller, outcome.replicas, subject)
        found += _growth(namespace, outcome.controller, outcome, subject)
    for finding in found:
        yield replace(finding, file=candidate.origin.file, line=candidate.origin.line, workload=item.name)


def _fate(outcome: Outcome, is_controller: bool) -> str:
    if not outcome.accepted:
        return "is refused"
    if not is_controller:
        return "is admitted, and cannot start"
    share = f"{outcome.admitted:,} of {outcome.replicas:,} replicas get in"
    if outcome.stranded:
        return (
            f"would be accepted, but its update stalls with {outcome.stranded:,} old pods left, and {share}"
        )
    return f"would be accepted, even by a server-side dry run, but {share}"


def _refused(fate: str, denial: Denial) -> Finding:
    message = f"{fate}: {denial.message}"
    cause, reason = denial.refusal.cause, denial.refusal.reason
    if cause == "invalid":
        fix = "Correct the field. If the file does not have that amount, a LimitRange's default supplied it."
        return QUOTA_INVALID_OBJECT(message, fix)
    if cause == "limit-range":
        fix = "Bring `resources` within the LimitRange's bounds, or widen them."
        return QUOTA_LIMIT_RANGE(message, fix)
    if cause == "class":
        fix = "If the class exists, add `kubectl get priorityclasses,runtimeclasses -o json` to the state."
        return QUOTA_CLASS_MISSING(message, fix)
    if reason.startswith("failed quota"):
        fix = "Set those amounts under each container's `resources`, or add a LimitRange with defaults."
        return QUOTA_MUST_SPECIFY(message, fix)
    if reason.startswith("status unknown"):
        fix = "Wait for the quota controller to fill in `status.used`, and save the state again."
        return QUOTA_STATUS_UNKNOWN(message, fix)
    fix = "Ask for less or for fewer replicas, free what is in use, or raise the quota's `spec.hard`."
    return QUOTA_EXCEEDED(message, fix)


def _surge(namespace: Namespace, controller: Controller, replicas: int, subject: str) -> Iterator[Finding]:
    pace = pace_of(controller, replicas)
    room = namespace.ledger.room(namespace.pod_request(controller).charge, pace.surge)
    if room < pace.surge:
        effect = "be slowed" if room or pace.unavailable else "stall, since no old pod may go first"
        yield QUOTA_SURGE(
            f"{subject} fits, but with room for {room:,} of the {pace.surge:,} extra pods that a rolling "
            f"update starts. An update would {effect}.",
            "Leave room for the surge, or set `maxSurge: 0` and `maxUnavailable: 1`.",
        )


def _growth(
    namespace: Namespace, controller: Controller, outcome: Outcome, subject: str
) -> Iterator[Finding]:
    extra = (outcome.max_replicas or 0) - outcome.replicas
    if extra <= 0:
        return
    claims = namespace.claim_requests(controller, f"{controller.name}-<generated>")
    # Claims count under other keys than pods, and one pod's claims may share a key.
    each_replica: dict[tuple[object, ...], Charge] = {}
    for request in (namespace.pod_request(controller), *claims):
        charge = request.charge
        if alike := each_replica.get((charge.resource, charge.scopes)):
            charge = replace(charge, amounts=added(alike.amounts, charge.amounts))
        each_replica[charge.resource, charge.scopes] = charge
    room = min(namespace.ledger.room(charge, extra) for charge in each_replica.values())
    if room < extra:
        fitting = outcome.replicas + room
        yield AUTOSCALER_MAX_OVER_QUOTA(
            f"{subject} fits, but with room for {fitting:,} of the {outcome.max_replicas:,} replicas "
            "that the autoscaler may ask for.",
            f"Lower the autoscaler's maximum to {fitting:,}, or raise the quota's `spec.hard`.",
        )


def _unmetered(namespace: Namespace, candidate: Candidate, subject: str) -> Iterator[Finding]:
    item = candidate.item
    keys = [key for account in namespace.ledger.accounts for key in account.hard]
    claims = [item] if isinstance(item, Claim) else []
    uses_devices = item.kind == "ResourceClaim"
    if isinstance(item, PodMaker):
        spec = pod_spec(item)
        uses_devices = bool(spec.resource_claims)
        claims += [volume.ephemeral.volume_claim_template for volume in spec.volumes if volume.ephemeral]
    if isinstance(item, Controller):
        claims += controller_spec(item).volume_claim_templates
    if isinstance(item, Controller) and (injected := _injected(namespace, item)):
        yield QUOTA_INJECTED_CONTAINERS(
            f"{subject} has running pods with containers that its template lacks: {', '.join(injected)}. "
            "If a webhook adds them, the new pods are larger than counted.",
            "Review a copy of the manifest that has those containers.",
        )
    if uses_devices and any(resource_metered_by(key) == DEVICE_CLAIMS for key in keys):
        message = f"{subject} claims devices, which a quota here meters and which are not modelled."
        yield QUOTA_NOT_MODELLED(message, "Check those keys with `kubectl describe quota`.")
    classless = any(claim.spec.storage_class_name is None for claim in claims)
    if classless and not namespace.classes.lists_storage and any(STORAGE_CLASS in key for key in keys):
        message = f"{subject} claims the default storage class, and the state does not say which that is."
        fix = "Add `kubectl get storageclasses -o json` to the state, or set `storageClassName`."
        yield QUOTA_NOT_MODELLED(message, fix)


def _injected(namespace: Namespace, controller: Controller) -> list[str]:
    specs = [pod.spec for pod in namespace.running_pods_of(controller) if pod.spec]
    running = {container.name for spec in specs for container in spec.all_containers}
    return sorted(running - {container.name for container in pod_spec(controller).all_containers})


def about_namespace(namespace: Namespace) -> Iterator[Finding]:
    if keys := conflicting_defaults(namespace.ranges):
        yield QUOTA_DEFAULTS_CONFLICT(
            f"The LimitRanges in {namespace.name!r} give different defaults for {', '.join(keys)}. "
            "The server picks either; this review takes the first by name.",
            "Keep the defaults in one LimitRange.",
        )
    for account in namespace.ledger.accounts:
        yield from _about_quota(namespace, account)


def _about_quota(namespace: Namespace, account: Account) -> Iterator[Finding]:
    quota = account.quota
    if not (quota.status.hard or account.used):
        yield QUOTA_NO_STATUS(
            f"The quota {quota.name!r} has no status, so `spec.hard` is compared with computed use.",
            "For the server's own figures, give `kubectl get quota -o json` as state.",
        )
    elif quota.status.hard and quota.spec.hard and quota.status.hard != quota.spec.hard:
        yield QUOTA_STATUS_STALE(
            f"The quota {quota.name!r} has a `spec.hard` that its status has not caught up with. "
            "The server enforces the status, and so does this review.",
            "Save the state again once the quota controller has run.",
        )
    if inert := [key for key in account.hard if resource_metered_by(key) is None]:
        yield QUOTA_KEY_INERT(
            f"In the quota {quota.name!r}, Kubernetes meters nothing under {', '.join(inert)}.",
            "Check the spelling. An extended resource is metered only as `requests.NAME`.",
        )
    differing = [
        key for key, computed in account.computed.items() if account.used.get(key, computed) != computed
    ]
    unlisted = {
        resource
        for resource in map(resource_metered_by, differing)
        if resource and not namespace.lists(resource)
    }
    if unlisted:
        names = ",".join(sorted(unlisted))
        yield QUOTA_STATE_PARTIAL(
            f"The state lists no {names}, so computed use differs from what {quota.name!r} reports as used.",
            f"To check that figure, add `kubectl get {names} -o json` to the state.",
        )
    if figures := [
        f"{key} is {account.used[key]} used and {account.computed[key]} computed"
        for key in differing
        if resource_metered_by(key) not in unlisted
    ]:
        yield QUOTA_USED_DIFFERS(
            f"The quota {quota.name!r} differs from the objects in the state: {'; '.join(figures)}. "
            "The server goes by used, and so does this review.",
            "Save the quota and the objects with one `kubectl get`, so that they are of the same moment.",
        )
