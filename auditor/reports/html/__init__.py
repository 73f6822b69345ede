"""One page that needs no network."""

import re
from base64 import b64encode
from hashlib import sha256
from pathlib import Path

from jinja2 import Environment, FileSystemLoader, StrictUndefined
from markupsafe import Markup, escape

from auditor import __version__
from auditor.judge.catalogue import rules
from auditor.model.result import Result
from auditor.reports import Screen, view_of
from auditor.reports.advice import kinds_of
from auditor.reports.html import pictures
from auditor.reports.html.overview import overview_of
from auditor.reports.review import hosts, wording
from auditor.reports.review.context import cleanup_text
from auditor.reports.text import counted, printable, problem_text
from auditor.reports.view import MARKS, SEVERITY_TONES, as_cell, standing_of
from auditor.reports.views.record import RecordView

_FOLDER = Path(__file__).parent
_CODE = re.compile(r"`([^`\n]+)`")


def render(result: Result, screen: Screen) -> str:
    view = view_of(result, summed=True)
    style, script = ((_FOLDER / name).read_text(encoding="utf-8") for name in ("page.css", "page.js"))
    return (
        _environment()
        .get_template("page.html")
        .render(
            result=result,
            view=view,
            standing=standing_of(result, view),
            kinds=kinds_of(result.findings),
            overview=overview_of(result, view) if isinstance(view, RecordView) else None,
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
        optimized=False,
        finalize=lambda value: printable(value) if type(value) is str else value,
    )
    helpers = (as_cell, cleanup_text, counted, problem_text, prose, rules)
    environment.globals |= {helper.__name__: helper for helper in helpers}
    environment.globals |= {
        "MARKS": MARKS,
        "SEVERITY_TONES": SEVERITY_TONES,
        "hosts": hosts,
        "pictures": pictures,
        "version": __version__,
        "wording": wording,
    }
    return environment


def prose(text: str) -> Markup:
    """Escaped, with what stands in backticks set as code."""
    return Markup(_CODE.sub(r"<code>\1</code>", str(escape(printable(text)))))


def _hash(source: str) -> str:
    return f"'sha256-{b64encode(sha256(source.encode()).digest()).decode()}'"
