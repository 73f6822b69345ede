"""The three-column review of a run, a scan, or several."""

from auditor.model.record import Record
from auditor.model.resources import CORE_RESOURCES, Resource
from auditor.model.result import Result
from auditor.reports.review import Review, advice_in, records_of, status_shown, usage, wording
from auditor.reports.review.capacity import SIZED_RESOURCES, Load, node_loads, path_loads
from auditor.reports.review.context import notes_of
from auditor.reports.review.groups import Group, groups_of
from auditor.reports.review.headline import caveat, headline
from auditor.reports.review.rows import rows_of
from auditor.reports.text import one_line
from auditor.reports.view import MARKS, Cell, Lines, Section, Table, Tone, View
from auditor.units.display import amount_text, rough_amount_text

_MOST_NOTED = 10
_TITLES = {"cpu": "CPU", "memory": "Memory", "pids": "Pids"}


def view(result: Result) -> View:
    records = records_of(result)
    groups = groups_of(records)
    advice = advice_in(result)
    return View(
        headline(records, groups),
        tables=(
            Table("", wording.COLUMNS, (), tuple(map(_section, groups))),
            usage.suggestions_table(advice),
            totals_table(records),
            _hosts(records),
            _leftovers(records),
        ),
        notes=(
            *_overlap_note(result, records),
            *usage.notes_of(advice),
            *(note for each in _noted(records).items() for note in notes_of(*each)),
        ),
        status=status_shown(result),
        caveat=caveat(groups),
    )


def _noted(records: dict[str, Record]) -> dict[str, Record]:
    """Of a long series, only the scans that still have a row, or that left something to clean up."""
    if len(records) <= _MOST_NOTED:
        return records
    return {
        source: each
        for source, each in records.items()
        if each.replicas or each.kind == "run" or not each.cleanup.verified
    }


def _overlap_note(result: Result, records: dict[str, Record]) -> tuple[str, ...]:
    if isinstance(result, Review) and result.records != tuple(records.values()):
        return ("Scans overlap: each container is shown once, as last seen. The findings are those of all.",)
    return ()


def _section(group: Group) -> Section:
    placement = wording.placement_cell(group)
    heading = f"{MARKS[group.tone]} {wording.title(group)} {wording.subtitle(group)}"
    return Section(
        Cell(heading.rstrip(), "plain" if group.tone == "dim" else group.tone),
        tuple(
            (row.declared, None if index else placement, row.runtime)
            for index, row in enumerate(rows_of(group))
        ),
    )


def totals_table(records: dict[str, Record]) -> Table:
    loads = path_loads(records)
    resources = [resource for resource in CORE_RESOURCES if any(ld.sums[resource].declared for ld in loads)]
    rows = tuple(
        (Cell(_label(load.path, load)), *(_total(load, each) for each in resources)) for load in loads
    )
    columns = ("Path", *(_TITLES[resource] for resource in resources))
    return Table("Enforced, of the total declared", columns, rows if resources else ())


def _total(load: Load, resource: Resource) -> Cell:
    sums = load.sums[resource]
    if not sums.declared:
        return Cell("none declared", "dim")
    held = rough_amount_text(resource, sums.held) if sums.held else "0"
    declared = rough_amount_text(resource, sums.declared)
    if held == declared and sums.held != sums.declared:
        held, declared = (amount_text(resource, amount) for amount in (sums.held, sums.declared))
    return Cell(f"{held} of {declared}", "good" if sums.held == sums.declared else "bad")


def _hosts(records: dict[str, Record]) -> Table:
    rows: list[tuple[Cell | str, ...]] = []
    for load in node_loads({source: record for source, record in records.items() if record.kind == "scan"}):
        name = _label(load.node, load)
        if load.host and load.host.error is not None:
            rows.append((name, Cell("could not be read", "warn", note=load.host.error), "", ""))
        else:
            rows.append((name, f"{load.containers:,}", *(_limits(load, each) for each in SIZED_RESOURCES)))
    return Table(
        "Sum of limits, against each host's capacity", ("Host", "Containers", "CPU", "Memory"), tuple(rows)
    )


def _limits(load: Load, resource: Resource) -> Cell:
    sums, available = load.sums[resource], load.available(resource)
    limits = sums.in_kernel + sums.unverified
    text = rough_amount_text(resource, limits) if limits else "0"
    notes = [
        "capacity not known" if available is None else "overcommitted" if limits > available else "",
        f"{sums.uncapped:,} without a limit" if sums.uncapped else "",
        f"{rough_amount_text(resource, sums.unverified)} not verified" if sums.unverified else "",
    ]
    note = Lines.of(notes)
    if available is None:
        return Cell(text, note=note)
    tone: Tone = "warn" if limits > available else "plain"
    return Cell(f"{text} of {rough_amount_text(resource, available)}", tone, limits / available, note)


def _label(name: str, load: Load) -> str:
    return one_line(f"{name} ({load.source})" if load.source else name)


def _leftovers(records: dict[str, Record]) -> Table:
    rows = tuple(
        (owned.kind, owned.id, Cell(wording.absence_text(owned), "bad", note=owned.detail or ""))
        for record in records.values()
        for owned in record.cleanup.objects
        if not owned.absent
    )
    return Table("Not seen to be gone", ("Kind", "ID", "State"), rows)
