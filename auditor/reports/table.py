"""For a terminal: the verdict, the findings, the tables, the notes, and the verdict where the eye lands."""

from collections.abc import Iterator
from functools import cache

from auditor.model.result import Finding, Result
from auditor.naming import listed, only
from auditor.reports import Screen, view_of
from auditor.reports.advice import Advice, Kind, Statement, commands_of, kinds_of
from auditor.reports.grid import Paint, table_lines, wrap
from auditor.reports.text import counted, one_line, problem_text
from auditor.reports.view import MARKS, SEVERITY_TONES, standing_of

_STYLES = {"plain": "", "good": "green", "bad": "red", "warn": "yellow", "dim": "dim", "title": "bold"}
# Of problems with one code, and of names and commands in one problem, where --all can show the rest.
_MOST = 10
_MOST_INFO = 3
_SCREEN_LINES = 24


def render(result: Result, screen: Screen) -> str:
    view = view_of(result, summed=not screen.every_row)
    standing = standing_of(result, view)
    paint = _painter() if screen.colour else lambda text, style: text
    width = screen.width

    def painted(text: str, style: str, indent: str = "") -> list[str]:
        return [paint(line, style) for line in wrap(text, width, "", indent)]

    verdict = painted(f"{standing.word}: {view.headline}", f"title {standing.tone}")
    blocks = [verdict]
    if not screen.errors_shown:
        blocks.append([line for error in result.errors for line in painted(problem_text(error), "bad", "  ")])
    for kind in kinds_of(result.findings):
        most = (_MOST_INFO if kind.severity == "info" else _MOST) if view.summed else None
        blocks += _kind_blocks(kind, most, width, paint)
    for table in view.tables:
        if table.rows or table.sections:
            title = painted(one_line(table.title), "title") if table.title else []
            blocks.append([*title, *table_lines(table, width, paint)])
    blocks.append(
        [line for note in (view.left_out, *view.notes) if note for line in wrap(note, width, "", "  ")]
    )
    if view.ends_on_verdict or sum(len(block) + 1 for block in blocks if block) > _SCREEN_LINES:
        blocks.append(verdict)
    return "\n\n".join("\n".join(block) for block in blocks if block) + "\n"


def _painter() -> Paint:
    from rich.style import Style

    @cache
    def style_of(names: str) -> Style:
        return Style.parse(" ".join(_STYLES[name] for name in names.split()).strip())

    return lambda text, names: style_of(names).render(text)


def _kind_blocks(kind: Kind, most: int | None, width: int, paint: Paint) -> Iterator[list[str]]:
    room = most
    rest: list[Finding] = []
    for advice in kind.advice:
        statements = advice.statements(most)
        shown = statements[:room]
        rest += (finding for each in statements[len(shown) :] for finding in each.findings)
        room = room and room - len(shown)
        if shown:
            yield list(_advice_lines(advice, shown, most, width, paint))
    if rest:
        tone = SEVERITY_TONES[kind.severity]
        names = listed(filter(None, (each.workload or each.node for each in rest)))
        text = f"{kind.severity} [{kind.code}] {len(rest):,} more{names and f', about {names}'}: see --all."
        yield [paint(line, tone) for line in wrap(one_line(text), width, f"{MARKS[tone]} ", "  ")]


def _advice_lines(
    advice: Advice, statements: list[Statement], most: int | None, width: int, paint: Paint
) -> Iterator[str]:
    tone = SEVERITY_TONES[advice.severity]
    shared_place = only(each.place for each in statements) or ""
    title = f"{advice.severity} [{advice.code}] {one_line(shared_place)}"
    yield from (paint(line, tone) for line in wrap(title, width, f"{MARKS[tone]} ", "  "))
    first, rest = ("  - ", "    ") if len(statements) > 1 else ("  ", "  ")
    for text, where, _ in statements:
        yield from wrap(
            one_line(f"{where}: {text}" if where and not shared_place else text), width, first, rest
        )
    if advice.fix:
        yield from wrap(f"Fix: {advice.fix}", width, "  ", "  ")
    commands = commands_of(finding for each in statements for finding in each.findings)
    # Never wrapped, so that it can be pasted.
    yield from (f"    {command}" for command in commands[:most])
    if most and len(commands) > most:
        yield from wrap(f"--all shows {counted(len(commands) - most, 'more command')}.", width, "  ", "  ")
