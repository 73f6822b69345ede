"""What became of one limit."""

from typing import Literal

from auditor.model.drift import ChangeKind, Side
from auditor.model.observation import Check
from auditor.model.record import Replica
from auditor.model.resources import Amount, Resource

# `unverified` is the same by the engine's word alone, and `unset` is no limit in either record.
Outcome = ChangeKind | Literal["unchanged", "unverified", "still-lost", "unset"]

_BROKEN = ("missing", "different", "not-running")


def check_of(replica: Replica, resource: Resource) -> Check | None:
    return next((check for check in replica.checks if check.resource == resource), None)


def side_of(check: Check) -> Side:
    declared = check.values.get("declared")
    hop = next(reversed(check.values), None)
    if check.verdict in ("not-running", "unchecked") or hop is None:
        return Side(check.verdict, declared, None, None)
    in_effect = None if check.verdict in ("missing", "unlimited") else check.values[hop]
    return Side(check.verdict, declared, in_effect, hop)


def outcome_of(old: Check, new: Check) -> Outcome:
    before, after = side_of(old), side_of(new)
    if new.verdict == "unchecked":
        return "unchecked"
    if old.verdict == "unchecked":
        return "lost" if _is_lost(after) else "unchecked"
    if after.value is None:
        if _was_never_a_limit(before.value, new):
            return "unset"
        if before.value is not None or (_is_lost(after) and not _is_lost(before)):
            return "lost"
        return "still-lost" if _is_lost(after) else "unset"
    if before.value is None:
        if after.read_at != "kernel":
            return "unchecked"
        return "changed" if _is_lost(after) else "added"
    if not _same_amount(old, new) or (_is_lost(after) and not _is_lost(before)):
        return "changed"
    if after.read_at != "kernel":
        # What was wrong in the kernel cannot be called the same by the engine's word.
        return "unchecked" if old.lost_at == "kernel" else "unverified"
    return "still-lost" if _is_lost(after) else "unchanged"


def outcome_of_new(new: Check, *, siblings_had_it: bool) -> Outcome:
    """For a replica that the old record lacks."""
    side = side_of(new)
    if new.verdict == "unchecked":
        return "unchecked"
    if side.value is None:
        return "lost" if _is_lost(side) or siblings_had_it else "unset"
    if _is_lost(side):
        return "changed"
    return "added" if side.read_at == "kernel" else "unverified"


def _was_never_a_limit(amount: Amount, new: Check) -> bool:
    """Format 1 took a runtime's default for a limit, and so too one that caps nothing."""
    default = new.shared_cap.amount if new.shared_cap and new.shared_cap.set_by.endswith("default") else None
    return amount is not None and new.verdict == "unlimited" and amount in (default, *new.values.values())


def _is_lost(side: Side) -> bool:
    return side.verdict in _BROKEN and side.declared is not None


def _same_amount(old: Check, new: Check) -> bool:
    """Each layer rounds, and so amounts are compared at the last hop that both records read."""
    if old.verdict == new.verdict == "enforced" and old.values["declared"] == new.values["declared"]:
        return True
    if "kernel" in old.values and "kernel" in new.values:
        return old.values["kernel"] == new.values["kernel"]
    before, after = ([v for hop, v in check.values.items() if hop != "kernel"][-1:] for check in (old, new))
    return before == after
