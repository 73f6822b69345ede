"""Drift: from `diff`, which also passes on what only the new record found."""

from auditor.judge.catalogue import Rule

# fmt: off
DRIFT_LOST = Rule("drift-lost", "error", "A limit was lost",
    "A limit is not in effect in the new record, and was in the old one or should be.")
DRIFT_CHANGED = Rule("drift-changed", "error", "A limit changed",
    "A limit has another value, or is no longer as declared.")
DRIFT_UNCHECKED = Rule("drift-unchecked", "unchecked", "A change would not show",
    "One of the records did not read the limit from the kernel.")
DRIFT_INCOMPLETE = Rule("drift-incomplete", "unchecked", "The new record is incomplete",
    "The new record failed, was interrupted, or skipped a host or a workload.")
DRIFT_REMOVED = Rule("drift-removed", "warning", "A replica is gone",
    "A replica with limits is in the old record only.")
DRIFT_REVERSED = Rule("drift-reversed", "warning", "The records are in reverse order",
    "The old record was made after the new one.")
NOTHING_COMPARED = Rule("nothing-compared", "unchecked", "Nothing was compared",
    "No replica with a limit is in both records.")
DRIFT_UNLIMITED = Rule("drift-unlimited", "warning", "A new replica has no limits",
    "A replica that only the new record has runs with no limits.")
