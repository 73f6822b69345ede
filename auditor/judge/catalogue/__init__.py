"""Every rule that a finding can come from, with one module for each area."""

from functools import cache
from importlib import import_module
from typing import NamedTuple

from auditor.model.result import Finding, Severity

_AREAS = ("limits", "declarations", "placement", "quota", "scans", "drift", "cleanup")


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
    ) -> Finding:
        place = file, line, workload, path, resource
        return Finding(self.code, severity or self.severity, message, fix, *place, node, containers)


def areas() -> dict[str, list[Rule]]:
    """Each module's rules, under its docstring."""
    modules = (import_module(f"{__name__}.{area}") for area in _AREAS)
    return {
        str(module.__doc__): [each for each in vars(module).values() if isinstance(each, Rule)]
        for module in modules
    }


@cache
def rules() -> dict[str, Rule]:
    """By code. A record from another version may have a code that is not here."""
    return {rule.code: rule for area in areas().values() for rule in area}
