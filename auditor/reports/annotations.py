"""A result as remarks on lines of a repository, for the formats that a code host shows."""

import os
from functools import cache
from pathlib import Path
from typing import NamedTuple

from auditor.judge.catalogue import Rule
from auditor.model.result import SEVERITIES, Finding, Result, Status
from auditor.reports import view_of
from auditor.reports.text import one_line
from auditor.reports.view import standing_of

# These are no findings, and have no code of their own in any other format.
BAD_INPUT = Rule("bad-input", "error", "The input is not valid", "A file or an option could not be used.")
NOT_DONE = Rule(
    "not-done", "unchecked", "The job was not done", "Not all could be checked, so it is no pass."
)


class Annotations(NamedTuple):
    status: Status
    headline: str
    # Worst first, since a code host shows only the first few. Files are named from the repository's top.
    findings: list[Finding]


def annotations_of(result: Result) -> Annotations:
    view = view_of(result, summed=True)
    status, word, _ = standing_of(result, view)
    headline = one_line(f"{word}: {view.headline}")
    rule = BAD_INPUT if status is Status.BAD_INPUT else NOT_DONE
    findings = [rule(each.message, "", each.file, each.line, resource=each.field) for each in result.errors]
    findings += sorted(result.findings, key=lambda each: SEVERITIES.index(each.severity))
    failing = ("error", "unchecked", "warning") if status is Status.FINDING else ("error", "unchecked")
    if status is not Status.HOLDS and not any(each.severity in failing for each in findings):
        findings.insert(0, NOT_DONE(headline, ""))
    return Annotations(status, headline, findings)


def text_of(finding: Finding) -> str:
    lead = "Not checked: " if finding.severity == "unchecked" else ""
    lines = f"{lead}{finding.message}", finding.fix and f"Fix: {finding.fix}", finding.command
    return "\n".join(filter(None, lines))


def from_top(file: str | None) -> str | None:
    """Its path from the top of the repository, or from the working folder where there is none."""
    if file is None or file.startswith(("<stdin>", "/dev/")):
        return None
    return os.path.relpath(file, _top(Path.cwd()))


@cache
def _top(folder: Path) -> Path:
    return next((each for each in (folder, *folder.parents) if os.path.lexists(each / ".git")), folder)
