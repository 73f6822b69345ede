"""What a result shows, before any format is chosen. Every string in it is plain text, never markup."""

from collections.abc import Iterable
from typing import Literal

from msgspec import Struct, structs

from auditor.model.result import Status
from auditor.reports.text import one_line

Tone = Literal["plain", "good", "bad", "warn", "dim"]


class Lines(str):
    """Text whose line breaks are a view's own. Empty parts are left out."""

    @classmethod
    def of(cls, parts: Iterable[str | None]) -> "Lines":
        return cls("\n".join(one_line(part) for part in parts if part))


class Cell(Struct, frozen=True):
    """A line break is spelt out unless it comes in `Lines`, so that no name can pose as a row."""

    text: str
    tone: Tone = "plain"
    # A share of a whole, drawn as a bar beside the text. Above 1 it is overcommitted.
    bar: float | None = None
    # Lesser detail, shown under the text.
    note: str = ""

    def __post_init__(self) -> None:
        for field, text in (("text", self.text), ("note", self.note)):
            if "\n" in text and not isinstance(text, Lines):
                structs.force_setattr(self, field, one_line(text))


class Section(Struct, frozen=True):
    """Rows under one heading. `None` leaves the room to the cell above."""

    heading: Cell
    rows: tuple[tuple[Cell | None, ...], ...]


class Table(Struct, frozen=True):
    title: str
    columns: tuple[str, ...]
    rows: tuple[tuple[Cell | str, ...], ...]
    sections: tuple[Section, ...] = ()


class View(Struct, frozen=True):
    """A format adds the result's own errors and findings, and takes the headline's tone from its status."""

    headline: str
    tables: tuple[Table, ...] = ()
    notes: tuple[str, ...] = ()
    # Set where the evidence may call for a worse status than the result states.
    status: Status | None = None
    # Stands for "OK" where only an option makes the status 0.
    caveat: str | None = None


def as_cell(cell: Cell | str) -> Cell:
    return Cell(cell) if isinstance(cell, str) else cell
