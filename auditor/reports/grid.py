"""Lay out a table for a terminal. rich's own Table takes milliseconds for each row."""

from collections.abc import Callable, Iterator, Sequence
from functools import cache
from itertools import zip_longest

from rich.cells import cell_len, chop_cells

from auditor.reports.text import printable
from auditor.reports.view import Cell, Table, as_cell

Paint = Callable[[str, str], str]
# A line of text and the name of its style.
_Line = tuple[str, str]
_Row = Sequence[Cell | None]

_GAP = "  "
_BAR_WIDTH = 8
# A longer word, such as an ID, is cut before the table gives up its columns.
_LONGEST_WHOLE_WORD = 20


def wrap(text: str, width: int, first: str = "", rest: str = "") -> list[str]:
    """Safe lines of at most `width` cells, after the prefixes `first` and `rest`."""
    room = max(width - len(rest), 2)
    lines = [part for line in printable(text).split("\n") for part in _fold(line, room)]
    return [((rest if index else first) + line).rstrip() for index, line in enumerate(lines)]


def bar_text(share: float) -> str:
    if share > 1:
        return "█" * (_BAR_WIDTH - 1) + "▶"
    # Only nothing looks empty, and only the whole looks full.
    filled = min(max(round(share * _BAR_WIDTH), share > 0), _BAR_WIDTH - (share < 1))
    return "█" * filled + "░" * (_BAR_WIDTH - filled)


def table_lines(table: Table, width: int, paint: Paint) -> Iterator[str]:
    header = [Cell(column) for column in table.columns]
    blocks: list[tuple[Cell | None, Sequence[_Row]]] = [
        (None, [[as_cell(cell) for cell in row]]) for row in table.rows
    ]
    blocks += [(section.heading, section.rows) for section in table.sections]
    indent = _GAP if table.sections else ""
    widths = _widths([header, *(row for _, rows in blocks for row in rows)], width - len(indent))

    @cache
    def drawn(cell: Cell, room: int) -> tuple[str, ...]:
        return tuple(
            paint(text, style) + " " * (room - cell_len(text))
            for line, style in _lines(cell)
            for text in _fold(line, room)
        )

    if widths:
        for line in _side_by_side([header], widths, drawn):
            yield indent + paint(line, "title")
        yield indent + paint(_GAP.join("─" * room for room in widths), "dim")
    for index, (heading, rows) in enumerate(blocks):
        if index and not widths:
            yield ""
        if heading:
            yield from (paint(line, f"title {heading.tone}") for line in wrap(heading.text, width))
        if widths:
            yield from (indent + line for line in _side_by_side(rows, widths, drawn))
        else:
            yield from _stacked(table.columns, rows, width, paint)


def _fold(line: str, room: int) -> list[str]:
    if cell_len(line) <= room:
        return [line]
    words = line.lstrip(" ")
    indent = " " * min(len(line) - len(words), room // 2)
    room -= len(indent)
    lines: list[str] = []
    used = room
    for word in words.split(" "):
        size = cell_len(word)
        if used + 1 + size <= room:
            lines[-1] += f" {word}"
            used += 1 + size
        else:
            lines += chop_cells(word, room) if size > room else [word]
            used = cell_len(lines[-1])
    return [indent + line for line in lines]


def _lines(cell: Cell) -> list[_Line]:
    text = cell.text if cell.bar is None else f"{bar_text(cell.bar)} {cell.text}"
    lines: list[_Line] = [(line, cell.tone) for line in printable(text).split("\n")]
    return lines + [(line, "dim") for line in printable(cell.note).splitlines()]


def _widths(rows: Sequence[_Row], width: int) -> list[int] | None:
    """Narrow the widest columns until all fit. `None` where they cannot stand side by side."""
    columns = [
        {line for cell in set(column) if cell for line, _ in _lines(cell)} for column in zip_longest(*rows)
    ]
    room = width - len(_GAP) * (len(columns) - 1)
    widths = [min(max(map(cell_len, lines)), room) for lines in columns]
    words = [max((cell_len(word) for line in lines for word in line.split()), default=0) for lines in columns]
    floors = words if sum(words) <= room else [min(word, _LONGEST_WHOLE_WORD) for word in words]
    if sum(floors) > room:
        return None
    for _ in range(sum(widths) - room):
        spare = (index for index, floor in enumerate(floors) if widths[index] > floor)
        widths[max(spare, key=widths.__getitem__)] -= 1
    return widths


def _side_by_side(
    rows: Sequence[_Row], widths: list[int], drawn: Callable[[Cell, int], tuple[str, ...]]
) -> Iterator[str]:
    columns: list[list[str]] = [[] for _ in widths]
    for row in rows:
        starting = [
            (lines, cell, room) for lines, cell, room in zip(columns, row, widths, strict=False) if cell
        ]
        top = max((len(lines) for lines, _, _ in starting), default=0)
        for lines, cell, room in starting:
            lines += [" " * room] * (top - len(lines))
            lines += drawn(cell, room)
    for parts in zip_longest(*columns):
        yield _GAP.join([part or " " * room for part, room in zip(parts, widths, strict=True)]).rstrip()


def _stacked(columns: Sequence[str], rows: Sequence[_Row], width: int, paint: Paint) -> Iterator[str]:
    for row in rows:
        for name, cell in zip(columns, row, strict=False):
            for index, (line, style) in enumerate(_lines(cell) if cell and cell.text else ()):
                label = _GAP if index else name and f"{name}: "
                yield from (paint(text, style) for text in wrap(label + line, width))
