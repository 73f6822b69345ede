"""orch's namespace quota, which takes a service whole or not at all."""

from collections import Counter
from collections.abc import Iterator, Sequence

from msgspec.structs import replace

from auditor.capacity.quota import review_of
from auditor.judge.catalogue.quota import (
    AUTOSCALER_MAX_OVER_QUOTA,
    QUOTA_ABSENT,
    QUOTA_EXCEEDED,
    QUOTA_NO_STATUS,
    QUOTA_STATE_PARTIAL,
    QUOTA_USED_DIFFERS,
)
from auditor.model.quota import Admission, OrchState, QuotaReview, QuotaRow, QuotaTable
from auditor.model.result import Finding
from auditor.model.workload import Workload
from auditor.units.orch import NANO_CPUS_PER_MILLICORE

_NOT_IN_SERVICES = ("secrets", "registry_credentials")


def usage_of(service: Workload) -> Counter[str]:
    """Requests count whether or not anything runs, and a fixed port once for all the replicas."""
    return Counter(
        services=1,
        replicas=service.replicas,
        cpu_millicores=(service.requests.nano_cpus or 0) // NANO_CPUS_PER_MILLICORE * service.replicas,
        memory_bytes=(service.requests.memory_bytes or 0) * service.replicas,
        public_ports=sum(port.public > 0 for port in service.ports),
    )


def review(candidates: Sequence[Workload], state: OrchState) -> QuotaReview:
    limits = {key: limit for key, limit in state.limits.items() if limit}
    stored = {service.name: usage_of(service) for service in state.services or ()}
    computed: Counter[str] = Counter()
    for usage in stored.values():
        computed.update(usage)
    start = computed if state.usage is None else Counter(state.usage)
    taken = start.copy()
    asked: Counter[str] = Counter()
    released: Counter[str] = Counter()
    exceeded: set[str] = set()
    admissions, findings, growing = [], [], []
    for service in candidates:
        wanted = usage_of(service)
        replaced = stored.get(service.name.removeprefix(f"{state.namespace}/"), Counter())
        asked += wanted
        released += replaced
        total = taken - replaced + wanted
        # orch tests every total, also one that this service does not add to.
        over = [key for key, limit in limits.items() if total[key] > limit]
        exceeded.update(over)
        message = _refusal(state, over[0], total[over[0]]) if over else ""
        if over:
            findings.append(_refused(service, message))
        else:
            taken = total
            growing.append(service)
        admitted = 0 if over else service.replicas
        admissions.append(
            Admission("service", service.name, state.namespace, service.replicas, admitted, message)
        )
    findings += (warning for service in growing for warning in _growth(service, limits, taken))
    rows = tuple(
        QuotaRow(
            key,
            None if state.usage is None else str(start[key]),
            str(computed[key]),
            str(limit),
            str(asked[key]),
            "exceeds" if key in exceeded or start[key] - released[key] + asked[key] > limit else "fits",
            str(released[key]) if released[key] else None,
        )
        for key, limit in limits.items()
    )
    tables = [QuotaTable(state.namespace, state.namespace, rows)] if rows else []
    return review_of("orch", admissions, tables, [*findings, *_about_state(state, rows)])


def _growth(service: Workload, limits: dict[str, int], taken: Counter[str]) -> Iterator[Finding]:
    each = usage_of(replace(service, replicas=1)) - usage_of(replace(service, replicas=0))
    rooms = [(limits[key] - taken[key]) // amount for key, amount in each.items() if key in limits]
    if rooms and (fitting := service.replicas + min(rooms)) < (service.max_replicas or 0):
        yield AUTOSCALER_MAX_OVER_QUOTA(
            f"The service {service.name!r} fits, but with room for {fitting:,} of the "
            f"{service.max_replicas:,} replicas that its autoscaler may ask for.",
            f"Lower the autoscaler's maximum to {fitting:,}, or raise the limit with `orch quota set`.",
            service.origin.file,
            service.origin.line,
            service.name,
        )


def _refusal(state: OrchState, key: str, total: int) -> str:
    """orch gives the would-be total as both figures."""
    figures = f"limit {state.limits[key]}, used {total}, requested {total}"
    return f'namespace "{state.namespace}" quota exceeded for {key}: {figures}'


def _refused(service: Workload, message: str) -> Finding:
    return QUOTA_EXCEEDED(
        f"The service {service.name!r} is refused: {message}",
        "Lower `replicas` or `resources`, delete a service, or raise the limit with `orch quota set`.",
        service.origin.file,
        service.origin.line,
        service.name,
    )


def _about_state(state: OrchState, rows: Sequence[QuotaRow]) -> Iterator[Finding]:
    fix = "Give both `orch quota get --output json` and `orch service ls --output json` as state."
    if not rows:
        message = f"The quota of the namespace {state.namespace!r} sets no limit."
        yield QUOTA_ABSENT(message, "Set one with `orch quota set`.")
    elif state.usage is None:
        message = "The state has no `usage`, so the quota is compared with computed use."
        yield QUOTA_NO_STATUS(message, fix)
    elif differing := [row for row in rows if row.used != row.computed and row.key not in _NOT_IN_SERVICES]:
        if state.services is None:
            message = "The state lists no services, so computed use differs from what orch reports as used."
            yield QUOTA_STATE_PARTIAL(message, fix)
        else:
            figures = "; ".join(
                f"{row.key} is {row.used} used and {row.computed} computed" for row in differing
            )
            message = (
                f"The usage differs from the services in the state: {figures}. This review goes by used."
            )
            yield QUOTA_USED_DIFFERS(message, "Save both again, at the same moment.")
