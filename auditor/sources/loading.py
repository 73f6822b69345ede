"""From a command's FILE arguments to what they declare."""

import os
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from pathlib import Path

from msgspec import structs

from auditor.model.result import Finding, InputError, Problem
from auditor.model.workload import Declarations, Dialect, Input
from auditor.naming import listed
from auditor.sources import lint, rendering
from auditor.sources.combining import combined, read_each
from auditor.sources.dialects import is_hcl, recognise
from auditor.sources.documents import Document, SourceFile, documents
from auditor.sources.files import absolute, read_listed
from auditor.sources.folders import HCL_SUFFIXES
from auditor.sources.gathering import Gathered, looks_declared
from auditor.sources.naming import told_apart
from auditor.sources.options import Deployments, ReadOptions
from auditor.sources.other_formats import as_other_format
from auditor.sources.rendering import skipped

_EXPECTED = (
    "`name` and `image` (orch), `services` (Compose), `apiVersion` and `kind` (Kubernetes), or `Job` (Nomad)"
)
_NAME_IT = "If it should be one, name it on the command line to see what it lacks."
_FOREIGN_ONE_BY_ONE = 10


def load(
    files: Sequence[str],
    options: ReadOptions = ReadOptions(),  # noqa: B008
    *,
    as_deployed: bool = False,
    deployments: Deployments = dict,
) -> Declarations:
    """Read files, folders and `-` as their deployers would. `InputError` holds every file's problems.

    With `as_deployed`, a Compose project's folder is that project alone, and its other files are only named.
    """
    found = Gathered(files, options, as_deployed=as_deployed)
    sources = read_listed(found.files, found.problems)
    by_dialect, problems = _by_dialect(sources, found, options)
    readings: list[Callable[[], list[Declarations]]] = [
        partial(_read_apart, dialect, group, options)
        for dialect, group in by_dialect.items()
        if dialect != "compose"
    ]
    if found.projects or "compose" in by_dialect:
        from auditor.sources.compose import projects

        in_compose = partial(
            projects.read, found.projects, by_dialect.get("compose", []), options, deployments
        )
        readings.insert([*by_dialect, "compose"].index("compose"), in_compose)
    if not readings and not problems and options.changed is None:
        unread = [Problem("file", f"{each.message} {each.fix}", each.file) for each in found.left_out]
        problems += [Problem("required", f"No file has {_EXPECTED}."), *dict.fromkeys(unread)]
    parts = told_apart([part for parts in read_each(readings, problems) for part in parts])
    recorded = () if options.is_gate else sources
    own = Declarations(inputs=tuple(Input(source.name, source.sha256) for source in recorded))
    declared = combined([own, *parts])

    lint.require_usable(declared.workloads)
    read = [each.file for part in parts for each in part.inputs]
    read += [document.file for group in by_dialect.values() for document in group]
    # Of a change, only what could not be checked is worth naming.
    left_out = (
        each
        for each in _left_out(found, read)
        if each.severity == "unchecked" or options.touches([each.file or ""])
    )
    findings = (*declared.findings, *lint.findings(declared.workloads), *left_out)
    return structs.replace(declared, findings=findings)


def _by_dialect(
    sources: Sequence[SourceFile], found: Gathered, options: ReadOptions
) -> tuple[dict[Dialect, list[Document]], list[Problem]]:
    """What a folder merely holds, such as a chart's values, is added to `found`'s lists."""
    sorted_documents: list[tuple[Dialect, Document]] = []
    kustomizations: list[Document] = []
    problems: list[Problem] = []
    for source in sources:
        if is_hcl(source, options.dialect):
            sorted_documents.append(("nomad", Document(source, None)))
            continue
        if source.listed and source.name.lower().endswith(HCL_SUFFIXES) and source.data.lstrip()[:1] != b"{":
            found.foreign.append(source.name)
            continue
        try:
            parsed = documents(source)
            kustomizations += (own := list(filter(rendering.is_kustomization, parsed)))
            if own and source.listed and options.is_gate:
                continue
            in_file = _with_dialects(
                source, parsed, None if source.listed and found.projects else options.dialect
            )
        except InputError as error:
            if _is_another_tools(source, error.problems[0], options):
                found.foreign.append(source.name)
            elif (
                source.listed
                and options.is_gate
                and (template := rendering.unrendered_template(source, error.problems[0]))
            ):
                found.left_out.append(template)
            elif options.touches([source.name]):
                other = None if source.listed else as_other_format(source)
                problems += [other] if other else error.problems
            continue
        sorted_documents += in_file
        if not in_file:
            found.foreign.append(source.name)
    patches = {path: each.file for each in kustomizations for path in rendering.patches_of(each)}
    if kustomizations and options.is_gate:
        whole = (each for _, each in sorted_documents if absolute(each.file) not in patches)
        found.left_out += _unapplied(kustomizations, whole, options)
    by_dialect: dict[Dialect, list[Document]] = {}
    for dialect, document in sorted_documents:
        if patches and document.source.listed and (owner := patches.get(absolute(document.file))):
            found.left_out.append(rendering.unrendered_patch(document.file, owner))
        elif dialect == "compose" or options.touches([document.file]):
            by_dialect.setdefault(dialect, []).append(document)
    return by_dialect, problems


