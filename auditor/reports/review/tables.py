"""The tables of a review."""

from auditor.model.record import Record
from auditor.model.resources import CORE_RESOURCES, Resource
from auditor.naming import listed
from auditor.reports.review import hosts, wording
from auditor.reports.review.capacity import SIZED_RESOURCES, Load, path_loads
from auditor.reports.review.groups import Group
from auditor.reports.review.projects import Project
from auditor.reports.review.rows import rows_of
from auditor.reports.text import counted
from auditor.reports.view import MARKS, Cell, Lines, Section, Table, Tone
from auditor.units.display import amount_text

_MOST_NAMES = 12


def columns_table(groups: list[Group], *, only_trouble: bool = False) -> Table:
    return Table("", wording.COLUMNS, (), tuple(_section(group, only_trouble) for group in groups))


def _section(group: Group, only_trouble: bool) -> Section:
    placement = wording.placement_cell(group)
    heading = f"{MARKS[group.tone]} {wording.title(group)} {wording.subtitle(group)}"
    rows = rows_of(group, with_usage=not only_trouble)
    if only_trouble:
        rows = [row for row in rows if row.runtime.tone in ("bad", "warn")]
    return Section(
        Cell(heading.rstrip(), "plain" if group.tone == "dim" else group.tone),
        tuple((row.declared, None if index else placement, row.runtime) for index, row in enumerate(rows)),
    )


def projects_table(projects: list[Project], most: int) -> Table:
    if len(projects) > most:
        rest = projects[most - 1 :]
        groups = [group for project in rest for group in project.groups]
        projects = [*projects[: most - 1], Project(f"{len(rest):,} more", groups)]
    first = "Namespace" if any(each.groups[0].first.namespace for each in projects) else "Project"
    rows = tuple(
        (
            Cell(
                f"{MARKS[each.tone]} {each.name}", each.tone, note=_names(each) if len(projects) < 3 else ""
            ),
            f"{each.replicas:,}",
            each.limits_text,
            Cell(f"{each.troubled:,}", each.tone if each.troubled else "dim"),
            Cell(f"{each.without_limits:,}", "plain" if each.without_limits else "dim"),
        )
        for each in projects
    )
    return Table("", (first, "Containers", "Limits enforced", "Problems", "No limits"), rows)


def _names(project: Project) -> str:
    return listed((group.first.workload.rpartition("/")[2] for group in project.groups), _MOST_NAMES, ", ")


def totals_table(records: dict[str, Record]) -> Table:
    """Empty where all that is declared is enforced, which the headline says."""
    loads = path_loads(records)
    resources = [resource for resource in CORE_RESOURCES if any(ld.sums[resource].declared for ld in loads)]
    if all(sums.held == sums.declared for load in loads for sums in load.sums.values()):
        loads = []
    rows = tuple(
        (Cell(hosts.label(load) or "scan"), *(_total(load, each) for each in resources)) for load in loads
    )
    columns = ("Path", *(hosts.TITLES[resource] for resource in resources))
    return Table("Enforced, of the total declared", columns, rows)


def _total(load: Load, resource: Resource) -> Cell:
    sums = load.sums[resource]
    if not sums.declared:
        return Cell("none declared", "dim")
    held, declared = (wording.sum_text(resource, amount) for amount in (sums.held, sums.declared))
    if held == declared and sums.held != sums.declared:
        held, declared = (amount_text(resource, amount) for amount in (sums.held, sums.declared))
    return Cell(f"{held} of {declared}", "good" if sums.held == sums.declared else "bad")


def hosts_table(loads: list[Load], most: int | None = None) -> Table:
    """Of a run, only the nodes that are too small."""
    loads = [load for load in loads if load.path == "scan" or hosts.overcommitted(load)]
    cut = most - 1 if most and len(loads) > most else len(loads)
    rows = [_host_row(load) for load in loads[:cut]]
    if rest := loads[cut:]:
        unread = sum(hosts.error_of(load) is not None for load in rest)
        name = Cell(f"{len(rest):,} more", note=f"{unread:,} could not be read" if unread else "")
        containers = f"{sum(load.containers for load in rest):,}"
        rows.append((name, containers, *(_fullest(rest, each) for each in SIZED_RESOURCES)))
    columns = ("Host", "Containers", "CPU limits, of capacity", "Memory limits, of capacity")
    return Table("", columns, tuple(rows))


def _host_row(load: Load) -> tuple[Cell | str, ...]:
    if (error := hosts.error_of(load)) is not None:
        return hosts.label(load), Cell("could not be read", "warn", note=error), "", ""
    return hosts.label(load), f"{load.containers:,}", *(_limits(load, each) for each in SIZED_RESOURCES)


def _fullest(loads: list[Load], resource: Resource) -> Cell:
    shares = [hosts.share_of(load, resource) for load in loads]
    if over := sum(share > 1 for share in shares):
        return Cell(f"{counted(over, 'host')} overcommitted", "warn")
    known = all(hosts.capacity_of(load, resource) for load in loads)
    return Cell(f"at most {max(shares):.0%}{'' if known else ', where known'}")


def _limits(load: Load, resource: Resource) -> Cell:
    sums, capacity = load.sums[resource], hosts.capacity_of(load, resource)
    share = hosts.share_of(load, resource)
    text = wording.sum_text(resource, hosts.limits_of(load, resource))
    notes = [
        "capacity not known" if capacity is None else "overcommitted" if share > 1 else "",
        f"{sums.uncapped:,} without a limit" if sums.uncapped else "",
        f"{wording.sum_text(resource, sums.unverified)} not verified" if sums.unverified else "",
    ]
    if capacity is None:
        return Cell(text, note=Lines.of(notes))
    tone: Tone = "warn" if share > 1 else "plain"
    return Cell(f"{text} of {wording.sum_text(resource, capacity)}", tone, share, Lines.of(notes))


def leftovers_table(records: dict[str, Record]) -> Table:
    rows = tuple(
        (owned.kind, owned.id, Cell(wording.absence_text(owned), "bad", note=owned.detail or ""))
        for record in records.values()
        for owned in record.cleanup.objects
        if not owned.absent
    )
    return Table("Not confirmed as removed", ("Kind", "ID", "State"), rows)
