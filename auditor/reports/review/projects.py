"""Groups, summed up by project or namespace."""

from collections import defaultdict
from functools import cached_property

from msgspec import Struct

from auditor.judge.policy import is_limit
from auditor.model.record import Replica
from auditor.model.resources import Resource
from auditor.reports.review import wording
from auditor.reports.review.capacity import Load
from auditor.reports.review.groups import TONES_WORST_FIRST, Group
from auditor.reports.text import one_line
from auditor.reports.view import Tone


class Project(Struct, dict=True):
    name: str
    groups: list[Group]
    # Counts of replicas.
    replicas: int = 0
    troubled: int = 0
    without_limits: int = 0
    # Counts of declared limits.
    limits: int = 0
    enforced: int = 0

    def __post_init__(self) -> None:
        for group in self.groups:
            count = len(group.replicas)
            self.replicas += count
            self.troubled += count * group.needs_attention
            self.without_limits += count * group.has_no_limits
            for check, _ in group.rulings:
                if is_limit(check):
                    self.limits += count
                    self.enforced += count * (check.verdict == "enforced")

    @property
    def tone(self) -> Tone:
        return min((group.tone for group in self.groups), key=TONES_WORST_FIRST.index, default="dim")

    @property
    def limits_text(self) -> str:
        return f"{self.enforced:,}/{self.limits:,}" if self.limits else "none"

    @cached_property
    def _load(self) -> Load:
        load = Load("", "")
        for group in self.groups:
            for replica in group.replicas:
                load.add(replica)
        return load

    def declared_and_used(self, resource: Resource) -> tuple[str, str]:
        sums = self._load.sums[resource]
        used = "" if sums.used is None else wording.sum_text(resource, sums.used)
        return wording.sum_text(resource, sums.declared), used


def projects_of(groups: list[Group]) -> list[Project]:
    """Worst first. A run's paths are alternatives, so each has its own sums."""
    members: dict[tuple[str, str, str], list[Group]] = defaultdict(list)
    for group in groups:
        source = group.source if group.record.kind == "run" else ""
        members[_project_of(group.first), group.first.path, source].append(group)
    projects = [Project(_title(name, own[0]), own) for (name, _, _), own in members.items()]
    return sorted(projects, key=_rank)


def _rank(project: Project) -> tuple[int, int, int, int, str]:
    tone = TONES_WORST_FIRST.index(project.tone) if project.troubled else len(TONES_WORST_FIRST)
    return tone, -project.troubled, -project.without_limits, -project.replicas, project.name


def _project_of(replica: Replica) -> str:
    return replica.namespace or (replica.full_name or replica.workload).rpartition("/")[0]


def _title(name: str, group: Group) -> str:
    if group.record.kind == "scan":
        return one_line(name) or "(no project)"
    return f"{one_line(name)} {wording.subtitle(group)}".lstrip()
