"""Number the replicas, and count them against their declarations."""

from collections.abc import Iterator, Sequence
from itertools import count
from typing import Literal, NamedTuple

from msgspec.structs import replace

from auditor.jobs.scan.matching import Target
from auditor.jobs.scan.selection import Subject
from auditor.judge.catalogue.scans import CONTAINER_UNMATCHED, REPLICAS_EXTRA
from auditor.model.placement import Placement
from auditor.model.record import Replica
from auditor.model.result import Finding
from auditor.naming import listed
from auditor.runtimes.docker.collect import Brief, Entry, Survey, unread_replica
from auditor.runtimes.docker.inspection import with_observation
from auditor.runtimes.docker.labels import Service


class Site(NamedTuple):
    """Where a declared count applies: Compose's on one host, a stack's on one Swarm, any other on all."""

    kind: Literal["host", "swarm", "fleet"]
    # The host, or the Swarm's manager where one was scanned.
    engine: int | None = None


class Census:
    def __init__(self, surveys: Sequence[Survey], managers: dict[int, int], brief: Brief) -> None:
        """`managers` leads from the index of each node to that of the manager that spoke for its Swarm."""
        self._surveys = surveys
        self._managers = managers
        self._brief = brief
        self.replicas: list[Replica] = []
        self.findings: list[Finding] = []
        self._reported: list[Subject] = []
        # The Compose projects and stacks that have a service of each name.
        self._projects: dict[str, dict[str, None]] = {}
        self._take()

    def _take(self) -> None:
        matcher, selection = self._brief.matcher, self._brief.selection
        declared: dict[Target, dict[Site, list[Entry]]] = {target: {} for target in matcher.targets}
        others: dict[tuple[str, Site], list[Entry]] = {}
        project_sites: dict[str | None, dict[Site, None]] = {}
        for index, survey in enumerate(self._surveys):
            for entry in survey.entries:
                entry.replica = replace(entry.replica, engine=index)
                target, service = entry.target, entry.sighting.service
                site = self._site(index, service, target)
                if target is None:
                    others.setdefault((entry.replica.workload, site), []).append(entry)
                    if service and service.project:
                        self._projects.setdefault(service.name, {})[service.project] = None
                else:
                    declared[target].setdefault(site, []).append(entry)
                    if target.project and entry.sighting.live:
                        project_sites.setdefault(target.project, {})[site] = None
        for target, by_site in declared.items():
            if target.findable:
                for site in {**project_sites.get(target.project, {}), **by_site} or [Site("fleet")]:
                    self._count(target, site, by_site.get(site, []))
        for key in sorted(others, key=lambda key: key[0]):
            self._report(_numbered(others[key]))
            if matcher.targets:
                self.findings += _unmatched(others[key])
        for target, finding in matcher.unfindable():
            if selection.takes(subject := _subject(target)):
                self._reported.append(subject)
                self.findings.append(finding)
        self.findings += selection.idle_names(self._reported)

    def _site(self, index: int, service: Service | None, target: Target | None) -> Site:
        if (target and target.matches) or (service and service.deployer == "orch"):
            return Site("fleet")
        if service and service.deployer == "swarm":
            return Site("swarm", self._managers.get(index))
        return Site("host", index)

    def _report(self, numbered: dict[int, Entry]) -> None:
        for number, entry in sorted(numbered.items()):
            if entry.selected:
                self.replicas.append(replace(entry.replica, replica=number))
                self._reported.append(entry.subject)

    def _count(self, target: Target, site: Site, entries: list[Entry]) -> None:
        done = [entry for entry in entries if target.workload.may_finish and entry.sighting.succeeded]
        self._reported += [entry.subject for entry in done if entry.selected]
        unfinished = [entry for entry in entries if not (done and entry.sighting.succeeded)]
        live = [entry for entry in unfinished if entry.sighting.live]
        wanted = max(len(live), 1) if target.workload.placement.every_node else target.workload.replicas
        wanted = max(wanted - len(done), min(wanted, len(live)))
        stopped = [entry for entry in unfinished if not entry.sighting.live]
        stopped.sort(key=lambda entry: -entry.sighting.created)
        doubt = self._doubt(site)
        # A stopped container says why a replica is absent, unless that replica may be elsewhere.
        numbered = _numbered(live, () if doubt else stopped[: max(wanted - len(live), 0)])
        self._report(numbered)
        if not self._is_asked_about(target, entries):
            return
        if len(live) > wanted:
            self.findings.append(self._extra(target, site, len(live), wanted))
        if len(numbered) < wanted:
            self._reported.append(_subject(target))
            absent, free = self._absent(target, site, doubt), _free_numbers(numbered)
            self.replicas += [replace(absent, replica=next(free)) for _ in range(wanted - len(numbered))]

    def _is_asked_about(self, target: Target, entries: list[Entry]) -> bool:
        """Whether the filters take the workload as a whole, and so the replicas that it lacks."""
        selection, subjects = self._brief.selection, [entry.subject for entry in entries]
        included, excluded = (
            test(_subject(target)) or (bool(subjects) and all(map(test, subjects)))
            for test in (selection.includes, selection.excludes)
        )
        return included and not excluded

    def _doubt(self, site: Site) -> str | None:
        """Why a replica that was not seen may exist all the same."""
        if site.engine is not None:
            return None
        if site.kind == "fleet" and (down := [each.name for each in self._surveys if each.host.error]):
            return f"it may run on {listed(down)}, which did not answer"
        if site.kind == "swarm" or any(
            each.host.swarm_node_id and index not in self._managers
            for index, each in enumerate(self._surveys)
        ):
            return "it may run on another node of the Swarm, which only a manager can tell"
        return None

    def _absent(self, target: Target, site: Site, doubt: str | None) -> Replica:
        reason = doubt or "no container was found for it"
        if not doubt and target.project:
            reason += f" in the project {target.project}"
            if site.kind == "fleet" and (projects := self._projects.get(target.workload.service)):
                reason += f" (if it is the one in {listed(projects)}, say so with --project-name)"
        replica = unread_replica(
            target.workload.name, target, Placement(strategy="observed", node=None, reason=reason)
        )
        answering = next(index for index, each in enumerate(self._surveys) if each.host.error is None)
        replica = replace(replica, engine=answering if site.engine is None else site.engine)
        return with_observation(replica, state="untried" if doubt else "not-running", reason=reason)

    def _extra(self, target: Target, site: Site, found: int, wanted: int) -> Finding:
        where = f" on {self._surveys[site.engine or 0].name}" if site.kind == "host" else ""
        origin = target.workload.origin
        return REPLICAS_EXTRA(
            f"{target.name}: {found:,} {'replica runs' if found == 1 else 'replicas run'}{where}, and its"
            f" file declares {wanted:,}, so it can use more than was budgeted.",
            "Scale it back, or declare the new count.",
            origin.file,
            origin.line,
            target.workload.name,
        )


