"""One page that needs no network."""

from base64 import b64encode
from hashlib import sha256
from pathlib import Path

import msgspec
from jinja2 import Environment, FileSystemLoader, StrictUndefined
from markupsafe import Markup

from auditor import __version__
from auditor.model.result import Result
from auditor.reports import Screen, view_of
from auditor.reports.html import pictures
from auditor.reports.review import advice_in, records_of, usage, wording
from auditor.reports.review.capacity import node_loads
from auditor.reports.review.context import cleanup_text
from auditor.reports.review.groups import Group, groups_of
from auditor.reports.review.rows import rows_of
from auditor.reports.text import counted, one_line, place, printable, problem_text
from auditor.reports.view import MARKS, SEVERITY_TONES, advice_of, as_cell, standing_of
from auditor.reports.views.record import totals_table

_FOLDER = Path(__file__).parent


def render(result: Result, screen: Screen) -> str:
    view = view_of(result)
    records = records_of(result)
    groups = groups_of(records)
    style, script = ((_FOLDER / name).read_text(encoding="utf-8") for name in ("page.css", "page.js"))
    return (
        _environment()
        .get_template("page.html")
        .render(
            result=result,
            view=view,
            standing=standing_of(result, view),
            advice=advice_of(result.findings),
            tables=[usage.suggestions_table(advice_in(result)), totals_table(records)]
            if records
            else view.tables,
            records=records,
            groups=groups,
            verdicts=sorted({ruling.check.verdict for group in groups for ruling in group.rulings}),
            loads=node_loads(records),
            observations=_observations(groups),
            style=Markup(style),
            script=Markup(script),
            policy=f"default-src 'none'; img-src data:; style-src {_hash(style)}; script-src {_hash(script)}",
        )
    )


def _environment() -> Environment:
    environment = Environment(
        loader=FileSystemLoader(_FOLDER),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
        finalize=lambda value: printable(value) if type(value) is str else value,
    )
    helpers = (as_cell, cleanup_text, counted, one_line, place, problem_text, rows_of, _search_text)
    environment.globals |= {helper.__name__.lstrip("_"): helper for helper in helpers}
    environment.globals |= {
        "MARKS": MARKS,
        "SEVERITY_TONES": SEVERITY_TONES,
        "pictures": pictures,
        "version": __version__,
        "wording": wording,
    }
    return environment


def _hash(source: str) -> str:
    return f"'sha256-{b64encode(sha256(source.encode()).digest()).decode()}'"


def _search_text(group: Group) -> str:
    """What folding hides, so that the filter still finds it."""
    words = (
        word
        for replica in group.replicas
        for word in (replica.path, replica.placement.node, replica.container_name, replica.container_id)
    )
    return " ".join(dict.fromkeys(filter(None, words)))


def _observations(groups: list[Group]) -> Markup:
    """JSON for a script element, which only `<` can end."""
    return Markup(msgspec.json.encode([group.replicas for group in groups]).decode().replace("<", "\\u003c"))
