"""Tell apart workloads of one name that belong to different projects."""

import os
from collections import Counter
from collections.abc import Callable, Sequence

from msgspec.structs import replace

from auditor.model.workload import Declarations, Workload


def _by_project(workload: Workload) -> str:
    home = workload.project.name if workload.project else os.path.relpath(workload.origin.file + "/..")
    return f"{home}/{workload.name}"


def _by_file(workload: Workload) -> str:
    project = workload.project
    place = (project.files or (project.directory,))[0] if project else workload.origin.file
    return f"{os.path.relpath(place)}/{workload.name}"


def told_apart(parts: Sequence[Declarations]) -> list[Declarations]:
    """Each part was read by itself. A name that several have gets its project's or its folder's in front."""
    names = [{workload.name: workload.name for workload in part.workloads} for part in parts]
    qualifiers: tuple[Callable[[Workload], str], ...] = (_by_project, _by_file)
    for qualified in qualifiers:
        uses = Counter(name for in_part in names for name in in_part.values())
        for part, in_part in zip(parts, names, strict=True):
            in_part |= {each.name: qualified(each) for each in part.workloads if uses[in_part[each.name]] > 1}
    by_service = {
        (each.project.directory, each.service): new[each.name]
        for part, new in zip(parts, names, strict=True)
        for each in part.workloads
        if each.project
    }
    taken = {each.name for part in parts for each in part.workloads}
    for part, in_part in zip(parts, names, strict=True):
        for each in part.overlaid:
            own = by_service.get((each.project.directory, each.service)) if each.project else None
            in_part[each.name] = own or (_by_project(each) if each.name in taken else each.name)
    return [
        replace(
            part,
            overlaid=tuple(replace(each, name=new[each.name]) for each in part.overlaid),
            workloads=tuple(replace(each, name=new[each.name]) for each in part.workloads),
            findings=tuple(
                replace(each, workload=new.get(each.workload or "", each.workload)) for each in part.findings
            ),
        )
        for part, new in zip(parts, names, strict=True)
    ]
