"""Gauges in the text format that node_exporter's textfile collector reads."""

from collections import defaultdict
from collections.abc import Mapping
from contextlib import suppress
from datetime import datetime

from auditor.judge.policy import evaluate
from auditor.judge.usage import limit_of
from auditor.model.record import Record, Replica
from auditor.model.resources import Resource
from auditor.model.result import SEVERITIES, Result, Status
from auditor.model.usage import Suggestion
from auditor.naming import host_name, name_of
from auditor.reports import Screen
from auditor.reports.review import advice_in, records_of, status_shown
from auditor.reports.review.capacity import SIZED_RESOURCES, node_loads
from auditor.reports.text import printable
from auditor.units.display import NANO

_HELP = {
    "ok": "1 if the audit finished and passed, else 0.",
    "exit_status": "0 passed, 1 bad input, 2 a problem, 3 could not check, 4 clean-up is incomplete.",
    "errors": "Failures that kept the audit from doing its job.",
    "findings": "Findings, by severity.",
    "finding_codes": "Findings, by code.",
    "complete": "1 if the run or scan ran to its end, else 0.",
    "finished_timestamp_seconds": "When the run or scan ended.",
    "objects_remaining": "Objects that the audit made and did not see to be gone.",
    "host_up": "1 if the engine answered, else 0.",
    "checks": "Replicas with this verdict for this resource.",
    "node_cpu_cores": "CPU on a node: requested, declared, enforced by the kernel, and available.",
    "node_memory_bytes": "Memory on a node: requested, declared, enforced by the kernel, and available.",
    "node_uncapped_containers": "Containers with no cap of their own on this resource.",
    "container_cpu_cores": "A container's CPU: its mean use since it started, and its limit.",
    "container_memory_bytes": "A container's memory: working set, peak, limit and suggested limit.",
    "container_pids": "A container's processes and threads: current, peak, limit and suggested limit.",
}
_USAGE_GAUGES = {"cpu": "container_cpu_cores", "memory": "container_memory_bytes", "pids": "container_pids"}
_LABEL_ESCAPES = str.maketrans({"\\": r"\\", '"': r"\"", "\n": r"\n"})


class _Gauges:
    def __init__(self) -> None:
        self._series: dict[str, dict[str, float]] = {name: defaultdict(int) for name in _HELP}

    def add(self, name: str, value: float, /, **labels: str | None) -> None:
        """Equal labels add up, since one repeated series makes the collector drop the whole file."""
        pairs = (
            f'{key}="{printable(text).translate(_LABEL_ESCAPES)}"' for key, text in labels.items() if text
        )
        self._series[name][",".join(pairs)] += value

    def text(self) -> str:
        lines = []
        for name, series in self._series.items():
            if series:
                lines += [f"# HELP auditor_{name} {_HELP[name]}", f"# TYPE auditor_{name} gauge"]
                lines += [f"auditor_{name}{labels and f'{{{labels}}}'} {n}" for labels, n in series.items()]
        return "\n".join(lines) + "\n"


def render(result: Result, screen: Screen) -> str:
    records = records_of(result)
    status = status_shown(result)
    gauges = _Gauges()
    gauges.add("ok", status is Status.HOLDS and bool(records))
    gauges.add("exit_status", int(status))
    gauges.add("errors", len(result.errors))
    for severity in SEVERITIES:
        gauges.add(
            "findings", sum(finding.severity == severity for finding in result.findings), severity=severity
        )
    for finding in result.findings:
        gauges.add("finding_codes", 1, code=finding.code, severity=finding.severity)
    suggested = {(each.workload, each.resource): each.suggested for each in advice_in(result)}
    for source, record in records.items():
        _add_record(gauges, source, record)
        for replica in record.replicas:
            _add_usage(gauges, source, replica, suggested)
    _add_nodes(gauges, records)
    return gauges.text()


def _add_record(gauges: _Gauges, source: str, record: Record) -> None:
    gauges.add("complete", record.status == "complete", record=source)
    with suppress(ValueError):
        finished = datetime.fromisoformat(record.finished_at or "")
        gauges.add("finished_timestamp_seconds", int(finished.timestamp()), record=source)
    gauges.add("objects_remaining", sum(not owned.absent for owned in record.cleanup.objects), record=source)
    for host in record.engines:
        # By address, which a host keeps while it is down.
        name = host_name(host) if host.private else host.endpoint.url
        gauges.add("host_up", host.error is None, record=source, host=name)
    for replica, rulings in evaluate(record):
        for ruling in rulings:
            check = ruling.check
            gauges.add(
                "checks",
                1,
                record=source,
                path=replica.path,
                node=replica.placement.node,
                workload=name_of(replica),
                resource=check.resource,
                verdict=check.verdict,
                lost_at=check.lost_at,
                outcome=ruling.outcome,
            )


def _add_usage(
    gauges: _Gauges,
    source: str,
    replica: Replica,
    suggested: Mapping[tuple[str, Resource], Suggestion | None],
) -> None:
    name = name_of(replica)
    where = {"record": source, "node": replica.placement.node, "workload": name}
    for check in replica.checks:
        if check.usage is None:
            continue
        # What a series suggests for CPU is a request, which must not pass for a limit.
        suggestion = None if check.resource == "cpu" else suggested.get((name, check.resource))
        amounts = {
            "current": check.usage.current,
            "peak": check.usage.peak,
            "limit": limit_of(check),
            "suggested": suggestion.amount if suggestion else None,
        }
        for kind, amount in amounts.items():
            if amount is not None:
                value = amount / NANO if check.resource == "cpu" else amount
                gauges.add(
                    _USAGE_GAUGES[check.resource],
                    value,
                    **where,
                    container=replica.container_name,
                    amount=kind,
                )


def _add_nodes(gauges: _Gauges, records: dict[str, Record]) -> None:
    for load in node_loads(records):
        if load.host and load.host.error is not None:
            continue
        where = {"record": load.source, "path": load.path, "node": load.node}
        for resource in SIZED_RESOURCES:
            sums = load.sums[resource]
            amounts = {
                "requested": sums.requested,
                "declared": sums.declared,
                "enforced": sums.in_kernel,
                "available": load.available(resource),
            }
            for kind, amount in amounts.items():
                if amount is not None and resource == "cpu":
                    gauges.add("node_cpu_cores", amount / NANO, **where, amount=kind)
                elif amount is not None:
                    gauges.add("node_memory_bytes", amount, **where, amount=kind)
            gauges.add("node_uncapped_containers", sums.uncapped, **where, resource=resource)
