"""Write docs/findings.md from the catalogue of rules: `python -m harness.findings_page`."""

from pathlib import Path

from auditor.judge.catalogue import areas

PAGE = Path(__file__).parent.parent / "docs" / "findings.md"

_INTRODUCTION = """\
# Findings

<!-- `make schema` writes this page from auditor/judge/catalogue/. -->

A finding has a stable `code`, a `severity`, one sentence, and a `fix` in the dialect of your own file.
In JSON it also has `containers`, the IDs of those that it is about, and where they apply `workload`, `path`,
`node` and `resource`. For a finding about a limit, `file` and `line` are where that limit is written.

The fix for a lost limit depends on its [hop](verdicts.md#hops), or on the
[host](troubleshooting.md#the-host-cannot-enforce-a-limit).
The severities decide the [exit status](commands.md#exit-status):

| Severity | Status |
|---|---|
| `error` | 2 |
| `unchecked` | 3 |
| `warning` | 0, or 2 with `--fail-on warning` |
| `info` | 0 |
"""


def page_text() -> str:
    lines = [_INTRODUCTION]
    for area, rules in areas().items():
        heading, _, commands = area.partition(": from ")
        lines += [f"## {heading}\n", f"From {commands}\n", "| Code | Severity | Meaning |", "|---|---|---|"]
        lines += [f"| `{r.code}` | {r.severity} | **{r.title}.** {r.explanation} |" for r in rules]
        lines.append("")
    return "\n".join(lines)


if __name__ == "__main__":
    PAGE.write_text(page_text())
