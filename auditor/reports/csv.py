"""One flat table of exact amounts, for a spreadsheet."""

import csv
import io
from collections.abc import Iterator, Mapping
from typing import Any

import msgspec

from auditor.judge.catalogue.drift import DRIFT_CHANGED, DRIFT_LOST, DRIFT_REMOVED, DRIFT_UNCHECKED
from auditor.judge.policy import evaluate
from auditor.model.drift import Drift
from auditor.model.record import Record
from auditor.model.resources import Resource
from auditor.model.result import Result
from auditor.model.usage import Suggestion
from auditor.naming import name_of
from auditor.reports import Screen, view_of
from auditor.reports.review import advice_in, records_of, wording
from auditor.reports.review.groups import deployer_of
from auditor.reports.text import one_line, problem_text
from auditor.reports.view import standing_of

_Row = dict[str, object]

_FORMULA_STARTS = ("=", "+", "-", "@")
_OF_CHANGES = (DRIFT_LOST.code, DRIFT_CHANGED.code, DRIFT_UNCHECKED.code, DRIFT_REMOVED.code)
# The list in a result's JSON that gives the rows.
_LISTS = {"Validation": "workloads", "Plan": "replicas", "QuotaReview": "quotas", "Drift": "changes"}


def render(result: Result, screen: Screen) -> str:
    view = view_of(result, summed=True)
    records = records_of(result)
    suggested = {(each.workload, each.resource): each.suggested for each in advice_in(result)}
    rows = [row for record in records.values() for row in _checks(record, suggested)] or list(_listed(result))
    if records or isinstance(result, Drift):
        # A host that is down, say, has no row of its own to tell of it.
        told = _told_by_rows(result, records)
        rows += [
            {"findings": finding.code, "detail": finding.message, "command": finding.command}
            for finding in result.findings
            if finding.severity != "info" and finding.message not in told
        ]
    rows += [{"findings": each.code, "detail": each.message} for each in result.findings if each.accepted]
    rows += [{"detail": problem_text(error)} for error in result.errors]
    # Every row says how the whole stands, so that no selection of rows hides a failure.
    overall = standing_of(result, view).word
    rows = [{"result": overall, **row} for row in rows or [{"detail": view.headline}]]
    text = io.StringIO()
    writer = csv.DictWriter(text, list({name: None for row in rows for name in row}))
    writer.writeheader()
    writer.writerows({name: _inert(value) for name, value in row.items()} for row in rows)
    return text.getvalue()


def _told_by_rows(result: Result, records: dict[str, Record]) -> set[str]:
    """Their messages. A row has the codes of its own record only."""
    told = set()
    for record in records.values():
        shown = {replica.workload for replica in record.replicas if replica.checks}
        told |= {finding.message for finding in record.findings if finding.workload in shown}
    if isinstance(result, Drift):
        changed = {change.workload for change in result.changes}
        told |= {
            each.message for each in result.findings if each.workload in changed and each.code in _OF_CHANGES
        }
    return told


def _inert(value: object) -> object:
    if not isinstance(value, str):
        return str(value).lower() if isinstance(value, bool) else value
    return ("'" if value.lstrip().startswith(_FORMULA_STARTS) else "") + one_line(value)


def _checks(record: Record, suggested: Mapping[tuple[str, Resource], Suggestion | None]) -> Iterator[_Row]:
    codes: dict[tuple[str | None, ...], dict[str, None]] = {}
    commands: dict[tuple[str | None, str | None], str] = {}
    for finding in record.findings:
        for resource in finding.resource.split(",") if finding.resource else (None,):
            if finding.command:
                commands |= {(container, resource): finding.command for container in finding.containers}
            codes.setdefault((finding.workload, finding.path, resource), {})[finding.code] = None
    for replica, rulings in evaluate(record):
        runtime_hop = wording.runtime_hop(record.engines[replica.engine])
        requests = {"cpu": replica.requests.nano_cpus, "memory": replica.requests.memory_bytes}
        for ruling in rulings:
            check = ruling.check
            suggestion = suggested.get((name_of(replica), check.resource))
            subjects = [
                (replica.workload, path, resource)
                for path in (replica.path, None)
                for resource in (check.resource, None)
            ]
            yield {
                "run_id": record.run_id,
                "workload": replica.workload,
                "container": replica.container,
                "replica": replica.replica,
                "path": replica.path,
                "deployer": deployer_of(record, replica.path),
                "resource": check.resource,
                "request": requests.get(check.resource),
                "declared": check.values.get("declared"),
                "node": replica.placement.node,
                "assumed": replica.placement.assumed,
                "engine": check.values.get(runtime_hop, "not read"),
                "kernel": check.values.get("kernel", "not read"),
                "verdict": check.verdict,
                "lost_at": check.lost_at,
                "outcome": ruling.outcome,
                "shared_cap": wording.shared_cap_text(check),
                "probe": check.probe and check.probe.result,
                "probe_measured": check.probe and check.probe.measured,
                "findings": " ".join({code: None for key in subjects for code in codes.get(key, ())}),
                "container_id": replica.container_id,
                "detail": wording.state_text(replica),
                "command": commands.get((replica.container_id, check.resource)),
                "usage": check.usage and check.usage.current,
                "usage_peak": check.usage and check.usage.peak,
                "suggested": suggestion and suggestion.amount,
                "suggested_basis": suggestion and suggestion.basis,
            }


def _listed(result: Result) -> Iterator[_Row]:
    name = _LISTS.get(type(result).__name__)
    for item in msgspec.to_builtins(getattr(result, name)) if name else ():
        for inner in item.pop("rows", None) or [{}]:
            yield dict(_flat(item | inner))


def _flat(fields: dict[str, Any], prefix: str = "") -> Iterator[tuple[str, object]]:
    for name, value in fields.items():
        if isinstance(value, dict):
            yield from _flat(value, f"{prefix}{name}.")
        elif isinstance(value, list | tuple):
            yield prefix + name, msgspec.json.encode(value).decode() if value else None
        else:
            yield prefix + name, value
