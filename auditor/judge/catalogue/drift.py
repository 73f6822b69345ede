"""Drift."""

from auditor.judge.catalogue import Rule

DRIFT_LOST = Rule(
    "drift-lost",
    "error",
    "",
    "A limit is not in effect in the new record, and was in the old one or should be.",
)
DRIFT_CHANGED = Rule("drift-changed", "error", "", "A limit has another value, or is no longer as declared.")
DRIFT_UNCHECKED = Rule(
    "drift-unchecked", "unchecked", "", "One of the records did not read the limit from the kernel."
)
DRIFT_INCOMPLETE = Rule(
    "drift-incomplete",
    "unchecked",
    "",
    "The new record failed, was interrupted, or skipped a host or a workload.",
)
DRIFT_REMOVED = Rule("drift-removed", "warning", "", "A replica with limits is in the old record only.")
DRIFT_REVERSED = Rule("drift-reversed", "warning", "", "The old record was made after the new one.")
NOTHING_COMPARED = Rule("nothing-compared", "unchecked", "", "No replica with a limit is in both records.")
DRIFT_UNLIMITED = Rule("drift-unlimited", "warning", "", "")
