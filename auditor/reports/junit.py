"""JUnit XML. A finding is a failure; what could not be checked is an error."""

from collections.abc import Iterator
from datetime import datetime
from xml.etree.ElementTree import Element, SubElement, indent, tostring

from auditor.judge.policy import Ruling, evaluate
from auditor.model.observation import Check
from auditor.model.record import DryRun, Record, Replica
from auditor.model.result import Finding, Result, Status
from auditor.naming import name_of
from auditor.reports import Screen, view_of
from auditor.reports.review import advice_in, records_of, usage, wording
from auditor.reports.review.groups import deployer_of
from auditor.reports.text import one_line, place, printable, problem_text
from auditor.reports.view import standing_of

_COUNTS = {"failures": "failure", "errors": "error", "skipped": "skipped"}
_FAULT_OF_SEVERITY = {"error": "failure", "unchecked": "error"}
_FAULT_OF_OUTCOME = {"failed": "failure", "unchecked": "error"}


def render(result: Result, screen: Screen) -> str:
    suites = {"auditor": list(_overall(result))}
    # Limits are read together and have no time of their own, so the verdict carries it all.
    suites["auditor"][0].attrib["time"] = f"{sum(map(_seconds, records_of(result).values())):.3f}"
    for source, record in records_of(result).items():
        for replica, rulings in evaluate(record):
            name = ": ".join(filter(None, (source, deployer_of(record, replica.path))))
            suites.setdefault(name, []).extend(_limits(record, replica, rulings))
    root = Element("testsuites", name="auditor")
    _make_names_unique([case for cases in suites.values() for case in cases])
    for name, cases in suites.items():
        SubElement(root, "testsuite", _counts(cases, _COUNTS), name=one_line(name)).extend(cases)
    root.attrib |= _counts(list(root.iter("testcase")), {"failures": "failure", "errors": "error"})
    indent(root)
    return f'<?xml version="1.0" encoding="UTF-8"?>\n{tostring(root, encoding="unicode")}\n'


def _counts(cases: list[Element], tags: dict[str, str]) -> dict[str, str]:
    faults = {name: sum(case.find(tag) is not None for case in cases) for name, tag in tags.items()}
    time = f"{sum(float(case.attrib['time']) for case in cases):.3f}"
    return {name: str(count) for name, count in {"tests": len(cases), **faults, "time": time}.items()}


def _seconds(record: Record) -> float:
    try:
        took = datetime.fromisoformat(record.finished_at or "") - datetime.fromisoformat(record.started_at)
    except (TypeError, ValueError):
        # It did not finish, or its record was edited.
        return 0
    return max(took.total_seconds(), 0)


def _make_names_unique(cases: list[Element]) -> None:
    """GitLab keeps only one of several cases with one name, which could hide a failure."""
    seen: dict[tuple[str, str], int] = {}
    for case in cases:
        key = case.attrib["classname"], case.attrib["name"]
        seen[key] = seen.get(key, 0) + 1
        if seen[key] > 1:
            case.attrib["name"] += f" ({seen[key]})"


def _case(group: str, name: str, fault: str | None, kind: str, message: str, detail: str) -> Element:
    case = Element("testcase", classname=one_line(group), name=one_line(name), time="0.000")
    text = printable(f"{message}\n{detail}".strip())
    if fault is None:
        SubElement(case, "system-out").text = text
    elif fault == "skipped":
        SubElement(case, fault, message=one_line(message))
    else:
        SubElement(case, fault, type=one_line(kind), message=one_line(message)).text = text
    return case


def _overall(result: Result) -> Iterator[Element]:
    view = view_of(result)
    status, word, _ = standing_of(result, view)
    passed = "skipped" if isinstance(result, DryRun) else None
    fault = {Status.HOLDS: passed, Status.FINDING: "failure"}.get(status, "error")
    lesser = [
        f"{finding.severity} [{finding.code}] {finding.message} {_fix(finding)}"
        for finding in result.findings
        if finding.severity not in _FAULT_OF_SEVERITY
    ]
    detail = "\n".join([*lesser, *usage.suggestion_lines(advice_in(result)), *view.notes])
    yield _case("auditor", "verdict", fault, f"status-{status:d}", f"{word}: {view.headline}", detail)
    for error in result.errors:
        yield _case("auditor.errors", error.category, "error", error.category, problem_text(error), "")
    for finding in result.findings:
        if fault := _FAULT_OF_SEVERITY.get(finding.severity):
            name = " ".join(filter(None, (finding.code, finding.workload, finding.path, finding.resource)))
            yield _case("auditor.findings", name, fault, finding.code, finding.message, _fix(finding))


def _fix(finding: Finding) -> str:
    where = place(finding.file, finding.line)
    command = f"\n{one_line(finding.command)}" if finding.command else ""
    return f"Fix{f' ({where})' if where else ''}: {finding.fix}{command}"


def _limits(record: Record, replica: Replica, rulings: list[Ruling]) -> Iterator[Element]:
    # A private engine's name changes from machine to machine, and a test's history follows its name.
    node = f" on {replica.placement.node}" if record.kind == "scan" and replica.placement.node else ""
    for ruling in rulings:
        check, outcome = ruling.check, ruling.outcome
        if outcome == "no-limit":
            continue
        allowed = outcome == "accepted" or (outcome == "excused" and "unread" in ruling.grounds)
        verdict = wording.verdict_text(ruling)
        yield _case(
            f"{replica.path}.{name_of(replica)}",
            f"{check.resource} of replica {replica.replica}{node}",
            "skipped" if allowed else _FAULT_OF_OUTCOME.get(outcome),
            check.verdict,
            f"{wording.declared_cell(check, replica).text}: {verdict}",
            _evidence(check, replica),
        )


def _evidence(check: Check, replica: Replica) -> str:
    hops = " -> ".join(f"{hop} {text}" for hop, text in wording.hop_texts(check).items())
    lines = (
        hops,
        usage.check_text(check),
        wording.shared_cap_text(check),
        wording.probe_text(check),
        wording.state_text(replica),
    )
    return "\n".join(filter(None, lines))
