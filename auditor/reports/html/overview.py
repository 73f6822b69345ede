"""What the page of a review has that the terminal's has not."""

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import NamedTuple

from markupsafe import Markup

from auditor.model.result import Result
from auditor.naming import listed, name_of
from auditor.reports.html import data
from auditor.reports.html.trend import Trends, trends_of
from auditor.reports.review import Review, hosts, tables, usage
from auditor.reports.review.projects import Project, projects_of
from auditor.reports.text import counted
from auditor.reports.view import Table, Tone
from auditor.reports.views.record import RecordView

_MOST_SUGGESTIONS = 20


class Figure(NamedTuple):
    text: str
    label: str
    tone: Tone


class Action(NamedTuple):
    """Something to do that no finding tells of."""

    tone: Tone
    title: str
    text: str
    fix: str


class Overview(NamedTuple):
    figures: list[Figure]
    actions: list[Action]
    projects: Sequence[Project]
    trends: Trends
    tables: list[Table]
    rows: Markup
    observations: Markup


def overview_of(result: Result, view: RecordView) -> Overview:
    projects = view.projects or projects_of(view.groups)
    trends = trends_of(result.records if isinstance(result, Review) else ())
    with ThreadPoolExecutor(1) as meanwhile:
        # They are most of the page, and seldom read.
        observations = meanwhile.submit(data.deflated, data.observations(projects))
        return Overview(
            _figures(view, projects) if projects else [],
            _actions(result, view),
            projects,
            trends,
            [_suggestions(view), tables.totals_table(view.records)],
            data.rows(projects, view.advice, trends),
            observations.result(),
        )


def _figures(view: RecordView, projects: Sequence[Project]) -> list[Figure]:
    limits, enforced = sum(each.limits for each in projects), sum(each.enforced for each in projects)
    troubled, bare = sum(each.troubled for each in projects), sum(each.without_limits for each in projects)
    worst = projects[0].tone if troubled else "plain"
    figures = [
        Figure(f"{enforced:,} of {limits:,}", "limits enforced", worst if enforced < limits else "plain"),
        Figure(
            f"{troubled:,} of {sum(each.replicas for each in projects):,}", "containers with a problem", worst
        ),
        Figure(f"{bare:,}", "without any limit", "plain"),
    ]
    if sized := {load.node for load in view.loads if hosts.capacity_of(load, "memory")}:
        over = {load.node for load in view.loads if hosts.overcommitted(load)}
        figures.append(
            Figure(f"{len(over):,} of {len(sized):,}", "hosts overcommitted", "warn" if over else "plain")
        )
    return figures


def _actions(result: Result, view: RecordView) -> list[Action]:
    actions = []
    if overcommit := hosts.overcommit_text(view.loads):
        text = f"{overcommit}, so not all containers there can reach their limits at once."
        fix = "Lower the limits that are far above their use, move workloads, or add capacity."
        actions.append(Action("warn", "Limits add up to more than the host has", text, fix))
    bare = [group for group in view.groups if group.has_no_limits]
    if bare and not any(each.code in ("limit-required", "nothing-checked") for each in result.findings):
        count = counted(sum(len(group.replicas) for group in bare), "container")
        text = f"Each can take all of its host: {listed(name_of(each.first) for each in bare)}."
        fix = "Give each a memory limit, and keep it so with `--require memory`."
        actions.append(Action("dim", f"{count} without limits", text, fix))
    return actions


def _suggestions(view: RecordView) -> Table:
    """Each is beside its limit too."""
    suggested = [each for each in view.advice if each.suggested]
    suggested.sort(
        key=lambda each: -abs((each.limit or 0) - (each.suggested.amount if each.suggested else 0))
    )
    table = usage.suggestions_table(suggested[:_MOST_SUGGESTIONS])
    if len(suggested) <= _MOST_SUGGESTIONS:
        return table
    return Table(
        f"The {_MOST_SUGGESTIONS} largest of {len(suggested):,} suggestions", table.columns, table.rows
    )
