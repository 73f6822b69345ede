"""Which dialect a document is in, and who reads it. A reader is imported only when it is needed."""

from collections.abc import Callable
from typing import Any, NamedTuple

from auditor.model.workload import Declarations, Dialect
from auditor.sources.documents import Document
from auditor.sources.options import ReadOptions


class Reader(NamedTuple):
    recognises: Callable[[Any], bool]
    read: Callable[[list[Document], ReadOptions], Declarations]


def _has(data: Any, *keys: str) -> bool:
    return isinstance(data, dict) and any(key in data for key in keys)


def is_orch_service(data: Any) -> bool:
    """A request to create a service, or stored services as orch's CLI and server print them."""
    if isinstance(data, list):
        return all(_has(item, "spec") for item in data)
    return isinstance(data, dict) and (
        any(key.lower() == "spec" for key in data)
        or _has(data.get("service"), "spec")
        or (isinstance(data.get("services"), list) and all(_has(item, "spec") for item in data["services"]))
    )


def _is_kubernetes(data: Any) -> bool:
    return _has(data, "kind") or (_has(data, "apiVersion", "metadata") and _has(data, "spec", "items"))


def _is_compose(data: Any) -> bool:
    if is_orch_service(data) or _has(data, "image"):
        return False
    return _has(data, "services", "include", "networks", "volumes", "secrets", "configs")


def _is_orch(data: Any) -> bool:
    return is_orch_service(data) or (
        _has(data, "name", "image", "replicas", "resources") and not _has(data, "apiVersion")
    )


def _read_kubernetes(documents: list[Document], options: ReadOptions) -> Declarations:
    from auditor.sources.kubernetes import reader

    return reader.read(documents)


def _read_compose(documents: list[Document], options: ReadOptions) -> Declarations:
    from auditor.sources.compose import reader

    return reader.read(documents, options)


def _read_orch(documents: list[Document], options: ReadOptions) -> Declarations:
    from auditor.sources.orch import reader

    return reader.read(documents)


# The first that recognises a document takes it.
READERS: dict[Dialect, Reader] = {
    "kubernetes": Reader(_is_kubernetes, _read_kubernetes),
    "compose": Reader(_is_compose, _read_compose),
    "orch": Reader(_is_orch, _read_orch),
}


def recognise(document: Document) -> Dialect | None:
    data = document.data
    dialect = next((dialect for dialect, reader in READERS.items() if reader.recognises(data)), None)
    # A chart's values, which a folder may hold, also have `image` and `resources`.
    if dialect == "orch" and document.source.listed and not is_orch_service(data):
        return dialect if "name" in data or isinstance(data.get("image"), str) else None
    return dialect
