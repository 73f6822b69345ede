"""Which Compose files make up which project. Those of different projects are never laid over each other."""

import os
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from itertools import groupby
from pathlib import Path
from typing import Any, NamedTuple

from msgspec.structs import replace

from auditor.judge.catalogue.declarations import FILES_MERGED, OVERLAY_NOT_COUNTED
from auditor.model.resources import CORE_RESOURCES
from auditor.model.result import Finding, InputError
from auditor.model.workload import Declarations, Workload
from auditor.naming import listed
from auditor.sources import lint
from auditor.sources.combining import read_each, read_side_by_side
from auditor.sources.compose import discovery, reader
from auditor.sources.compose.layers import Layers
from auditor.sources.compose.resources import SPELLINGS, lookup
from auditor.sources.documents import Document
from auditor.sources.files import absolute
from auditor.sources.options import Deployments, ReadOptions
from auditor.sources.rendering import skipped

_RUNNABLE = ("image", "build", "extends", "provider")
# An overlay may also fail for want of a variable or of another overlay, which is no mistake in it.
_OWN_MISTAKES = ("syntax", "duplicate-key", "unknown-field", "type", "range", "quantity")


class _File(NamedTuple):
    path: Path
    documents: list[Document]


def read(
    folders: Sequence[Path], documents: list[Document], options: ReadOptions, deployments: Deployments
) -> list[Declarations]:
    """`folders` are projects' own. Of `documents`, some were named, and a folder merely holds the others."""
    files = [_File(absolute(name), list(group)) for name, group in groupby(documents, lambda each: each.file)]
    named = [file for file in files if not file.documents[0].source.listed]
    held = [file for file in files if file.documents[0].source.listed]
    deployed = _as_deployed(named, options, deployments)
    groups = deployed or [(each, options) for each in _as_written(named, options)]
    opening = [partial(reader.layers_of_files, _documents(group), how) for group, how in groups]
    opening += [partial(reader.layers_of_folder, folder, options) for folder in folders]
    opening += [partial(reader.layers_of_files, file.documents, options) for file in held]
    opened = read_each(opening)
    asked, found = opened[: len(groups)], _outermost(opened[len(groups) :], opened[: len(groups)])
    overlays = {layers: base for layers in found if (base := _base_of(layers, found))}
    if options.changed is not None:
        touched = [each for each in found if options.touches(_files(each))]
        overlays = {layers: base for layers, base in overlays.items() if layers in touched or base in touched}
        found = [each for each in found if each in touched or each in overlays.values()]
    readings: list[Callable[[], Declarations]] = [partial(reader.read_named, each, options) for each in asked]
    readings += [partial(reader.read, layers, options) for layers in found if layers not in overlays]
    parts = read_side_by_side(readings)
    if not deployed and not options.project_name:
        parts.append(Declarations(findings=tuple(each for group, _ in groups for each in _doubts(group))))
    known = {finding for part in parts for finding in (*part.findings, *lint.findings(part.workloads))}
    return parts + read_side_by_side([partial(_overlaid, *pair, options, known) for pair in overlays.items()])


def _files(layers: Layers) -> list[str | Path]:
    return [*(source.name for source in layers.sources), *layers.env_files]


def _as_deployed(
    files: list[_File], options: ReadOptions, deployments: Deployments
) -> list[tuple[list[_File], ReadOptions]]:
    """The groups that running containers were made from, if those account for each file once."""
    if len(files) < 2 or options.project_name:
        return []
    # They may have been deployed from another checkout, so only the ends of the paths are compared.
    root = os.path.commonpath([file.path.parent.parent for file in files])
    ends = [file.path.relative_to(root).parts for file in files]
    groups: dict[tuple[int, ...], str] = {}
    for paths, name in deployments().items():
        members = (i for i, end in enumerate(ends) if any(Path(p).parts[-len(end) :] == end for p in paths))
        if group := tuple(members):
            groups[group] = name
    if any(len(group) == len(files) for group in groups):
        return [(files, options)]
    if sorted(index for group in groups for index in group) != list(range(len(files))):
        return []
    # Projects in one folder can have been told apart only by `-p`.
    one_folder = len({file.path.parent for file in files}) == 1
    return [
        ([files[index] for index in group], replace(options, project_name=name) if one_folder else options)
        for group, name in sorted(groups.items())
    ]


def _as_written(files: list[_File], options: ReadOptions) -> list[list[_File]]:
    groups: list[list[_File]] = []
    for file in files:
        group = next((group for group in reversed(groups) if _belongs(file, group)), None)
        if group is None and groups:
            whole = _stands_alone(file.documents) and _stands_alone(_documents(groups[-1]))
            group = None if whole and not options.project_name else groups[-1]
        if group is None:
            groups.append([file])
        else:
            group.append(file)
    return groups


def _belongs(file: _File, group: list[_File]) -> bool:
    own, theirs = _name(file.documents), _name(_documents(group))
    if own and theirs:
        return own == theirs or _is_named_after(file.path, group[0].path)
    is_piped = not all(each.path.is_file() for each in (*group, file))
    if is_piped or any(each.path.parent == file.path.parent for each in group):
        return True
    return file.path.is_relative_to(group[0].path.parent) and file.path.name not in discovery.NAMES


