"""The three columns as data, from which page.js draws only the rows that are looked at."""

import zlib
from base64 import b64encode
from collections.abc import Hashable, Sequence

import msgspec
from markupsafe import Markup

from auditor.model.resources import Resource
from auditor.model.usage import Advised
from auditor.naming import name_of
from auditor.reports.html import pictures
from auditor.reports.html.trend import Trends
from auditor.reports.review import usage, wording
from auditor.reports.review.groups import Group
from auditor.reports.review.projects import Project
from auditor.reports.review.rows import rows_of
from auditor.reports.text import printable
from auditor.reports.view import MARKS, Cell
from auditor.units.display import amount_text

_Cell = tuple[str, str, str]


class _Limit(msgspec.Struct):
    declared: _Cell
    runtime: _Cell
    resources: tuple[Resource, ...]
    hops: list[pictures.Hop]
    probe: tuple[pictures.Bar, pictures.Bar] | None


class _Shape(msgspec.Struct):
    """What many workloads may have in common, and so is worked out and stored once."""

    limits: list[_Limit]
    verdicts: list[str]
    declared: dict[Resource, int | str | None]


class _Use(msgspec.Struct, array_like=True):
    text: str
    # Shares of the limit, where there is one.
    current: float | None
    peak: float | None
    suggestion: str


class _Row(msgspec.Struct, array_like=True):
    name: str
    tone: str
    project: int
    shape: int
    placement: int
    replicas: int
    uses: dict[Resource, _Use]
    trend: str
    # What folding hides, so that the filter still finds it.
    search: str


def rows(projects: Sequence[Project], advice: Sequence[Advised], trends: Trends) -> Markup:
    suggestions = {
        (each.workload, each.resource): (
            f"Suggested: {amount_text(each.resource, each.suggested.amount)}. {each.suggested.basis}"
            if each.suggested
            else ""
        )
        for each in advice
    }
    shapes: dict[Hashable, tuple[int, _Shape]] = {}
    placements: dict[Hashable, tuple[int, _Cell]] = {}
    made = []
    for index, project in enumerate(projects):
        for group in project.groups:
            if (key := _shape_key(group)) not in shapes:
                shapes[key] = len(shapes), _shape(group)
            number, shape = shapes[key]
            if (where := tuple(each.placement for each in group.replicas)) not in placements:
                placements[where] = len(placements), _cell(wording.placement_cell(group))
            uses, trend = _uses(group, shape, suggestions), trends.line_of(group)
            title, place, count = wording.title(group), placements[where][0], len(group.replicas)
            made.append(
                _Row(title, group.tone, index, number, place, count, uses, trend, _search_text(group))
            )
    document = {
        "marks": MARKS,
        "shapes": [shape for _, shape in shapes.values()],
        "placements": [cell for _, cell in placements.values()],
        "rows": made,
    }
    # Only `<` can end a script element.
    return Markup(msgspec.json.encode(document).decode().replace("<", "\\u003c"))


def observations(projects: Sequence[Project]) -> bytes:
    """A line of JSON for each row."""
    return msgspec.json.Encoder().encode_lines(group.replicas for each in projects for group in each.groups)


def deflated(data: bytes) -> Markup:
    return Markup(b64encode(zlib.compress(data, 1)).decode())


def _cell(cell: Cell) -> _Cell:
    return str(printable(cell.text)), cell.tone, str(printable(cell.note))


def _shape_key(group: Group) -> Hashable:
    said = ((check.resource, wording.probe_text(check), *grounds.items()) for check, grounds in group.rulings)
    return group.likeness, group.hurt, group.record.kind, group.host.hops, *said


def _shape(group: Group) -> _Shape:
    limits = [
        _Limit(
            _cell(row.declared),
            _cell(row.runtime),
            row.resources,
            [hop._replace(name=printable(hop.name)) for hop in pictures.hops(row.check, group.host)]
            if row.check
            else [],
            pictures.probe_bars(row.check) if row.check else None,
        )
        for row in rows_of(group, with_usage=False)
    ]
    checks = [ruling.check for ruling in group.rulings]
    declared = {check.resource: check.values.get("declared") for check in checks}
    return _Shape(limits, [check.verdict for check in checks], declared)


def _uses(group: Group, shape: _Shape, suggestions: dict[tuple[str, Resource], str]) -> dict[Resource, _Use]:
    if group.first.observation.life is None:
        return {}
    uses, name = {}, name_of(group.first)
    for limit in shape.limits:
        for resource in limit.resources:
            if most := usage.busiest(group, resource, named=not limit.hops):
                current = round(most.used.current / most.limit, 3) if most.limit else None
                peak = round(most.used.peak / most.limit, 3) if most.limit and most.used.peak else None
                uses[resource] = _Use(most.text, current, peak, suggestions.get((name, resource), ""))
    return uses


def _search_text(group: Group) -> str:
    words = (
        word
        for replica in group.replicas
        for word in (replica.placement.node, replica.pod, replica.container_name, replica.container_id)
    )
    return " ".join(dict.fromkeys(filter(None, words)))
