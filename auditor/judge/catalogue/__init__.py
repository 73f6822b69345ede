"""Every rule that a finding can come from, with one module for each area."""

from typing import NamedTuple

from auditor.model.result import Finding, Severity


class Rule(NamedTuple):
    code: str
    severity: Severity
    title: str
    explanation: str

    def __call__(
        self,
        message: str,
        fix: str,
        file: str | None = None,
        line: int | None = None,
        workload: str | None = None,
        path: str | None = None,
        resource: str | None = None,
        *,
        severity: Severity | None = None,
        node: str | None = None,
        containers: tuple[str, ...] = (),
    ) -> Finding:
        place = file, line, workload, path, resource
        return Finding(self.code, severity or self.severity, message, fix, *place, node, containers)
