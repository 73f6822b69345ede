"""How the limits in effect differ between two records."""

from typing import Literal

from msgspec import Struct

from auditor.model.observation import Verdict
from auditor.model.resources import Amount, Resource
from auditor.model.result import Result

ChangeKind = Literal["lost", "changed", "unchecked", "removed", "added"]


class Side(Struct, frozen=True):
    """One limit in one record."""

    verdict: Verdict
    declared: Amount
    # The container's own limit, at the hop nearest to the kernel that was read.
    value: Amount
    # That hop. Unset where nothing was read of a running container.
    read_at: str | None


class Change(Struct, frozen=True, kw_only=True):
    kind: ChangeKind
    workload: str
    container: str | None
    path: str
    replica: int
    node: str | None
    resource: Resource
    # Unset where that record has no such replica.
    old: Side | None
    new: Side | None
    # The reason, where the new record accepts its finding about this limit.
    accepted: str | None = None


class Compared(Struct, frozen=True):
    file: str
    kind: Literal["run", "scan"]
    run_id: str
    started_at: str


class Drift(Result, frozen=True, kw_only=True):
    old: Compared
    new: Compared
    changes: tuple[Change, ...]
    # Limits that are the same in both.
    unchanged: int
    # Of those, the ones that are not as declared, and the ones that `--allow-unverified` let by.
    still_lost: int
    unverified: int
    # The new record's errors: those that no change above accounts for, and those that the old one had too.
    new_errors: int = 0
    old_errors: int = 0
    # The replicas that only the new record has, and that have no limit at all.
    new_without_limits: int = 0
