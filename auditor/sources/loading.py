"""From a command's FILE arguments to what they declare."""

from collections.abc import Callable, Sequence
from functools import partial

from msgspec import structs

from auditor.model.result import Finding, InputError, Problem
from auditor.model.workload import Declarations, Dialect, Input
from auditor.sources import checks
from auditor.sources.combining import read_all
from auditor.sources.compose.discovery import is_project_folder
from auditor.sources.dialects import READERS, recognise
from auditor.sources.documents import Document, SourceFile, documents, read_files
from auditor.sources.options import ReadOptions

_EXPECTED = "`name` and `image` (orch), `services` (Compose), or `apiVersion` and `kind` (Kubernetes)"


def load(files: Sequence[str], options: ReadOptions = ReadOptions()) -> Declarations:  # noqa: B008
    """Read files, folders and `-` as their deployers would. `InputError` holds every file's problems."""
    projects = [name for name in files if options.dialect in (None, "compose") and is_project_folder(name)]
    sources = read_files([name for name in files if name not in projects])
    by_dialect: dict[Dialect, list[Document]] = {}
    problems: list[Problem] = []
    skipped: list[Finding] = []
    for source in sources:
        try:
            sorted_documents = _with_dialects(source, options.dialect)
        except InputError as error:
            problems += error.problems
            continue
        if not sorted_documents:
            skipped.append(_skipped(source))
        for dialect, document in sorted_documents:
            by_dialect.setdefault(dialect, []).append(document)

    own = Declarations((), tuple(skipped), tuple(Input(source.name, source.sha256) for source in sources))
    readings: list[Callable[[], Declarations]] = [lambda: own]
    readings += [partial(READERS[dialect].read, group, options) for dialect, group in by_dialect.items()]
    readings += [partial(_read_project, folder, options) for folder in dict.fromkeys(projects)]
    if len(readings) == 1 and not problems:
        problems.append(Problem("required", f"No file has {_EXPECTED}."))
    declared = read_all(readings, problems)

    checks.require_usable(declared.workloads)
    return structs.replace(declared, findings=(*declared.findings, *checks.findings(declared.workloads)))


def _with_dialects(source: SourceFile, forced: Dialect | None) -> list[tuple[Dialect, Document]]:
    """Empty for a file that a folder merely holds, such as a chart's values."""
    found = documents(source)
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


def _skipped(source: SourceFile) -> Finding:
    return Finding(
        "file-skipped",
        "warning",
        "This file is not an orch, Compose or Kubernetes declaration, so it was not read.",
        "If it should be one, name it on the command line to see what it lacks.",
        source.name,
    )


def _read_project(folder: str, options: ReadOptions) -> Declarations:
    from auditor.sources.compose import reader

    return reader.read_folder(folder, options)
