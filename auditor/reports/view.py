"""What a result shows, before any format is chosen. Every string in it is plain text, never markup."""

from collections.abc import Iterable
from typing import Literal, NamedTuple

from msgspec import Struct, structs

from auditor.judge.catalogue.usage import HURTING
from auditor.model.record import DryRun
from auditor.model.result import Finding, Result, Severity, Status
from auditor.reports.text import one_line

Tone = Literal["plain", "good", "bad", "warn", "dim"]

MARKS: dict[Tone, str] = {"good": "✓", "bad": "✗", "warn": "!", "dim": "·", "plain": "·"}
SEVERITY_TONES: dict[Severity, Tone] = {"error": "bad", "unchecked": "warn", "warning": "warn", "info": "dim"}

_STANDINGS: dict[Status, tuple[str, Tone]] = {
    Status.HOLDS: ("OK", "good"),
    Status.BAD_INPUT: ("BAD INPUT", "bad"),
    Status.FINDING: ("FAIL", "bad"),
    Status.COULD_NOT_CHECK: ("NOT CHECKED", "warn"),
    Status.LEFT_BEHIND: ("LEFT BEHIND", "bad"),
}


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
    # Stands for "OK" where the status is 0 and not all is well.
    caveat: str | None = None
    # `--all` would show more, so a long list may be cut short.
    summed: bool = False
    # Says what the tables leave out.
    left_out: str = ""
    # However short it is.
    ends_on_verdict: bool = False


class Standing(NamedTuple):
    status: Status
    word: str
    tone: Tone


def standing_of(result: Result, view: View) -> Standing:
    status = result.exit_status if view.status is None else view.status
    word, tone = _STANDINGS[status]
    caveat = "NOTHING CHECKED" if isinstance(result, DryRun) else view.caveat
    caveat = caveat or ("WARNING" if any(each.severity == "warning" for each in result.findings) else None)
    if status is Status.HOLDS and caveat:
        return Standing(status, caveat, "warn")
    return Standing(status, word, tone)


def hurting(findings: Iterable[Finding]) -> list[Finding]:
    """The warnings that a limit holds and still hurts."""
    return [each for each in findings if each.code in HURTING and each.severity == "warning"]


def distinct(findings: Iterable[Finding]) -> tuple[Finding, ...]:
    """Those that say the same of different containers become one."""
    alike: dict[Finding, list[str]] = {}
    for finding in findings:
        alike.setdefault(structs.replace(finding, containers=()), []).extend(finding.containers)
    return tuple(structs.replace(each, containers=tuple(dict.fromkeys(ids))) for each, ids in alike.items())


def as_cell(cell: Cell | str) -> Cell:
    return Cell(cell) if isinstance(cell, str) else cell
