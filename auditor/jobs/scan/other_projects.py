"""A scan of named Compose projects is about them alone."""

from collections.abc import Sequence

from auditor.jobs.scan.matching import Match, Target
from auditor.jobs.scan.selection import Selection
from auditor.judge.catalogue.scans import OTHERS_NOT_SCANNED
from auditor.model.instance import Instance
from auditor.model.result import Finding


class OtherProjects:
    """A container that a filter or the configuration asks for stays, as does an orphan of the project."""

    def __init__(self, targets: Sequence[Target], selection: Selection) -> None:
        self.findings: list[Finding] = []
        projects = {target.project for target in targets}
        self._named = set() if None in projects or selection.names or selection.labels else projects

    def has(self, instance: Instance) -> bool:
        in_project = instance.service and instance.service.project in self._named
        return bool(self._named) and not (in_project or instance.declaration or instance.wanted)

    def leave_out(self, matches: Sequence[Match]) -> list[Match]:
        if count := sum(each.selected and self.has(each.instance) for each in matches):
            message = f"{count:,} other {'container was' if count == 1 else 'containers were'} not scanned."
            self.findings.append(OTHERS_NOT_SCANNED(message, "`auditor scan` with no file covers them all."))
        return [each._replace(selected=False) if self.has(each.instance) else each for each in matches]
