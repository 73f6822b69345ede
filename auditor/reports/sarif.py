"""SARIF 2.1.0, with the fields that GitHub's code scanning requires."""

import hashlib
import json
import re
from collections import Counter
from collections.abc import Iterator
from typing import Any
from urllib.parse import quote

from auditor import __version__
from auditor.judge.catalogue import Rule, rules
from auditor.model.result import Finding, Result, Status
from auditor.reports import Screen
from auditor.reports.annotations import BAD_INPUT, NOT_DONE, annotations_of, from_top, text_of
from auditor.reports.text import printable

_SCHEMA = "https://json.schemastore.org/sarif-2.1.0.json"
_LEVELS = {"error": "error", "unchecked": "error", "warning": "warning", "info": "note"}
# GitHub refuses a run with more.
_MOST_RESULTS = 25_000


def render(result: Result, screen: Screen) -> str:
    status, headline, findings = annotations_of(result)
    # GitHub ignores suppressions, and would raise an alert for each of these.
    accepted = [each for each in findings if each.accepted]
    shown = [each for each in findings if not each.accepted][:_MOST_RESULTS]
    known = rules() | {rule.code: rule for rule in (BAD_INPUT, NOT_DONE)}
    # A record from a later version may have a code that this one lacks.
    used = {
        each.code: known.get(each.code) or Rule(each.code, each.severity, each.code, each.code)
        for each in shown
    }
    finished = status in (Status.HOLDS, Status.FINDING) and not result.errors
    run = {
        "tool": {
            "driver": {"name": "auditor", "version": __version__, "rules": [*map(_rule, used.values())]}
        },
        "invocations": [{"executionSuccessful": finished, "exitCode": int(status)}],
        "results": list(_results(shown, from_top(result.config) or ".")),
        "properties": {
            "headline": headline,
            "config": result.config,
            "accepted": [
                {
                    "code": each.code,
                    "workload": each.workload,
                    "resource": each.resource,
                    "reason": each.accepted,
                }
                for each in accepted
            ],
        },
    }
    return json.dumps({"$schema": _SCHEMA, "version": "2.1.0", "runs": [run]}, indent=2) + "\n"


def _rule(rule: Rule) -> dict[str, Any]:
    return {
        "id": rule.code,
        "shortDescription": {"text": rule.title},
        "fullDescription": {"text": rule.explanation},
        "help": {"text": f"{rule.explanation} Each result gives its own fix."},
        "defaultConfiguration": {"level": _LEVELS[rule.severity]},
    }


def _results(findings: list[Finding], nowhere: str) -> Iterator[dict[str, Any]]:
    """A result with no location is not shown, so one with no file is put at `nowhere`."""
    seen: Counter[str] = Counter()
    for finding in findings:
        file = from_top(finding.file)
        line = (file and finding.line) or 1
        # No line, amount or ID, so that an alert outlasts an edit.
        subject = finding.code, file, finding.workload, finding.container, finding.resource, finding.path
        digest = hashlib.sha256(json.dumps(subject).encode()).hexdigest()[:32]
        seen[digest] += 1
        place = {
            "artifactLocation": {"uri": quote(file or nowhere, errors="replace")},
            "region": {"startLine": line, "startColumn": 1, "endLine": line, "endColumn": 1},
        }
        yield {
            "ruleId": finding.code,
            "level": _LEVELS[finding.severity],
            "message": {"text": _plain(text_of(finding))},
            "locations": [{"physicalLocation": place}],
            "partialFingerprints": {"primaryLocationLineHash": f"{digest}:{seen[digest]}"},
        }


def _plain(text: str) -> str:
    """In a message, `{0}` is a placeholder and `[text](target)` is a link."""
    text = re.sub(r"[{}]", r"\g<0>\g<0>", printable(text))
    return re.sub(r"[\\\[\]]", r"\\\g<0>", text) if "](" in text else text
