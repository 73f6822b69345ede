"""Configuration: from every command that has findings."""

from auditor.judge.catalogue import Rule

# fmt: off
ENTRY_EXPIRED = Rule("entry-expired", "warning", "An acceptance has expired",
    "An entry of `accept` is past its `until`, so what it accepted counts again.")
ENTRY_UNUSED = Rule("entry-unused", "warning", "An entry matches nothing",
    "An entry of `accept` matches no finding of a command that could give its code, or names one that cannot"
    " be accepted. In a scan, a key of `limits` matches no container.")
