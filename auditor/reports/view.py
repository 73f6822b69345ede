"""What a result shows, before any format is chosen. Every string in it is plain text, never markup."""

from typing import Literal

from msgspec import Struct

Tone = Literal["plain", "good", "bad", "warn", "dim"]


class Cell(Struct, frozen=True):
    # May have several lines.
    text: str
    tone: Tone = "plain"
    # A share of a whole, drawn as a bar beside the text. Above 1 it is overcommitted.
    bar: float | None = None


class Table(Struct, frozen=True):
    title: str
    columns: tuple[str, ...]
    rows: tuple[tuple[Cell | str, ...], ...]


class View(Struct, frozen=True):
    """A format adds the result's own errors and findings, and takes the headline's tone from its status."""

    headline: str
    tables: tuple[Table, ...] = ()
    notes: tuple[str, ...] = ()
