"""The decoded form of a service, in which every value remembers how the user's file names it."""

from collections.abc import Callable, Iterator
from typing import Any

from msgspec import Struct

from auditor.judge.catalogue import Rule
from auditor.model.result import Finding, Problem, Severity
from auditor.sources.documents import Document
from auditor.sources.problems import FieldPath, field_name
from auditor.units.errors import QuantityError, QuantityRangeError

# `str`, `int` or `bool`; a dict of fields; a list of one item shape; or a kind that a decoder knows by name.
Shape = Any


class Field(Struct):
    """An absent field holds its type's zero, as it does in orch."""

    value: Any
    path: FieldPath
    present: bool = True

    def __getitem__(self, key: str) -> "Field":
        child: Field = self.value[key]
        return child

    def __iter__(self) -> Iterator["Field"]:
        yield from self.value


class Notes:
    """The problems and findings of one service."""

    def __init__(self, document: Document) -> None:
        self.document = document
        self.problems: list[Problem] = []
        self.findings: list[Finding] = []
        self._refused: set[FieldPath] = set()

    def refuse(self, category: str, path: FieldPath, complaint: str) -> None:
        self.refuse_with(category, path, f"{field_name(path) or 'The document'} {complaint}.")

    def refuse_with(self, category: str, path: FieldPath, message: str) -> None:
        if not self.is_refused(path):
            self._refused.add(path)
            self.problems.append(self.document.problem(category, message, *path))

    def is_refused(self, path: FieldPath) -> bool:
        """Such a field holds a stand-in zero, about which nothing more should be said."""
        return any(path[:length] in self._refused for length in range(len(path) + 1))

    def parse(self, field: Field, parser: Callable[[str], int], category: str = "quantity") -> int:
        try:
            return parser(field.value)
        except QuantityError as error:
            category = "range" if isinstance(error, QuantityRangeError) else category
            self.refuse_with(category, field.path, f"{field_name(field.path)}: {error}")
            return 0

    def find(
        self, rule: Rule, path: FieldPath, message: str, fix: str, severity: Severity | None = None
    ) -> None:
        self.findings.append(
            rule(message, fix, self.document.file, self.document.line(*path), severity=severity)
        )
