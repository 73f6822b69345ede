"""The running totals of a namespace's quotas, and the refusals that follow from them."""

from collections.abc import Iterable, Sequence

from auditor.capacity.quota.charges import Charge, resource_metered_by
from auditor.kubeapi.kinds import ResourceQuota, ScopeRule
from auditor.kubeapi.objects import Amounts, PodSpec
from auditor.model.quota import QuotaRow
from auditor.units.kubernetes import Quantity

_ZERO = Quantity()
_SCOPES = {
    "pods": (
        "Terminating",
        "NotTerminating",
        "BestEffort",
        "NotBestEffort",
        "PriorityClass",
        "CrossNamespacePodAffinity",
    ),
    "persistentvolumeclaims": ("VolumeAttributesClass",),
}
# A quota on one of these obliges every container to state it.
_OBLIGATORY = ("cpu", "limits.cpu", "limits.memory", "memory", "requests.cpu", "requests.memory")


class Account:
    """One quota."""

    def __init__(self, quota: ResourceQuota, existing: Sequence[Charge]) -> None:
        self.quota = quota
        self.hard = dict(sorted((quota.status.hard or quota.spec.hard).items()))
        self.used = quota.status.used
        self._rules = (*map(ScopeRule, quota.spec.scopes), *quota.spec.scope_selector.match_expressions)
        counted = [charge.amounts for charge in existing if self.covers(charge)]
        self.computed = {
            key: Quantity.sum([amounts[key] for amounts in counted if key in amounts]) for key in self.hard
        }
        self._taken = self.computed | self.used
        self._asked = dict.fromkeys(self.hard, _ZERO)
        self._released = dict.fromkeys(self.hard, _ZERO)
        self._exceeded: set[str] = set()
        self._unspecified: set[str] = set()

    def covers(self, charge: Charge) -> bool:
        if not self._rules:
            return True
        scopes = dict(charge.scopes)
        return all(
            rule.scope_name in _SCOPES.get(charge.resource, ()) and _holds(rule, scopes.get(rule.scope_name))
            for rule in self._rules
        )

    def _held_by(self, charge: Charge) -> Amounts:
        """The server's own figure leaves out what is only a manifest."""
        if not self.covers(charge):
            return {}
        return {
            key: amount
            for key, amount in charge.amounts.items()
            if key in self.hard and (charge.stored or key not in self.used)
        }

    def increase(self, charge: Charge, previous: Charge | None) -> Amounts:
        """An update pays only for what it adds."""
        if not self.covers(charge):
            return {}
        held = self._held_by(previous) if previous else {}
        return {
            key: amount - held[key] if key in held else amount
            for key in self.hard
            if (amount := charge.amounts.get(key, _ZERO)).milli > held.get(key, _ZERO).milli
        }

    def ask(self, increase: Amounts, times: int) -> None:
        for key, amount in increase.items():
            self._asked[key] += amount * times

    def take(self, increase: Amounts, times: int) -> None:
        for key, amount in increase.items():
            self._taken[key] += amount * times

    def release(self, charge: Charge) -> None:
        for key, amount in self._held_by(charge).items():
            amount = min(amount, self._taken[key])
            self._taken[key] -= amount
            self._released[key] += amount

    def room(self, increase: Amounts) -> Iterable[int]:
        return (
            max(0, self.hard[key].milli - self._taken[key].milli) // each.milli
            for key, each in increase.items()
        )

    def missing_amounts(self, charge: Charge) -> str | None:
        if charge.spec is None or not self.covers(charge):
            return None
        missing = {
            key: names for key in _OBLIGATORY if key in self.hard and (names := _without(charge.spec, key))
        }
        self._unspecified.update(missing)
        demands = "; ".join(f"{key} for: {','.join(names)}" for key, names in missing.items())
        return f"failed quota: {self.quota.name}: must specify {demands}" if missing else None

    def unknown_status(self, charge: Charge) -> str | None:
        """The server has the quota's limits, and has yet to count what they meter."""
        metered = [key for key in self.quota.status.hard if resource_metered_by(key) == charge.resource]
        if self.used.keys() >= set(metered) or not self.covers(charge):
            return None
        return f"status unknown for quota: {self.quota.name}, resources: {','.join(sorted(metered))}"

    def excess(self, increase: Amounts) -> str | None:
        over = [key for key, room in zip(increase, self.room(increase), strict=True) if not room]
        self._exceeded.update(over)
        requested, used, limited = (
            ",".join(f"{key}={amounts[key]}" for key in over)
            for amounts in (increase, self._taken, self.hard)
        )
        if over:
            return (
                f"exceeded quota: {self.quota.name}, requested: {requested}, used: {used}, limited: {limited}"
            )
        return None

    def rows(self) -> tuple[QuotaRow, ...]:
        return tuple(map(self._row, self.hard))

    def _row(self, key: str) -> QuotaRow:
        asked, released, computed = self._asked[key], self._released[key], self.computed[key]
        used = self.used.get(key)
        total = self.used.get(key, computed).milli - released.milli + asked.milli
        return QuotaRow(
            key,
            None if used is None else str(used),
            # The same amount in another notation would look like a difference.
            str(used if used == computed else computed),
            str(self.hard[key]),
            str(asked),
            "exceeds" if key in self._exceeded or (asked and total > self.hard[key].milli) else "fits",
            str(released) if released else None,
            key in self._unspecified,
        )


class Ledger:
    """Every quota must admit an object, and only then does any of them count it."""

    def __init__(self, quotas: Iterable[ResourceQuota], existing: Sequence[Charge]) -> None:
        self.accounts = [Account(quota, existing) for quota in sorted(quotas, key=lambda quota: quota.name)]

    def ask(self, charge: Charge, previous: Charge | None = None, times: int = 1) -> None:
        """Add to what the candidates want, whether or not they come to be tried."""
        for account in self.accounts:
            account.ask(account.increase(charge, previous), times)

    def room(self, charge: Charge, wanted: int, previous: Charge | None = None) -> int:
        rooms = (
            room for account in self.accounts for room in account.room(account.increase(charge, previous))
        )
        return min([wanted, *rooms])

    def admit(self, charge: Charge, previous: Charge | None = None, times: int = 1) -> tuple[int, str | None]:
        """How many get in, and why the next does not."""
        if not times:
            return 0, None
        increases = [(account, account.increase(charge, previous)) for account in self.accounts]
        if previous is None or any(increase for _, increase in increases):
            refusals = [
                account.missing_amounts(charge) or account.unknown_status(charge) for account in self.accounts
            ]
            if any(refusals):
                return 0, next(filter(None, refusals))
        admitted = self.room(charge, times, previous)
        for account, increase in increases:
            account.take(increase, admitted)
        refusals = [account.excess(increase) for account, increase in increases if admitted < times]
        return admitted, next(filter(None, refusals), None)

    def release(self, charge: Charge) -> None:
        for account in self.accounts:
            account.release(charge)


def _holds(rule: ScopeRule, value: str | None) -> bool:
    if rule.operator in ("In", "NotIn"):
        return (value in rule.values) == (rule.operator == "In")
    return (value is not None) == (rule.operator == "Exists")


def _without(spec: PodSpec, key: str) -> list[str]:
    """Any pod-level amount lifts the obligation from all the containers."""
    if spec.resources.requests or spec.resources.limits:
        return []
    side, _, resource = key.rpartition(".")
    return sorted(
        container.name
        for container in spec.all_containers
        if resource not in container.resources.side("limits" if side == "limits" else "requests")
    )
