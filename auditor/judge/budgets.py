"""Add up what workloads declare."""

from collections.abc import Iterable

from msgspec.structs import astuple

from auditor.model.resources import Limits, Requests
from auditor.model.validation import Budget, WorkloadBudget


def budget_of(requests: Requests, limits: Limits, replicas: int) -> Budget:
    def times(amounts: Requests | Limits) -> list[int | None]:
        return [amount and amount * replicas for amount in astuple(amounts)]

    return Budget(Requests(*times(requests)), Limits(*times(limits)))


def total_of(rows: Iterable[WorkloadBudget]) -> Budget:
    """A limit that any replica lacks is unset, since nothing then caps the sum."""
    budgets = [row.budget for row in rows if row.replicas]
    if not budgets:
        return Budget(Requests(0, 0), Limits(0, 0, 0))
    requests = zip(*(astuple(each.requests) for each in budgets), strict=True)
    limits = zip(*(astuple(each.limits) for each in budgets), strict=True)
    return Budget(
        Requests(*(None if set(parts) == {None} else sum(filter(None, parts)) for parts in requests)),
        Limits(*(None if None in parts else sum(parts) for parts in limits)),
    )
