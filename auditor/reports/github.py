"""GitHub Actions' workflow commands, which put each finding on its line."""

from auditor.model.result import Finding, Result
from auditor.reports import Screen
from auditor.reports.annotations import annotations_of, from_top, text_of
from auditor.reports.text import printable

_LEVELS = {"error": "error", "unchecked": "error", "warning": "warning", "info": "notice"}
_IN_MESSAGE = str.maketrans({"%": "%25", "\n": "%0A"})
_IN_PROPERTY = _IN_MESSAGE | str.maketrans({":": "%3A", ",": "%2C"})


def render(result: Result, screen: Screen) -> str:
    _, headline, findings = annotations_of(result)
    config = f"\nConfiguration: {result.config}." if result.config else ""
    return "".join([_command("notice", headline + config, title="auditor"), *map(_annotation, findings)])


def _annotation(finding: Finding) -> str:
    file = from_top(finding.file)
    place = {"file": file, "line": file and finding.line}
    return _command(_LEVELS[finding.severity], text_of(finding), **place, title=finding.code)


def _command(level: str, message: str, **properties: object) -> str:
    pairs = (
        f"{key}={printable(str(value)).translate(_IN_PROPERTY)}" for key, value in properties.items() if value
    )
    return f"::{level} {','.join(pairs)}::{printable(message).translate(_IN_MESSAGE)}\n"
