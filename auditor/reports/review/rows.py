"""A group's limits, with what was declared beside what was found."""

from typing import NamedTuple

from auditor.judge.policy import Ruling
from auditor.model.observation import Check
from auditor.model.resources import Resource
from auditor.reports.review import usage, wording
from auditor.reports.review.groups import Group
from auditor.reports.view import Cell, Lines


class Row(NamedTuple):
    declared: Cell
    runtime: Cell
    check: Check | None = None
    # Those that it is about.
    resources: tuple[Resource, ...] = ()


def rows_of(group: Group, *, with_usage: bool = True) -> list[Row]:
    # Limits that nobody set and nobody asked for share one row.
    quiet = [ruling for ruling in group.rulings if _is_plainly_unlimited(ruling, group)]
    rows = [
        Row(
            wording.declared_cell(ruling.check, group.first),
            _runtime_cell(ruling, group, with_usage),
            ruling.check,
            (ruling.check.resource,),
        )
        for ruling in group.rulings
        if ruling not in quiet and not _is_idle(ruling.check)
    ]
    if quiet:
        unset = tuple(ruling.check.resource for ruling in quiet)
        used = (usage.group_text(group, ruling.check.resource, named=True) for ruling in quiet if with_usage)
        runtime = Cell(wording.verdict_text(quiet[0]), "dim", note=Lines.of(used))
        rows.append(Row(Cell(f"no {'/'.join(unset)} limit", "dim"), runtime, None, unset))
    state = wording.state_text(group.first)
    if state and group.first.observation.state == "running":
        # A finding gives the reason once for the whole host, and a configured limit's row says the rest.
        said = any(check.verdict == "configured" for check in group.first.checks)
        state = "" if said else "kernel not read"
    if state or not rows:
        rows.append(Row(Cell(""), Cell(state or "nothing was checked", "warn")))
    return rows


def _is_idle(check: Check) -> bool:
    """Nothing was declared and nothing runs, so the row for the container's state says it all."""
    return check.verdict in ("not-running", "unchecked") and check.values.get("declared") is None


def _is_plainly_unlimited(ruling: Ruling, group: Group) -> bool:
    check = ruling.check
    return (
        check.verdict == "unlimited"
        and ruling.outcome == "no-limit"
        and check.shared_cap is None
        and not any(check.values.values())
        and not wording.declared_cell(check, group.first).note
    )


def _runtime_cell(ruling: Ruling, group: Group, with_usage: bool) -> Cell:
    check = ruling.check
    text, reading = wording.verdict_text(ruling), ""
    # A scan may have thousands of rows that are in order, so each of those keeps to one line.
    if group.record.kind != "scan" or check.verdict not in ("enforced", "unlimited"):
        reading = wording.reading_text(check, group)
    elif check.values.get("kernel") != check.values.get("declared") and check.verdict == "enforced":
        reading = f"kernel {wording.hop_texts(check).get('kernel')}"
    notes = reading, wording.shared_cap_text(check), wording.probe_text(check)
    text = ", ".join(filter(None, (text, usage.group_text(group, check.resource) if with_usage else "")))
    return Cell(text, group.tone_of(ruling), note=Lines.of(notes))
