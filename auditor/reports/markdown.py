"""GitHub-flavoured Markdown, for a pull request or a job summary."""

import re
from collections.abc import Iterator, Sequence
from itertools import zip_longest

from auditor.model.result import Result
from auditor.reports import Screen, view_of
from auditor.reports.advice import Advice, advice_of
from auditor.reports.grid import bar_text
from auditor.reports.text import counted, place, printable, problem_text
from auditor.reports.view import (
    MARKS,
    SEVERITY_TONES,
    Cell,
    Table,
    View,
    as_cell,
    standing_of,
)

# GitHub drops a job summary of more than 1 MiB.
_MOST_BYTES = 1_000_000
_MOST_OPEN_ROWS = 25
# Inline markup anywhere, and a list or a heading at the start.
_MARKUP = re.compile(r"[\\`*_\[\]<>|&~$#]|^[-+=]|(?<=\d)[.)](?= )|:(?=//|[a-z_]+:)|(?<=www)\.")
_CODE = re.compile(r"(`[^`\n]+`)(?!`)")


def render(result: Result, screen: Screen) -> str:
    view = view_of(result)
    most = _MOST_BYTES
    while len((text := _page(result, view, most)).encode()) > _MOST_BYTES and most:
        most = min(most, text.count("\n")) // 2
    return text


def _page(result: Result, view: View, most: int) -> str:
    standing = standing_of(result, view)
    advice = advice_of(result.findings)
    blocks = [
        f"### {MARKS[standing.tone]} {standing.word}: {_escape(view.headline)}",
        "\n".join(_cut([f"- {_escape(problem_text(error))}" for error in result.errors], most, "error")),
        *_cut(["\n".join(_advice(item, most)) for item in advice], most, "finding"),
        *("\n".join(_table(table, most)) for table in view.tables if table.rows or table.sections),
        "\n".join(f"- {_prose(note)}" for note in view.notes),
    ]
    return "\n\n".join(filter(None, blocks)) + "\n"


def _cut(lines: list[str], most: int, noun: str) -> list[str]:
    if len(lines) <= most:
        return lines
    return [*lines[:most], f"\n_{counted(len(lines) - most, f'more {noun}')} left out: see `--format html`._"]


def _escape(text: str) -> str:
    # A backslash does not stop GitHub from notifying whoever `@name` names.
    return _MARKUP.sub(r"\\\g<0>", printable(text)).replace("@", "@<!-- -->").replace("\n", "<br>")


def _prose(text: str) -> str:
    """Keeps `code`, inside which nothing is markup."""
    parts = _CODE.split(printable(text))
    return "".join(part if index % 2 else _escape(part) for index, part in enumerate(parts))


def _advice(advice: Advice, most: int) -> Iterator[str]:
    yield f"**{MARKS[SEVERITY_TONES[advice.severity]]} {advice.severity}: {_escape(advice.code)}**\n"
    lines = []
    for finding in advice.findings:
        where = place(finding.file, finding.line)
        lines.append(f"- {_prose(finding.message)}{f' ({_escape(where)})' if where else ''}")
    yield from _cut(lines, most, "finding")
    if "\n" in advice.fix:
        yield "\nFix:\n"
        yield from (f"    {line}" for line in printable(advice.fix).split("\n"))
    elif advice.fix:
        yield f"\nFix: {_prose(advice.fix)}"
    if advice.commands:
        yield ""
        yield from _cut([f"    {command}" for command in advice.commands], most, "command")


def _table(table: Table, most: int) -> Iterator[str]:
    lead = [""] if table.sections else []
    rows = [_row([*lead, *(_cell(as_cell(cell)) for cell in row)]) for row in table.rows]
    for section in table.sections:
        columns = (_joined(column) for column in zip_longest(*section.rows))
        rows.append(_row([_cell(section.heading), *columns]))
    folded = len(rows) > _MOST_OPEN_ROWS
    if table.title:
        yield f"**{_escape(table.title)}**\n"
    if folded:
        yield f"<details><summary>{counted(len(rows), 'row')}</summary>\n"
    header = [*lead, *map(_escape, table.columns)]
    yield _row(header)
    yield _row(["---"] * len(header))
    yield from _cut(rows, most, "row")
    if folded:
        yield "\n</details>"


def _row(cells: Sequence[str]) -> str:
    return f"| {' | '.join(cells)} |"


def _joined(cells: Sequence[Cell | None]) -> str:
    return "<br>".join(_cell(cell) for cell in cells if cell and cell.text)


def _cell(cell: Cell) -> str:
    text = _escape(cell.text.strip())
    if text and cell.tone == "bad":
        text = f"<b>{text}</b>"
    if cell.bar is not None:
        text = f"`{bar_text(cell.bar)}` {text}"
    # On the same line, so that a limit stays level with its verdict.
    return f"{text} <sub>{_escape(cell.note.replace(chr(10), '; '))}</sub>" if cell.note else text
