from collections import Counter

from auditor.model.drift import Change, ChangeKind, Compared, Drift, Side
from auditor.naming import listed, name_of
from auditor.reports.text import counted, one_line
from auditor.reports.view import MARKS, Cell, Table, Tone, View
from auditor.units.display import comparable_texts

# Worst first.
_KINDS: dict[ChangeKind, tuple[str, Tone]] = {
    "lost": ("lost", "bad"),
    "changed": ("changed", "bad"),
    "unchecked": ("not checked", "warn"),
    "removed": ("removed", "warn"),
    "added": ("added", "good"),
}


def view(drift: Drift) -> View:
    alike: dict[object, list[Change]] = {}
    for change in sorted(drift.changes, key=lambda change: list(_KINDS).index(change.kind)):
        key = change.kind, change.workload, change.container, change.path, change.resource
        alike.setdefault((*key, change.old, change.new), []).append(change)
    table = Table(
        "", ("Workload", "Replicas", "Limit", "Old", "New", "Change"), tuple(map(_row, alike.values()))
    )
    caveat = (
        "UNVERIFIED" if drift.unverified else "NO WORSE" if drift.still_lost or drift.old_errors else None
    )
    return View(_headline(drift), (table,), (_note("Old", drift.old), _note("New", drift.new)), caveat=caveat)


def _headline(drift: Drift) -> str:
    counts = Counter(change.kind for change in drift.changes)
    parts = [(counts[kind], words) for kind, (words, _) in _KINDS.items() if counts[kind]]
    if drift.unchanged or not parts:
        parts.append((drift.unchanged, "unchanged"))
    text = ", ".join(
        f"{count:,} {words}" if index else f"{counted(count, 'limit')} {words}"
        for index, (count, words) in enumerate(parts)
    )
    if drift.new_errors:
        text += f"; {counted(drift.new_errors, 'new error')}"
    if drift.new_without_limits:
        text += f"; {counted(drift.new_without_limits, 'new container')} without limits"
    if drift.still_lost:
        text += f"; {drift.still_lost:,} still not as declared"
    elif drift.old_errors:
        text += f"; {counted(drift.old_errors, 'error')} as before"
    if drift.unverified:
        text += f"; {drift.unverified:,} not verified in the kernel"
    return f"{text}."


def _row(changes: list[Change]) -> tuple[Cell | str, ...]:
    first = changes[0]
    words, tone = _KINDS[first.kind]
    numbers = sorted({change.replica for change in changes})
    nodes = [change.node for change in changes if change.node]
    texts = comparable_texts(first.resource, [side.value for side in (first.old, first.new) if side])

    def side_cell(side: Side | None) -> Cell:
        if side is None:
            return Cell("absent", "dim")
        if side.read_at is None:
            return Cell(side.verdict)
        return Cell(one_line(texts[side.value]), note="" if side.verdict == "unlimited" else side.verdict)

    return (
        Cell(
            one_line(name_of(first)), note="" if first.path == "scan" else one_line(f"through {first.path}")
        ),
        Cell(listed(map(str, numbers)), note=one_line(listed(nodes))),
        first.resource,
        side_cell(first.old),
        side_cell(first.new),
        Cell(f"{MARKS[tone]} {words}", tone),
    )


def _note(age: str, record: Compared) -> str:
    return one_line(f"{age}: {record.file}, {record.kind} {record.run_id}, {record.started_at}.")
