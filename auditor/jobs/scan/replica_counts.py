"""Number the replicas, and count them against their declarations."""

from collections.abc import Iterator, Sequence
from itertools import count

from msgspec.structs import replace

from auditor.jobs.scan.matching import Match, Target
from auditor.jobs.scan.selection import Selection, Subject
from auditor.judge.catalogue.scans import CONTAINER_UNMATCHED, REPLICAS_EXTRA
from auditor.model.instance import CountScope, Expected, Instance
from auditor.model.observation import Observation
from auditor.model.placement import Placement
from auditor.model.result import Finding
from auditor.naming import host_name, listed
from auditor.runtimes.interface import Runtime

_FLEET = CountScope("fleet")


class ReplicaCounts:
    def __init__(
        self, matches: Sequence[Match], targets: Sequence[Target], selection: Selection, runtime: Runtime
    ) -> None:
        # Those to report, numbered, with one for each replica that is absent.
        self.instances: list[Instance] = []
        self.findings: list[Finding] = []
        self._selection = selection
        self._runtime = runtime
        self._reported: list[Subject] = []
        # The Compose projects and stacks that have a service of each name.
        self._projects: dict[str, dict[str, None]] = {}
        self._take(matches, targets)

    def _take(self, matches: Sequence[Match], targets: Sequence[Target]) -> None:
        declared: dict[Target, dict[CountScope, list[Match]]] = {target: {} for target in targets}
        others: dict[tuple[str, str, CountScope], list[Match]] = {}
        project_scopes: dict[str | None, dict[CountScope, None]] = {}
        for match in matches:
            instance, target = match.instance, match.target
            if target is None:
                others.setdefault((instance.workload, instance.container or "", instance.scope), []).append(
                    match
                )
                if instance.service and instance.service.project:
                    self._projects.setdefault(instance.service.name, {})[instance.service.project] = None
            else:
                scope = _FLEET if target.matches else instance.scope
                declared[target].setdefault(scope, []).append(match)
                if target.project and instance.phase == "live":
                    project_scopes.setdefault(target.project, {})[scope] = None
        for target, by_scope in declared.items():
            expected = None if target.matches else self._runtime.expected(target.workload, target.container)
            if expected is not None:
                for scope, each in expected.items():
                    self._count_as(each, target, scope, by_scope.get(scope, []))
            elif target.findable:
                for scope in {**project_scopes.get(target.project, {}), **by_scope} or [_FLEET]:
                    self._count(target, scope, by_scope.get(scope, []))
            elif self._selection.takes(target.subject):
                self._reported.append(target.subject)
                self.findings.append(target.unfindable())
        for key in sorted(others, key=lambda key: key[0]):
            self._report(_numbered(others[key]))
            if targets:
                self.findings += _unmatched(others[key])
        self.findings += self._selection.idle_names(self._reported)

    def _report(self, numbered: dict[int, Match]) -> None:
        for number, match in sorted(numbered.items()):
            if match.selected:
                self.instances.append(replace(match.instance, number=number))
                self._reported.append(match.subject)

    def _count(self, target: Target, scope: CountScope, matches: list[Match]) -> None:
        workload = target.workload
        live = [each for each in matches if each.instance.phase == "live"]
        stopped = [each for each in matches if each.instance.phase != "live"]
        done = [each for each in stopped if workload.may_finish and each.instance.phase == "succeeded"]
        if done:
            self._reported += [each.subject for each in done if each.selected]
            stopped = [each for each in stopped if each.instance.phase == "stopped"]
        stopped.sort(key=lambda each: -each.instance.created)
        wanted = max(len(live), 1) if workload.placement.every_node else workload.replicas
        wanted = max(wanted - len(done), min(wanted, len(live)))
        doubt = self._runtime.doubt(scope)
        # A stopped container says why a replica is absent, unless that replica may be elsewhere.
        numbered = _numbered(live, () if doubt else stopped[: max(wanted - len(live), 0)])
        self._report(numbered)
        if not self._is_asked_about(target, matches):
            return
        if (staying := sum(not each.instance.outgoing for each in live)) > wanted:
            self.findings.append(self._extra(target, scope, staying, wanted))
        if len(numbered) < wanted:
            self._reported.append(target.subject)
            absent, free = self._absent(target, scope, doubt), _free_numbers(numbered)
            self.instances += [replace(absent, number=next(free)) for _ in range(wanted - len(numbered))]

    def _count_as(self, expected: Expected, target: Target, scope: CountScope, matches: list[Match]) -> None:
        """Where the runtime has listed a place for each replica that its deployer lacks."""
        numbered = _numbered(matches)
        self._report(numbered)
        if not self._is_asked_about(target, matches):
            return
        self._reported.append(target.subject)
        wanted = expected.replicas
        if wanted is None or (target.workload.max_replicas is not None and expected.deployed is not None):
            return
        if (expected.deployed or 0) > wanted:
            self.findings.append(self._extra(target, scope, expected.deployed or 0, wanted))
        absent = self._absent(target, scope, expected.reason)
        absent = replace(
            absent.seen(state="untried" if expected.is_doubtful else "not-running", advice=expected.advice),
            namespace=scope.namespace,
        )
        free, placed = (
            _free_numbers(numbered),
            len(numbered) if expected.deployed is None else expected.deployed,
        )
        self.instances += [replace(absent, number=next(free)) for _ in range(wanted - placed)]

    def _is_asked_about(self, target: Target, matches: list[Match]) -> bool:
        """Whether the filters take the workload as a whole, and so the replicas that it lacks."""
        included, excluded = (
            test(target.subject) or (bool(matches) and all(test(each.subject) for each in matches))
            for test in (self._selection.includes, self._selection.excludes)
        )
        return included and not excluded

    def _absent(self, target: Target, scope: CountScope, doubt: str | None) -> Instance:
        reason = doubt or "no container was found for it"
        if not doubt and target.project:
            reason += f" in the project {target.project}"
            if scope.kind == "fleet" and (projects := self._projects.get(target.workload.service)):
                reason += f" (if it is the one in {listed(projects)}, say so with --project-name)"
        answering = next(index for index, host in enumerate(self._runtime.hosts) if host.error is None)
        absent = Instance(
            workload="",
            placement=Placement(strategy="observed", node=None, reason=reason),
            observation=Observation(
                declared=None, state="untried" if doubt else "not-running", reason=reason
            ),
            engine=answering if scope.engine is None else scope.engine,
        )
        return target.declaring(absent)

    def _extra(self, target: Target, scope: CountScope, found: int, wanted: int) -> Finding:
        where = f" on {host_name(self._runtime.hosts[scope.engine or 0])}" if scope.kind == "host" else ""
        origin = target.workload.origin
        return REPLICAS_EXTRA(
            f"{target.name}: {found:,} {'replica runs' if found == 1 else 'replicas run'}{where}, and its"
            f" file declares {wanted:,}, so it can use more than was budgeted.",
            "Scale it back, or declare the new count.",
            origin.file,
            origin.line,
            target.workload.name,
        )


def _free_numbers(taken: dict[int, Match]) -> Iterator[int]:
    return (number for number in count(1) if number not in taken)


def _numbered(live: Sequence[Match], stopped: Sequence[Match] = ()) -> dict[int, Match]:
    """A replica keeps its deployer's number. The rest take the lowest free ones, oldest first."""
    numbered: dict[int, Match] = {}
    rest = []
    for match in (
        *sorted(live, key=lambda match: (match.instance.created, match.instance.name or "")),
        *stopped,
    ):
        number = match.instance.number
        if number is None or numbered.setdefault(number, match) is not match:
            rest.append(match)
    numbered.update(zip(_free_numbers(numbered), rest, strict=False))
    return numbered


def _unmatched(matches: Sequence[Match]) -> Iterator[Finding]:
    if selected := [
        match
        for match in matches
        if match.selected and not (match.instance.wanted or match.instance.injected)
    ]:
        names = listed(match.instance.name or match.instance.workload for match in selected)
        nodes = listed(match.instance.placement.node or "" for match in selected)
        yield CONTAINER_UNMATCHED(
            f"No declaration covers {names} on {nodes}.",
            "Name its file too, tie it to a workload with --match, or leave it out with --exclude.",
            workload=selected[0].instance.workload,
        )