def _unapplied(
    kustomizations: list[Document], manifests: Iterable[Document], options: ReadOptions
) -> Iterator[Finding]:
    from auditor.sources.patches import container_names

    containers = container_names(each.data for each in manifests) if options.required else ()
    for each in kustomizations:
        if each.source.listed and options.touches([each.file, *rendering.patches_of(each)]):
            yield rendering.unapplied(each, options.required, containers)


def _is_another_tools(source: SourceFile, problem: Problem, options: ReadOptions) -> bool:
    """Such as JSON with comments. Broken YAML is nobody's format, so only a whole repository's is let by."""
    is_broken_yaml = problem.category == "syntax" and not source.name.lower().endswith(".json")
    is_let_by = options.is_gate and "compose" not in Path(source.name).name
    return source.listed and (is_let_by or not is_broken_yaml) and not looks_declared(source.data)


def _with_dialects(
    source: SourceFile, found: list[Document], forced: Dialect | None
) -> list[tuple[Dialect, Document]]:
    dialects = [forced or recognise(document) for document in found]
    if first := next(filter(None, dialects), None):
        # orch reads only a file's first document, whatever follows it.
        return [
            ("orch" if dialects[0] == "orch" else dialect or first, document)
            for dialect, document in zip(dialects, found, strict=True)
        ]
    if source.listed:
        return []
    if not found:
        raise InputError(Problem("syntax", "The file is empty.", source.name, 1))
    category = "required" if isinstance(found[0].data, dict) else "type"
    raise InputError(found[0].problem(category, f"Expected a mapping with {_EXPECTED}."))


def _read_apart(dialect: Dialect, group: list[Document], options: ReadOptions) -> list[Declarations]:
    """Manifests are read together, but folders that declare the same name are separate deployments."""
    if dialect == "nomad":
        from auditor.sources.nomad.reader import read

        return read(group)
    try:
        declared = _read_manifests(dialect, group, options)
        lint.require_usable(declared.workloads)
    except InputError as error:
        if all(problem.category != "duplicate-name" for problem in error.problems):
            raise
        folders = [absolute(document.file).parent for document in group]
        depth = len(Path(os.path.commonpath(folders)).parts)
        branches: dict[tuple[str, ...], list[Document]] = {}
        for folder, document in zip(folders, group, strict=True):
            branches.setdefault(folder.parts[depth : depth + 1], []).append(document)
        if len(branches) == 1:
            raise
        readings = (partial(_read_apart, dialect, branch, options) for branch in branches.values())
        return [part for parts in read_each(readings) for part in parts]
    return [declared]


def _left_out(found: Gathered, were_read: list[str]) -> Iterator[Finding]:
    """A file that was passed over may have been read after all, as a part of a project."""
    read = set(map(absolute, were_read)) if found.left_out or found.foreign else set()
    yield from (each for each in dict.fromkeys(found.left_out) if absolute(each.file or "") not in read)
    foreign = [name for name in dict.fromkeys(found.foreign) if absolute(name) not in read]
    what = "not an orch, Compose, Kubernetes or Nomad declaration"
    if len(foreign) <= _FOREIGN_ONE_BY_ONE:
        yield from (
            skipped(name, "info", f"This file is {what}, so it was not read.", _NAME_IT) for name in foreign
        )
        return
    by_folder: dict[Path, list[str]] = {}
    for path in map(Path, foreign):
        by_folder.setdefault(path.parent, []).append(path.name)
    for folder, names in by_folder.items():
        yield skipped(
            folder, "info", f"Not read, since each is {what}: {listed(names, len(names))}.", _NAME_IT
        )


def _read_manifests(dialect: Dialect, documents: list[Document], options: ReadOptions) -> Declarations:
    """Compose's files are read by project, in `compose.projects`."""
    if dialect == "kubernetes":
        from auditor.sources.kubernetes import reader

        return reader.read(documents, as_meant=options.as_meant)
    from auditor.sources.orch.reader import read

    return read(documents)
