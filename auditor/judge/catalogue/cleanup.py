"""Clean-up."""

from auditor.judge.catalogue import Rule

LEFT_BEHIND = Rule(
    "left-behind", "error", "", "An object of ours is still there, or could not be asked about."
)
NO_JOURNAL = Rule("no-journal", "error", "", "An object has our label, and its run has no journal here.")
LABEL_COPIED = Rule(
    "label-copied",
    "warning",
    "",
    "An object has the run's label, and the run did not make it. It was left alone.",
)
RUN_ALIVE = Rule(
    "run-alive", "info", "", "`cleanup` left a live run alone. `unchecked` where `--run` names it."
)
RECORD_CONTRADICTS_ITSELF = Rule(
    "record-contradicts-itself",
    "error",
    "",
    "A record's verdicts, clean-up or status do not follow from what it holds.",
)
