"""Which entry of `accept` is about which finding. What follows from that is `policy`'s to say."""

import posixpath
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from auditor.judge.catalogue import codes_in, rules
from auditor.judge.catalogue.configuration import ENTRY_EXPIRED, ENTRY_UNUSED
from auditor.judge.catalogue.limits import LIMIT_REQUIRED
from auditor.model.record import Acceptance, Policy, Replica
from auditor.model.result import Finding
from auditor.model.workload import Workload
from auditor.naming import is_named, names_of, names_of_replica

# One file serves every command, so each misses only the findings that it could have given.
_AREAS = {
    "validate": ("declarations",),
    "plan": ("declarations", "placement"),
    "quota": ("quota",),
    "run": ("limits", "declarations", "placement"),
    "scan": ("limits", "scans", "usage"),
    "scan FILE": ("limits", "scans", "usage", "declarations"),
}


class Subject(NamedTuple):
    """A container that a finding may be about."""

    workload: str
    container: str | None
    id: str | None
    names: frozenset[str]


def declared_subjects(workloads: Iterable[Workload]) -> Iterator[Subject]:
    for workload in workloads:
        # It is shown so only beside another of its name, and must match without that other too.
        in_folder = f"{posixpath.dirname(workload.origin.file)}/{workload.service or workload.name}"
        for container in workload.containers:
            names = names_of(
                (workload.name, workload.full_name, in_folder), container.name, workload.container_name
            )
            yield Subject(workload.name, container.name, None, names)


def seen_subjects(replicas: Iterable[Replica]) -> Iterator[Subject]:
    for each in replicas:
        yield Subject(each.workload, each.container, each.container_id, names_of_replica(each))


def is_about(entry: Acceptance, names: Iterable[str], resource: str | None) -> bool:
    return entry.resource in (None, resource) and is_named(entry.workload, names)


class Entries:
    def __init__(self, entries: Sequence[Acceptance], subjects: Iterable[Subject]) -> None:
        self._by_code: dict[str, list[Acceptance]] = {}
        for entry in entries:
            self._by_code.setdefault(entry.code, []).append(entry)
        self._by_id: dict[str | None, Subject] = {}
        self._by_workload: dict[str | None, list[Subject]] = {}
        for subject in subjects:
            self._by_id[subject.id] = subject
            self._by_workload.setdefault(subject.workload, []).append(subject)

    def covering(self, finding: Finding) -> list[Acceptance]:
        """Empty unless they cover, between them, each container and resource that it is about."""
        if not (entries := self._by_code.get(finding.code)):
            return []
        each_part = [
            [entry for entry in entries if is_about(entry, names, resource)]
            for names in self._names(finding)
            for resource in (finding.resource or "").split(",")
        ]
        return list(dict.fromkeys(entry for part in each_part for entry in part)) if all(each_part) else []

    def _names(self, finding: Finding) -> list[frozenset[str]]:
        if finding.containers and self._by_id.keys() >= set(finding.containers):
            return [self._by_id[each].names for each in finding.containers]
        if finding.workload is None:
            return [frozenset([finding.file or finding.node or ""])]
        own = self._by_workload.get(finding.workload, ())
        known = [each.names for each in own if finding.container in (None, each.container)]
        return known or [names_of([finding.workload], finding.container)]


def expired(entry: Acceptance, policy: Policy) -> Finding:
    return ENTRY_EXPIRED(
        f"{_described(entry)} expired after {entry.until}, and no longer applies.",
        "Fix the accepted problem and remove the entry, or give it a later `until`.",
        policy.config,
        entry.line,
    )


def unused(entry: Acceptance, policy: Policy, command: str) -> Iterator[Finding]:
    from difflib import get_close_matches

    if entry.code not in rules():
        meant = get_close_matches(entry.code[:100], rules(), n=1)
        why = "names no finding's code"
        fix = f"Did you mean {meant[0]}?" if meant else "Give the code that the finding shows in brackets."
    elif rules()[entry.code].severity == "unchecked" or entry.code in codes_in("cleanup"):
        why = "has no effect: what was not checked, or was left behind, cannot be accepted"
        fix = "Remove the entry, and fix the cause."
    elif entry.code in codes_in(*_AREAS[command]) or (command, entry.code) == (
        "validate",
        LIMIT_REQUIRED.code,
    ):
        why, fix = "matches no finding", "Remove the entry, or correct its workload or resource."
    else:
        return
    yield ENTRY_UNUSED(f"{_described(entry)} {why}.", fix, policy.config, entry.line)


def _described(entry: Acceptance) -> str:
    resource = f" ({entry.resource})" if entry.resource else ""
    return f"The entry that accepts {entry.code} for {entry.workload}{resource}"
