"""Clean-up: from `run`, `scan --agent`, `cleanup` and `verify`."""

from auditor.judge.catalogue import Rule

# fmt: off
LEFT_BEHIND = Rule("left-behind", "error", "Clean-up is incomplete",
    "Something that auditor created is still there, could not be checked, or looks like the run's with"
    " nothing to prove it. The status is 4.")
NO_JOURNAL = Rule("no-journal", "error", "A run has no journal",
    "An object has auditor's label, and its run has no journal here. The status is 4.")
LABEL_COPIED = Rule("label-copied", "warning", "Another object has the run's label",
    "An object has the run's label, and the run did not make it. It was left alone.")
RUN_ALIVE = Rule("run-alive", "info", "A run is still going",
    "`cleanup` left a live run alone. `unchecked` where `--run` names it.")
RECORD_CONTRADICTS_ITSELF = Rule("record-contradicts-itself", "error", "A record contradicts itself",
    "A record's verdicts, clean-up or status do not follow from what it holds.")
