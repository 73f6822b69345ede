import os
from collections.abc import Callable, Iterator, Sequence

from msgspec.structs import replace

from auditor.judge.budgets import total_of
from auditor.model.resources import Limits, Requests, Resource
from auditor.model.result import Status
from auditor.model.validation import Validation, WorkloadBudget
from auditor.reports.text import counted
from auditor.reports.view import Cell, Table, View
from auditor.units.display import amount_text, rough_amount_text

_AMOUNTS = ("CPU request", "CPU limit", "Memory request", "Memory limit", "Pids limit")
_MOST_ROWS = 20


def view(result: Validation) -> View:
    workloads = result.workloads
    each = tuple((row.name, row.dialect, *_cells(row.requests, row.limits)) for row in workloads)
    budgets = [
        (row.name, _replicas(row), *_cells(row.budget.requests, row.budget.limits)) for row in workloads
    ]
    if len(workloads) > 1:
        budgets.append(("Total", *_sums(workloads, amount_text)))
    return _with_tables(
        result,
        Table("Each replica", ("Workload", "Dialect", *_AMOUNTS), each),
        Table("Budget", ("Workload", "Replicas", *_AMOUNTS), tuple(budgets)),
    )


def summary(result: Validation) -> View:
    """A gate shows every finding, so only the rows are summed up."""
    workloads = result.workloads
    if len(workloads) <= _MOST_ROWS:
        return view(result)
    folders: dict[str, list[WorkloadBudget]] = {}
    for row in workloads:
        folders.setdefault(os.path.dirname(row.file) or ".", []).append(row)  # noqa: PTH120 - for its speed
    groups = sorted(folders.items(), key=lambda group: -len(group[1]))
    if len(groups) > _MOST_ROWS:
        rest = groups[_MOST_ROWS - 1 :]
        groups[_MOST_ROWS - 1 :] = [(f"{len(rest):,} others", [row for _, rows in rest for row in rows])]
    if len(groups) > 1:
        groups.append(("Total", list(workloads)))
    sums = tuple((name, *_sums(rows, rough_amount_text)) for name, rows in groups)
    summed = _with_tables(result, Table("Budget", ("Folder", "Replicas", *_AMOUNTS), sums))
    return replace(summed, left_out=f"--all shows all {counted(len(workloads), 'workload')}.")


def _with_tables(result: Validation, *tables: Table) -> View:
    workloads = result.workloads
    if not workloads:
        return View("The files declare no workloads.")
    replicas = sum(workload.replicas for workload in workloads)
    notes = ["These are declared amounts. `auditor run` and `auditor scan` show whether they are enforced."]
    if any(workload.every_node for workload in workloads):
        notes.insert(0, "A workload that runs on every node is counted once.")
    verdict = "Valid" if result.exit_status == Status.HOLDS else "Read, with findings"
    headline = f"{verdict}: {counted(len(workloads), 'workload')}, {counted(replicas, 'replica')}."
    return View(headline, tables, tuple(notes))


def _sums(rows: Sequence[WorkloadBudget], text: Callable[[Resource, int], str]) -> Iterator[Cell | str]:
    """A limit that only some replicas have is added up over those, and the others are counted."""
    running, whole = [row for row in rows if row.replicas], total_of(rows)
    yield str(sum(row.replicas for row in rows))
    budgets = [_amounts(row.budget.requests, row.budget.limits) for row in running]
    for column, (resource, total) in enumerate(_amounts(whole.requests, whole.limits)):
        amounts = [budget[column][1] for budget in budgets]
        if total is None and any(amounts):
            lacking = sum(
                row.replicas for row, amount in zip(running, amounts, strict=True) if amount is None
            )
            yield f"{text(resource, sum(filter(None, amounts)))}, and {lacking:,} without a limit"
        else:
            yield _cell(resource, None) if total is None else text(resource, total)


def _replicas(workload: WorkloadBudget) -> str:
    return "1 a node" if workload.every_node else str(workload.replicas)


def _cells(requests: Requests, limits: Limits) -> Iterator[Cell | str]:
    return (_cell(resource, amount) for resource, amount in _amounts(requests, limits))


def _cell(resource: Resource, amount: int | None) -> Cell:
    return Cell(amount_text(resource, amount), "dim" if amount is None else "plain")


def _amounts(requests: Requests, limits: Limits) -> tuple[tuple[Resource, int | None], ...]:
    return (
        ("cpu", requests.nano_cpus),
        ("cpu", limits.nano_cpus),
        ("memory", requests.memory_bytes),
        ("memory", limits.memory_bytes),
        ("pids", limits.pids),
    )
