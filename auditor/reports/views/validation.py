from collections.abc import Iterator

from auditor.model.resources import Limits, Requests, Resource
from auditor.model.result import Status
from auditor.model.validation import Validation, WorkloadBudget
from auditor.reports.text import counted
from auditor.reports.view import Cell, Table, View
from auditor.units.display import amount_text

_AMOUNTS = ("CPU request", "CPU limit", "Memory request", "Memory limit", "Pids limit")


def view(result: Validation) -> View:
    workloads = result.workloads
    if not workloads:
        return View("The files declare no workloads.")
    replicas = sum(workload.replicas for workload in workloads)
    each = tuple((row.name, row.dialect, *_cells(row.requests, row.limits)) for row in workloads)
    budgets = [
        (row.name, _replicas(row), *_cells(row.budget.requests, row.budget.limits)) for row in workloads
    ]
    if len(workloads) > 1:
        budgets.append(("Total", str(replicas), *_totals(result)))
    notes = ["These are declared amounts. `auditor run` and `auditor scan` show whether they are enforced."]
    if any(workload.every_node for workload in workloads):
        notes.insert(0, "A workload that runs on every node is counted once.")
    verdict = "Valid" if result.exit_status == Status.HOLDS else "Read, with findings"
    return View(
        f"{verdict}: {counted(len(workloads), 'workload')}, {counted(replicas, 'replica')}.",
        (
            Table("Each replica", ("Workload", "Dialect", *_AMOUNTS), each),
            Table("Budget", ("Workload", "Replicas", *_AMOUNTS), tuple(budgets)),
        ),
        tuple(notes),
    )


def _totals(result: Validation) -> Iterator[Cell | str]:
    """A limit that only some replicas have is added up over those, and the others are counted."""
    running = [row for row in result.workloads if row.replicas]
    budgets = [_amounts(row.budget.requests, row.budget.limits) for row in running]
    for column, (resource, total) in enumerate(_amounts(result.total.requests, result.total.limits)):
        amounts = [budget[column][1] for budget in budgets]
        if total is None and any(amounts):
            lacking = sum(
                row.replicas for row, amount in zip(running, amounts, strict=True) if amount is None
            )
            yield f"{amount_text(resource, sum(filter(None, amounts)))}, and {lacking:,} without a limit"
        else:
            yield _cell(resource, total)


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
