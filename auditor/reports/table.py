"""For a terminal: the verdict, the findings, the tables, the notes."""

from collections.abc import Iterator
from functools import cache

from auditor.model.result import Result
from auditor.reports import Screen, view_of
from auditor.reports.grid import Paint, table_lines, wrap
from auditor.reports.text import one_line, place, problem_text
from auditor.reports.view import MARKS, SEVERITY_TONES, Advice, advice_of, standing_of

_STYLES = {"plain": "", "good": "green", "bad": "red", "warn": "yellow", "dim": "dim", "title": "bold"}


def render(result: Result, screen: Screen) -> str:
    view = view_of(result)
    standing = standing_of(result, view)
    paint = _painter() if screen.colour else lambda text, style: text
    width = screen.width

    def painted(text: str, style: str, indent: str = "") -> list[str]:
        return [paint(line, style) for line in wrap(text, width, "", indent)]

    blocks = [painted(f"{standing.word}: {view.headline}", f"title {standing.tone}")]
    if not screen.errors_shown:
        blocks.append([line for error in result.errors for line in painted(problem_text(error), "bad", "  ")])
    blocks += [list(_advice_lines(advice, width, paint)) for advice in advice_of(result.findings)]
    for table in view.tables:
        if table.rows or table.sections:
            title = painted(one_line(table.title), "title") if table.title else []
            blocks.append([*title, *table_lines(table, width, paint)])
    blocks.append([line for note in view.notes for line in wrap(note, width, "", "  ")])
    return "\n\n".join("\n".join(block) for block in blocks if block) + "\n"


def _painter() -> Paint:
    from rich.style import Style

    @cache
    def style_of(names: str) -> Style:
        return Style.parse(" ".join(_STYLES[name] for name in names.split()).strip())

    return lambda text, names: style_of(names).render(text)


def _advice_lines(advice: Advice, width: int, paint: Paint) -> Iterator[str]:
    tone = SEVERITY_TONES[advice.severity]
    places = {place(finding.file, finding.line) for finding in advice.findings}
    shared_place = places.pop() if len(places) == 1 else ""
    title = f"{advice.severity} [{advice.code}] {one_line(shared_place)}"
    yield from (paint(line, tone) for line in wrap(title, width, f"{MARKS[tone]} ", "  "))
    first, rest = ("  - ", "    ") if len(advice.findings) > 1 else ("  ", "  ")
    for finding in advice.findings:
        where = "" if shared_place else place(finding.file, finding.line)
        message = f"{where}: {finding.message}" if where else finding.message
        yield from wrap(one_line(message), width, first, rest)
    if advice.fix:
        yield from wrap(f"Fix: {advice.fix}", width, "  ", "  ")
    # Never wrapped, so that it can be pasted.
    yield from (f"    {command}" for command in advice.commands)
