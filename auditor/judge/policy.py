"""The only place that says what passes."""

from collections.abc import Iterable

from auditor.model.result import Finding, Status

_PRECEDENCE = (Status.LEFT_BEHIND, Status.BAD_INPUT, Status.FINDING, Status.COULD_NOT_CHECK)


def worst(statuses: Iterable[Status]) -> Status:
    present = set(statuses)
    return next((status for status in _PRECEDENCE if status in present), Status.HOLDS)


def status_of(findings: Iterable[Finding], *, fail_on_warning: bool = False) -> Status:
    by_severity = {
        "error": Status.FINDING,
        "unchecked": Status.COULD_NOT_CHECK,
        "warning": Status.FINDING if fail_on_warning else Status.HOLDS,
        "info": Status.HOLDS,
    }
    return worst(by_severity[finding.severity] for finding in findings)
