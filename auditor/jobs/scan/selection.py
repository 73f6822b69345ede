"""Which containers a scan reports: `--name`, `--label` and their exclusions."""

from collections.abc import Iterator, Mapping, Sequence
from fnmatch import fnmatchcase
from typing import NamedTuple

from auditor.judge.catalogue.scans import FILTER_MATCHES_NOTHING
from auditor.model.result import Finding, UsageError


class Subject(NamedTuple):
    # The container's name and its workload's.
    names: tuple[str, ...]
    labels: Mapping[str, str]


class Selection(NamedTuple):
    """As in `docker ps`, any one name will do, and every label is needed."""

    names: Sequence[str] = ()
    labels: Sequence[str] = ()
    excluded_names: Sequence[str] = ()
    excluded_labels: Sequence[str] = ()

    def check(self) -> None:
        for label in (*self.labels, *self.excluded_labels):
            if not label.partition("=")[0]:
                raise UsageError(f"A label filter is KEY or KEY=VALUE, not {label!r}.")

    def includes(self, subject: Subject) -> bool:
        return (not self.names or _named(subject, self.names)) and all(
            _labelled(subject, label) for label in self.labels
        )

    def excludes(self, subject: Subject) -> bool:
        return _named(subject, self.excluded_names) or any(
            _labelled(subject, label) for label in self.excluded_labels
        )

    def takes(self, subject: Subject) -> bool:
        return self.includes(subject) and not self.excludes(subject)

    def idle_names(self, reported: Sequence[Subject]) -> Iterator[Finding]:
        """One name that matches must not hide another that was mistyped."""
        for pattern in dict.fromkeys(self.names):
            if not any(_named(subject, [pattern]) for subject in reported):
                yield FILTER_MATCHES_NOTHING(
                    f"--name {pattern} matches no container or workload that was scanned.",
                    "Give a whole name as a scan without it shows it, or a pattern such as 'web*'.",
                )


def _named(subject: Subject, patterns: Sequence[str]) -> bool:
    return any(fnmatchcase(name, pattern) for pattern in patterns for name in subject.names)


def _labelled(subject: Subject, label: str) -> bool:
    key, equals, value = label.partition("=")
    return subject.labels.get(key) == value if equals else key in subject.labels
