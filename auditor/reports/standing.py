"""How a result stands, and its findings in the order that they matter: the same in every format."""

from collections.abc import Iterable
from typing import NamedTuple

from auditor.model.record import DryRun
from auditor.model.result import SEVERITIES, Finding, Result, Severity, Status
from auditor.reports.view import Tone, View

MARKS: dict[Tone, str] = {"good": "✓", "bad": "✗", "warn": "!", "dim": "·", "plain": "·"}
SEVERITY_TONES: dict[Severity, Tone] = {"error": "bad", "unchecked": "warn", "warning": "warn", "info": "dim"}

_STANDINGS: dict[Status, tuple[str, Tone]] = {
    Status.HOLDS: ("OK", "good"),
    Status.BAD_INPUT: ("BAD INPUT", "bad"),
    Status.FINDING: ("FAIL", "bad"),
    Status.COULD_NOT_CHECK: ("NOT CHECKED", "warn"),
    Status.LEFT_BEHIND: ("LEFT BEHIND", "bad"),
}


class Standing(NamedTuple):
    status: Status
    word: str
    tone: Tone


class Advice(NamedTuple):
    """Findings that share a code and a fix, so that the fix is said once."""

    severity: Severity
    code: str
    fix: str
    findings: list[Finding]


def standing_of(result: Result, view: View) -> Standing:
    status = result.exit_status if view.status is None else view.status
    word, tone = _STANDINGS[status]
    caveat = "NOTHING CHECKED" if isinstance(result, DryRun) else view.caveat
    if status is Status.HOLDS and caveat:
        return Standing(status, caveat, "warn")
    return Standing(status, word, tone)


def advice_of(findings: Iterable[Finding]) -> list[Advice]:
    grouped: dict[tuple[Severity, str, str], list[Finding]] = {}
    for finding in dict.fromkeys(findings):
        grouped.setdefault((finding.severity, finding.code, finding.fix), []).append(finding)
    advice = [Advice(*key, members) for key, members in grouped.items()]
    return sorted(advice, key=lambda item: SEVERITIES.index(item.severity))
