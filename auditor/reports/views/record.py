"""The review of a run, a scan, or several: in full, or summed up to fit a screen."""

from collections.abc import Sequence

from msgspec.structs import replace

from auditor.model.record import Record
from auditor.model.result import Result
from auditor.model.usage import Advised
from auditor.reports.review import Review, advice_in, hosts, records_of, status_shown, tables, usage
from auditor.reports.review.capacity import Load
from auditor.reports.review.context import notes_on
from auditor.reports.review.groups import Group, groups_of
from auditor.reports.review.headline import caveat, headline
from auditor.reports.review.projects import Project, projects_of
from auditor.reports.text import counted
from auditor.reports.view import View

_MOST_ROWS = 10
# Of projects, hosts and suggestions, once rows are summed up.
_MOST_SUMS = 6


class RecordView(View, frozen=True, kw_only=True):
    """With what its tables are made from, for the page to draw in its own way."""

    records: dict[str, Record]
    groups: list[Group]
    loads: list[Load]
    advice: Sequence[Advised]
    # Only where the rows are summed up.
    projects: Sequence[Project] = ()


def view(result: Result) -> RecordView:
    return _in_full(_outline(result), None)


def summary(result: Result) -> RecordView:
    outline = replace(_outline(result), summed=True)
    groups, advice = outline.groups, outline.advice
    troubled = [group for group in groups if group.has_trouble]
    if max(len(troubled), len(groups) - len(troubled)) <= _MOST_ROWS:
        return _in_full(outline, _MOST_ROWS)
    projects = projects_of(groups)
    suggested = {each.workload for each in advice if each.suggested}
    doubted = [group for group in troubled if not group.only_hurts]
    unshown = len(doubted) - _MOST_ROWS
    hidden = (
        counted(len(groups), "row"),
        f" ({unshown:,} more like the first {_MOST_ROWS})" if unshown > 0 else "",
        f", and suggested limits for {counted(len(suggested), 'workload')}" if suggested else "",
    )
    shown = (
        tables.columns_table(doubted[:_MOST_ROWS], only_trouble=True),
        tables.projects_table(projects, _MOST_SUMS),
        tables.totals_table({name: each for name, each in outline.records.items() if each.kind == "run"}),
        tables.hosts_table(outline.loads, _MOST_SUMS),
        tables.leftovers_table(outline.records),
    )
    return replace(outline, tables=shown, left_out=f"--all shows all {''.join(hidden)}.", projects=projects)


def _outline(result: Result) -> RecordView:
    records = records_of(result)
    groups, loads = groups_of(records), hosts.hosts_of(records)
    overcommit = hosts.overcommit_text(loads)
    overlap = isinstance(result, Review) and result.records != tuple(records.values())
    return RecordView(
        headline(records, groups, overcommit),
        notes=notes_on(records, overlap=overlap),
        status=status_shown(result),
        caveat=caveat(groups) or ("WARNING" if overcommit else None),
        ends_on_verdict=True,
        records=records,
        groups=groups,
        loads=loads,
        advice=advice_in(result),
    )


def _in_full(outline: RecordView, most_hosts: int | None) -> RecordView:
    shown = (
        tables.columns_table(outline.groups),
        usage.suggestions_table(outline.advice),
        tables.totals_table(outline.records),
        tables.hosts_table(outline.loads, most_hosts),
        tables.leftovers_table(outline.records),
    )
    return replace(outline, tables=shown, notes=(*usage.notes_of(outline.advice), *outline.notes))
