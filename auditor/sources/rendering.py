"""Files that mean nothing until a program renders them: Helm's, Kustomize's and other templates."""

import os
import re
from collections.abc import Collection, Iterator
from pathlib import Path

from auditor.judge.catalogue.declarations import FILE_SKIPPED, KUBERNETES_KIND_NOT_READ
from auditor.model.result import Finding, InputError, Problem, Severity
from auditor.sources.documents import Document, SourceFile, documents, read_files
from auditor.sources.files import absolute

_PATCH_LISTS = ("patches", "patchesStrategicMerge", "patchesJson6902")
# With none of these, a kustomization changes no container's amounts, and adds no container.
_CHANGING_KEYS = (*_PATCH_LISTS, "components", "transformers", "replacements", "helmCharts", "generators")
# These are compiled only where they are needed.
_KUSTOMIZATION = r"(?i)(^|/)kustomization(\.\w+)?$"
_TEMPLATE_MARK = rb"\{[{%]"


def skipped(file: object, severity: Severity, message: str, fix: str) -> Finding:
    message, fix, name = (str(text).encode(errors="replace").decode() for text in (message, fix, file))
    return FILE_SKIPPED(message, fix, name, severity=severity)


def _piping(renderer: str, folder: Path) -> str:
    from shlex import quote

    name = quote(str(folder) if folder.is_absolute() or not folder.parts else f"./{folder}")
    return f"To check the result: `{renderer} {name} | auditor validate -`."


def unrendered_chart(templates: Path, severity: Severity) -> Finding:
    message = "A Helm chart's templates mean nothing until they are rendered, so they were not read."
    return skipped(templates, severity, message, _piping("helm template", templates.parent))


def is_chart_values(path: Path) -> bool:
    """They may well have an `image` and `resources`, like an orch file."""
    return "values" in path.name and any((folder / "Chart.yaml").exists() for folder in path.parents[:2])


def unrendered_patch(file: str, kustomization: str) -> Finding:
    message = "A kustomization's patches mean nothing until they are rendered, so they were not read."
    return skipped(file, "warning", message, _piping("kubectl kustomize", Path(kustomization).parent))


def unrendered_template(source: SourceFile, problem: Problem, mark: bytes = _TEMPLATE_MARK) -> Finding | None:
    """Only where the parser stopped at a template's mark. A broken manifest may have one in a ConfigMap."""
    line = problem.line or 0
    if not re.search(mark, b"".join(source.data.splitlines()[max(line - 1, 0) : line])):
        return None
    message = f"Line {line} makes this a template, which means nothing until it is rendered. It was not read."
    return skipped(source.name, "warning", message, "Pipe the result to auditor, with - as FILE.")


def is_kustomization(document: Document) -> bool:
    return isinstance(document.data, dict) and re.search(_KUSTOMIZATION, document.file) is not None


def _patches(document: Document) -> Iterator[str]:
    """Each is a file's name, or the patch itself."""
    for key in _PATCH_LISTS if is_kustomization(document) else ():
        patches = document.data.get(key)
        for patch in patches if isinstance(patches, list) else ():
            text = patch.get("path") or patch.get("patch") if isinstance(patch, dict) else patch
            if isinstance(text, str):
                yield text


def patches_of(document: Document) -> Iterator[Path]:
    """The files that a kustomization lays over others. Each is only a part of an object."""
    return (absolute(Path(document.file).parent / name) for name in _patches(document))


def unapplied(kustomization: Document, required: Collection[str], containers: Collection[str]) -> Finding:
    """Its folder's manifests are checked as written, which says nothing of a limit that a patch removes."""
    from auditor.sources.patches import may_unlimit

    file, data, folder = kustomization.file, kustomization.data, Path(kustomization.file).parent
    fix = _piping("kubectl kustomize", folder)
    try:
        patches = [each.data for text in _patches(kustomization) for each in documents(_patch(folder, text))]
        is_doubtful = any(may_unlimit(each, required, containers) for each in patches)
    except InputError:
        is_doubtful = True
    if is_doubtful:
        message = "This kustomization is not applied, and a patch may leave a container without a limit."
        return KUBERNETES_KIND_NOT_READ(message, f"{fix} Then list this folder under `exclude`.", file)
    message = "This kustomization is not applied: the manifests here were checked as they are written."
    named = (name for key in ("resources", "bases") if isinstance(data.get(key), list) for name in data[key])
    is_remote = not all(os.path.lexists(folder / str(name)) for name in named)
    is_changed = is_remote or any(map(data.get, _CHANGING_KEYS))
    return skipped(file, "warning" if is_changed else "info", message, fix)


def _patch(folder: Path, text: str) -> SourceFile:
    """A patch's file may have any name, and be outside the folder that was asked for."""
    if os.path.isfile(folder / text):  # noqa: PTH113 - Path.is_file can raise
        return read_files([str(folder / text)])[0]
    return SourceFile("patch.yaml", text.encode(errors="replace"))
