"""Findings as a reader wants them: worst first, and each problem and each fix said once."""

from collections.abc import Hashable, Iterable, Iterator
from itertools import groupby
from typing import NamedTuple

from auditor.judge.catalogue.usage import HURTING
from auditor.model.result import SEVERITIES, Finding, Severity
from auditor.naming import listed, only
from auditor.reports.text import counted, one_line, place
from auditor.reports.view import distinct


class Statement(NamedTuple):
    """One problem, with all the findings that tell of it."""

    text: str
    place: str
    findings: list[Finding]


class Advice(NamedTuple):
    """Findings that share a code and a fix."""

    severity: Severity
    code: str
    fix: str
    findings: list[Finding]

    @property
    def commands(self) -> list[str]:
        return commands_of(self.findings)

    def statements(self, most_names: int | None = None, *, with_places: bool = True) -> list[Statement]:
        """With `most_names`, further workloads are counted, and one replica's symptom stands for all."""
        alike: dict[Hashable, list[Finding]] = {}
        for index, finding in enumerate(self.findings):
            key: Hashable = index
            if finding.code not in HURTING:
                key = _parts(finding).said or index
            elif most_names and finding.workload and finding.containers:
                key = finding.workload, finding.container
            alike.setdefault(key, []).append(finding)
        return [
            each for findings in alike.values() for each in _statements(findings, most_names, with_places)
        ]


class Kind(NamedTuple):
    """All the advice with one code and severity."""

    severity: Severity
    code: str
    advice: list[Advice]

    @property
    def findings(self) -> list[Finding]:
        return [finding for each in self.advice for finding in each.findings]


class _Parts(NamedTuple):
    """A message about replicas reads `who through path: said`."""

    who: str
    path: str
    said: str


def advice_of(findings: Iterable[Finding]) -> list[Advice]:
    """Of two codes with one severity, the one that more containers have comes first."""
    grouped: dict[tuple[Severity, str, str], list[Finding]] = {}
    reach: dict[tuple[Severity, str], int] = {}
    for finding in distinct(findings):
        kind = finding.severity, finding.code
        grouped.setdefault((*kind, finding.fix), []).append(finding)
        reach[kind] = reach.get(kind, 0) + len(finding.containers)
    kinds = sorted(reach, key=lambda kind: (SEVERITIES.index(kind[0]), -reach[kind]))
    advice = (Advice(*key, members) for key, members in grouped.items())
    return sorted(advice, key=lambda item: kinds.index((item.severity, item.code)))


def kinds_of(findings: Iterable[Finding]) -> list[Kind]:
    by_kind = groupby(advice_of(findings), lambda item: (item.severity, item.code))
    return [Kind(*kind, list(advice)) for kind, advice in by_kind]


def commands_of(findings: Iterable[Finding]) -> list[str]:
    return list(dict.fromkeys(one_line(each.command) for each in findings if each.command))


def _parts(finding: Finding) -> _Parts:
    subject, _, said = finding.message.partition(": ")
    if not (finding.path and finding.workload and subject.startswith(finding.workload)):
        return _Parts("", "", "")
    who, _, path = subject.partition(" through ")
    return _Parts(who, path, said)


def _place(finding: Finding) -> str:
    return place(finding.file, finding.line)


def _statements(alike: list[Finding], most_names: int | None, with_places: bool) -> Iterator[Statement]:
    first = alike[0]
    if len(alike) == 1 or first.code in HURTING:
        others = len({each for finding in alike for each in finding.containers} - set(first.containers))
        if not others:
            yield from (Statement(each.message, _place(each), [each]) for each in alike)
        else:
            text = f"{first.message} Likewise {counted(others, 'more replica')} of {first.workload}."
            yield Statement(text, _place(first), alike)
        return
    by_subject: dict[tuple[str, str], list[Finding]] = {}
    for finding in alike:
        by_subject.setdefault((_parts(finding).who, _place(finding) if with_places else ""), []).append(
            finding
        )
    by_paths: dict[str, list[tuple[str, str]]] = {}
    for subject, own in by_subject.items():
        by_paths.setdefault(listed((_parts(each).path for each in own), len(own)), []).append(subject)
    for paths, subjects in by_paths.items():
        shared = only(where for _, where in subjects) or ""
        names = [f"{who} ({where})" if where and not shared else who for who, where in subjects]
        lead = " through ".join(filter(None, (listed(names, most_names or len(names)), paths)))
        findings = [finding for subject in subjects for finding in by_subject[subject]]
        yield Statement(f"{lead}: {_parts(first).said}", shared, findings)
