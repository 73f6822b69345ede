"""Every rule that a finding can come from, with one module for each area."""

from functools import cache
from importlib import import_module
from typing import NamedTuple

from auditor.model.result import Finding, Severity

_AREAS = (
    "limits",
    "declarations",
    "placement",
    "quota",
    "scans",
    "usage",
    "drift",
    "cleanup",
    "configuration",
)


class Rule(NamedTuple):
    code: str
    # The usual one. The explanation says where it is another.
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
        container: str | None = None,
    ) -> Finding:
        place = file, line, workload, path, resource, node, containers
        return Finding(self.code, severity or self.severity, message, fix, *place, container=container)


def areas() -> dict[str, list[Rule]]:
    """Each module's rules, under its docstring."""
    return {str(import_module(f"{__name__}.{area}").__doc__): _rules_in(area) for area in _AREAS}


@cache
def codes_in(*names: str) -> frozenset[str]:
    return frozenset(rule.code for area in names for rule in _rules_in(area))


def _rules_in(area: str) -> list[Rule]:
    return [each for each in vars(import_module(f"{__name__}.{area}")).values() if isinstance(each, Rule)]


@cache
def rules() -> dict[str, Rule]:
    """By code. A record from another version may have a code that is not here."""
    return {rule.code: rule for area in areas().values() for rule in area}
