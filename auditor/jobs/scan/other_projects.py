"""A scan of named Compose projects is about them alone."""

from collections.abc import Sequence

from auditor.jobs.scan.matching import Match, Target
from auditor.jobs.scan.selection import Selection
from auditor.judge.catalogue.scans import OTHERS_NOT_SCANNED
from auditor.model.result import Finding


def without_other_projects(
    matches: list[Match], targets: Sequence[Target], selection: Selection
) -> tuple[list[Match], list[Finding]]:
    """A container that a filter or the configuration asks for stays, as does an orphan of the project."""
    projects = {target.project for target in targets}
    if not projects or None in projects or selection.names or selection.labels:
        return matches, []

    def is_other(match: Match) -> bool:
        service = match.instance.service
        ours = match.target or match.instance.wanted or (service and service.project in projects)
        return match.selected and not ours

    if not (count := sum(map(is_other, matches))):
        return matches, []
    finding = OTHERS_NOT_SCANNED(
        f"{count:,} other {'container was' if count == 1 else 'containers were'} not scanned.",
        "`auditor scan` with no file covers them all.",
    )
    return [each._replace(selected=False) if is_other(each) else each for each in matches], [finding]
