"""Usage against the limit, and suggested limits, in words."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from auditor.judge.usage import limit_of
from auditor.judge.wording import NAMES
from auditor.model.observation import Check
from auditor.model.resources import Resource
from auditor.model.usage import Advised, Usage
from auditor.naming import listed
from auditor.reports.review.groups import Group
from auditor.reports.text import one_line
from auditor.reports.view import Table
from auditor.units.display import amount_text, rough_amount_text


def _text(resource: Resource, used: Usage, limit: int | None) -> str:
    share = f" ({used.current / limit:.0%})" if limit else ""
    peak = f", peak {rough_amount_text(resource, used.peak)}" if used.peak else ""
    return f"{rough_amount_text(resource, used.current)}{share}{peak}"


def _verb(resource: Resource) -> str:
    return "averages" if resource == "cpu" else "uses"


def check_text(check: Check) -> str:
    return (
        f"{_verb(check.resource)} {_text(check.resource, check.usage, limit_of(check))}"
        if check.usage
        else ""
    )


class Busiest(NamedTuple):
    text: str
    used: Usage
    limit: int | None


def group_text(group: Group, resource: Resource, *, named: bool = False) -> str:
    most = busiest(group, resource, named=named)
    return most.text if most else ""


def busiest(group: Group, resource: Resource, *, named: bool = False) -> Busiest | None:
    """The most that any of its replicas uses."""
    checks = [check for each in group.replicas for check in each.checks if check.resource == resource]
    if not (used := [check.usage for check in checks if check.usage]):
        return None
    most, limit = used[0], limit_of(checks[0])
    if len(used) > 1:
        most = Usage(max(each.current for each in used), max(each.peak or 0 for each in used))
    lead = f"{resource}:" if named else _verb(resource)
    return Busiest(f"{lead} {_text(resource, most, limit)}", most, limit)


def _rows(advice: Sequence[Advised]) -> Iterator[tuple[str, str, str, str, str]]:
    for each in advice:
        if each.suggested:
            now, amount = (amount_text(each.resource, n) for n in (each.limit, each.suggested.amount))
            yield each.workload, each.resource, now, amount, each.suggested.basis


def suggestions_table(advice: Sequence[Advised]) -> Table:
    return Table("Suggestions", ("Workload", "Resource", "Limit", "Suggested", "Basis"), tuple(_rows(advice)))


def suggestion_lines(advice: Sequence[Advised]) -> list[str]:
    return [
        f"Suggested {resource} for {name}: {amount}. {basis}"
        for name, resource, _, amount, basis in _rows(advice)
    ]


def notes_of(advice: Sequence[Advised]) -> list[str]:
    thin: dict[tuple[Resource, str], list[str]] = {}
    for each in advice:
        if each.why_not:
            thin.setdefault((each.resource, each.why_not), []).append(each.workload)
    return [
        one_line(f"Nothing is suggested for the {NAMES[resource]} of {listed(names, 3)}: {reason}.")
        for (resource, reason), names in thin.items()
    ]
