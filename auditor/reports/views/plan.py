from collections.abc import Callable
from itertools import groupby
from operator import attrgetter

from auditor.judge.catalogue.placement import RULE_NOT_MODELLED
from auditor.model.placement import Booking, NodeUse
from auditor.model.plan import Plan, PlannedReplica
from auditor.model.workload import Port
from auditor.reports.view import Cell, Lines, Table, View
from auditor.units.display import cpu_text, rough_bytes_text

# Past this many, a row stands for a workload and not for a replica.
_MOST_REPLICA_ROWS = 100


def view(plan: Plan) -> View:
    folded = len(plan.replicas) > _MOST_REPLICA_ROWS
    return View(
        _headline(plan),
        (
            _by_workload(plan) if folded else _by_replica(plan),
            _resource_table("CPU", plan.nodes, attrgetter("nano_cpus"), _signed_cpu_text),
            _resource_table("Memory", plan.nodes, attrgetter("memory_bytes"), rough_bytes_text),
        ),
        (*plan.notes, "--format json lists every replica, and why it has no node.") if folded else plan.notes,
    )


def _headline(plan: Plan) -> str:
    total = len(plan.replicas)
    if not total:
        return "There is no replica to place."
    placed = [replica for replica in plan.replicas if replica.node is not None]
    verb = "The planner places" if plan.strategy == "planner" else "Round-robin assigns"
    used = len({replica.node for replica in placed})
    text = (
        f"{verb} {len(placed):,} of {total:,} replica{'s' * (total > 1)} "
        f"on {used:,} of {len(plan.nodes):,} node{'s' * (len(plan.nodes) > 1)}"
    )
    if wrong := sum(replica.reason is not None for replica in placed):
        text += f", {wrong:,} of them wrongly"
    if any(finding.code == RULE_NOT_MODELLED.code for finding in plan.findings):
        text += ", with some rules left out"
    return f"{text}."


def _by_replica(plan: Plan) -> Table:
    rows = tuple(
        (
            replica.workload,
            str(replica.replica),
            Cell(replica.node or "unplaced", "bad" if replica.reason else "good"),
            Lines.of(map(_port_text, replica.ports)),
            Lines.of((replica.reason or "").split("; ")),
        )
        for replica in plan.replicas
    )
    columns = ("workload", "replica", "node", "host ports", "reason")
    shown = [column for column in range(len(columns)) if any(row[column] for row in rows)]
    return Table(
        "Placement", tuple(columns[n] for n in shown), tuple(tuple(row[n] for n in shown) for row in rows)
    )


def _by_workload(plan: Plan) -> Table:
    rows = tuple(
        _workload_row(name, list(replicas))
        for name, replicas in groupby(plan.replicas, attrgetter("workload"))
    )
    return Table("Placement", ("workload", "replicas", "nodes", "unplaced", "placed wrongly"), rows)


def _workload_row(name: str, replicas: list[PlannedReplica]) -> tuple[Cell | str, ...]:
    nodes = [replica.node for replica in replicas if replica.node is not None]
    unplaced = len(replicas) - len(nodes)
    wrong = sum(replica.reason is not None for replica in replicas) - unplaced
    failures = (Cell(f"{count:,}", "bad") if count else "0" for count in (unplaced, wrong))
    return (name, f"{len(replicas):,}", f"{len(set(nodes)):,}", *failures)


def _port_text(port: Port) -> str:
    address = (
        "" if port.host_ip is None else f"[{port.host_ip}]:" if ":" in port.host_ip else f"{port.host_ip}:"
    )
    mode = " (ingress)" if port.ingress else ""
    return f"{address}{port.public or 'none'}:{port.container}/{port.protocol}{mode}"


def _resource_table(
    title: str,
    nodes: tuple[NodeUse, ...],
    booking_of: Callable[[NodeUse], Booking],
    text: Callable[[int], str],
) -> Table:
    rows = []
    for node in nodes:
        booking = booking_of(node)
        overbooked = booking.headroom < 0
        overcommitted = booking.limits > booking.capacity
        rows.append(
            (
                node.name if node.status == "ready" else Cell(node.name, "dim", note=node.status),
                text(booking.capacity),
                Cell(
                    text(booking.requests),
                    "bad" if overbooked else "plain",
                    booking.requests / booking.capacity if booking.capacity else None,
                    f"{node.running:,} running" if node.running else "",
                ),
                Cell(text(booking.headroom), "bad" if overbooked else "warn" if overcommitted else "plain"),
                Cell(
                    text(booking.limits),
                    "warn" if overcommitted else "plain",
                    booking.overcommit,
                    f"+ {booking.unlimited:,} unlimited" if booking.unlimited else "",
                ),
                _overcommit(booking),
            )
        )
    return Table(title, ("node", "capacity", "requests", "headroom", "limits", "overcommit"), tuple(rows))


def _overcommit(booking: Booking) -> Cell:
    if booking.unlimited:
        return Cell("unbounded", "warn")
    if booking.limits <= booking.capacity:
        return Cell("none", "dim")
    return Cell(f"{booking.overcommit:.2f}x" if booking.overcommit else "unbounded", "warn")


def _signed_cpu_text(nano_cpus: int) -> str:
    return "-" * (nano_cpus < 0) + cpu_text(abs(nano_cpus))