def _subject(target: Target) -> Subject:
    return Subject((target.workload.name,), target.labels)


def _free_numbers(taken: dict[int, Entry]) -> Iterator[int]:
    return (number for number in count(1) if number not in taken)


def _numbered(live: Sequence[Entry], stopped: Sequence[Entry] = ()) -> dict[int, Entry]:
    """A replica keeps its deployer's number. The rest take the lowest free ones, oldest first."""
    numbered: dict[int, Entry] = {}
    rest = []
    for entry in (*sorted(live, key=lambda entry: (entry.sighting.created, entry.sighting.name)), *stopped):
        number = entry.sighting.number
        if number is None or numbered.setdefault(number, entry) is not entry:
            rest.append(entry)
    numbered.update(zip(_free_numbers(numbered), rest, strict=False))
    return numbered


def _unmatched(entries: Sequence[Entry]) -> Iterator[Finding]:
    if selected := [entry for entry in entries if entry.selected]:
        names = listed(entry.sighting.name for entry in selected)
        nodes = listed(entry.replica.placement.node or "" for entry in selected)
        yield CONTAINER_UNMATCHED(
            f"No declaration covers {names} on {nodes}.",
            "Name its file too, tie it to a workload with --match, or leave it out with --exclude.",
            workload=selected[0].replica.workload,
        )