def _doubts(group: list[_File]) -> Iterator[Finding]:
    """Nothing in a complete file says whether it is an overlay, so say which it was taken for."""
    base, *others = group
    names = {name for name, _ in _services(base.documents)}
    for file in others:
        shared = [name for name, _ in _services(file.documents) if name in names]
        if shared and _stands_alone(file.documents) and not _is_named_after(file.path, base.path):
            message = f"This file was laid over {base.documents[0].file}, which also has {listed(shared)}."
            fix = "If they are separate projects, give each a `name` of its own, or name their folder."
            yield FILES_MERGED(message, fix, file.documents[0].file)


def _is_named_after(overlay: Path, base: Path) -> bool:
    """As compose.prod.yaml is after compose.yaml."""
    return overlay.parent == base.parent and overlay.stem.startswith((f"{base.stem}.", f"{base.stem}-"))


def _outermost(candidates: list[Layers], asked: list[Layers]) -> list[Layers]:
    """Without those that another project reads as a part of itself."""
    roots = _unused(candidates, [*asked, *candidates])
    # Files that use each other in a ring are used by no root, and so they stay.
    return _unused(candidates, [*asked, *roots])


def _unused(candidates: list[Layers], users: list[Layers]) -> list[Layers]:
    """A project's folder stays a project if another merely extends its services."""
    included = {path for layers in users for path in layers.included - {_first_path(layers)}}
    used = {
        path
        for layers in users
        for source in layers.sources
        if (path := absolute(source.name)) != _first_path(layers) or not layers.project.files
    }
    return [
        each for each in candidates if _first_path(each) not in (used if each.project.files else included)
    ]


def _base_of(layers: Layers, others: list[Layers]) -> Layers | None:
    """The project that a file in a folder is an optional overlay of."""
    if not layers.project.files:
        return None
    path, whole = _first_path(layers), _stands_alone(layers.documents)
    names = set(layers.service_names)
    bases = [
        other
        for other in others
        if other is not layers
        and (not whole or _is_named_after(path, _first_path(other)))
        and (names.intersection(other.service_names) or not names)
        and path.is_relative_to(other.project.directory)
        and (not other.project.files or _stands_alone(other.documents))
    ]
    return max(bases, key=lambda base: (len(base.project.directory), not base.project.files), default=None)


def _overlaid(overlay: Layers, base: Layers, options: ReadOptions, known: set[Finding]) -> Declarations:
    """What the overlay would add to the findings. Its services are its base's, so they count once."""
    file, under = overlay.first_file, base.first_file
    both = f"Name both, as in `{under} {file}`, to see the amounts with it."
    override = discovery.override_beside(_first_path(base))
    below = [each for each in base.documents if absolute(each.file) != override]
    try:
        declared = reader.read(reader.layers_of_files([*below, *overlay.documents], options), options)
    except InputError as error:
        if any(problem.category in _OWN_MISTAKES for problem in error.problems):
            raise
        message = f"This overlay was not checked, since Compose refuses it on top of {under} alone."
        fix = "Name it after the files that it goes with, and give its --env-file."
        is_doubtful = options.required and _may_unlimit(overlay, base)
        fix += " Then list it under `exclude`." if is_doubtful else ""
        return Declarations(
            findings=(skipped(file, "unchecked" if is_doubtful else "warning", message, fix),)
        )
    new = [each for each in (*declared.findings, *lint.findings(declared.workloads)) if each not in known]
    message = f"This overlay was checked on top of {under}. The amounts shown are those without it."
    services = (*declared.workloads, *declared.overlaid)
    overlaid = (_at(overlay, each) for each in services if each.service in overlay.service_names)
    return Declarations(
        (), (*new, OVERLAY_NOT_COUNTED(message, both, file)), declared.inputs, tuple(overlaid)
    )


def _may_unlimit(overlay: Layers, base: Layers) -> bool:
    """It adds a service, takes something away from one, or writes a limit of its own."""
    names = overlay.service_names
    paths = [path for each in CORE_RESOURCES for path in SPELLINGS[each]]
    return (
        not set(names) <= set(base.service_names)
        or any(tag in source.data for source in overlay.sources for tag in (b"!reset", b"!override"))
        or any(overlay.written(name, *path) for name in names for path in paths)
    )


def _at(overlay: Layers, workload: Workload) -> Workload:
    """It points at the overlay, and each amount as near as that comes to it."""
    name = workload.service
    origins = tuple(
        (resource, overlay.origin(name, *max(paths, key=lambda path: bool(overlay.written(name, *path)))))
        for resource, paths in SPELLINGS.items()
    )
    containers = tuple(replace(each, origins=origins) for each in workload.containers)
    return replace(workload, origin=overlay.origin(name), containers=containers)


def _documents(files: list[_File]) -> list[Document]:
    return [document for file in files for document in file.documents]


def _first_path(layers: Layers) -> Path:
    return absolute(layers.first_file)


def _name(documents: list[Document]) -> Any:
    return next(filter(None, (lookup(document.data, "name") for document in reversed(documents))), None)


def _services(documents: list[Document]) -> Iterator[tuple[str, Any]]:
    for document in documents:
        if isinstance(services := lookup(document.data, "services"), dict):
            yield from services.items()


def _stands_alone(documents: list[Document]) -> bool:
    """It has something to run, and says what for each of its services."""
    names = {name for name, _ in _services(documents)}
    runnable = {name for name, each in _services(documents) if any(lookup(each, key) for key in _RUNNABLE)}
    return names == runnable and (bool(names) or any(lookup(each.data, "include") for each in documents))
