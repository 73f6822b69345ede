"""Documents to typed Kubernetes objects, each with its place in its file."""

from collections.abc import Iterable, Iterator
from typing import Any

import msgspec
from msgspec import Struct

from auditor.model.kubernetes import Object, decode_quantity
from auditor.model.kubernetes_kinds import KINDS
from auditor.model.result import Finding, Problem
from auditor.model.workload import Origin
from auditor.sources.documents import Document
from auditor.sources.kubernetes_decoder import Decoder
from auditor.sources.kubernetes_merges import merged
from auditor.sources.problems import FieldPath, closest

_GROUPS = {version.rpartition("/")[0] for version, _ in KINDS.values()} | {"extensions"}
# Built-in kinds whose names are close to those of the kinds that are read.
_LOOK_ALIKES = (
    "ServiceAccount",
    "PersistentVolume",
    "PodTemplate",
    "ControllerRevision",
    "Node",
    "CSINode",
    "Secret",
)


class Located(Struct, frozen=True):
    item: Object
    document: Document
    path: FieldPath
    data: dict[str, Any]

    def origin(self, *path: str | int) -> Origin:
        return Origin(self.document.file, self.document.line(*self.path, *path))

    def problem(self, category: str, message: str, *path: str | int) -> Problem:
        return self.document.problem(category, message, *self.path, *path)


class Manifests:
    """The objects in some documents, with lists opened. An object with a mistake is left out."""

    def __init__(self, documents: Iterable[Document]) -> None:
        self.objects: list[Located] = []
        self.problems: list[Problem] = []
        self.findings: list[Finding] = []
        for written in documents:
            document, findings = merged(written)
            self.findings += findings
            for data, path in _items(document.data, ()):
                if item := self._decode(document, data, path):
                    self.objects.append(Located(item, document, path, data))

    def _decode(self, document: Document, data: Any, path: FieldPath) -> Object | None:
        if not (shape := self._shape(document, data, path)):
            return None
        stored = isinstance(data.get("metadata"), dict) and "uid" in data["metadata"]
        if stored:
            # A server has checked it, and may know fields that are new.
            try:
                return msgspec.convert(data, shape, dec_hook=decode_quantity)
            except msgspec.ValidationError:
                pass
        decoder = Decoder(document, path, data["kind"], check_names=not stored)
        item = decoder.decode(data, shape)
        self.problems += decoder.problems
        self.findings += decoder.findings
        if item and shape is not Object and not item.name:
            self.problems.append(
                document.problem("required", "metadata.name is required.", *path, "metadata", "name")
            )
            return None
        return item

    def _shape(self, document: Document, data: Any, path: FieldPath) -> type[Object] | None:
        def refuse(category: str, message: str, *field: str) -> None:
            self.problems.append(document.problem(category, message, *path, *field))

        if not isinstance(data, dict):
            refuse("type", "A Kubernetes object is a mapping with apiVersion and kind.")
            return None
        if missing := [
            key for key in ("apiVersion", "kind") if not isinstance(data.get(key), str) or not data[key]
        ]:
            for key in missing:
                refuse("required", f"{key} is required of every Kubernetes object.", key)
            return None
        version, kind = data["apiVersion"], data["kind"]
        if version.rpartition("/")[0] not in _GROUPS:
            return Object
        if kind in KINDS:
            served, shape = KINDS[kind]
            if version == served:
                return shape
            refuse(
                "value", f"No {kind} is served under apiVersion {version!r}. Write {served}.", "apiVersion"
            )
            return None
        if (meant := _meant_kind(kind)) and KINDS[meant][0] == version:
            refuse("value", f"There is no kind {kind!r} in {version}. Did you mean {meant!r}?", "kind")
            return None
        return Object


def _meant_kind(kind: str) -> str | None:
    if kind in _LOOK_ALIKES or kind == "ConfigMap":
        return None
    meant = closest(kind, [*KINDS, *_LOOK_ALIKES])
    return meant if meant in KINDS else None


def _items(data: Any, path: FieldPath) -> Iterator[tuple[Any, FieldPath]]:
    kind = data.get("kind") if isinstance(data, dict) else None
    if not (isinstance(kind, str) and kind.endswith("List") and isinstance(data.get("items") or [], list)):
        yield data, path
        return
    for index, item in enumerate(data.get("items") or []):
        # In a server's own list, such as a PodList, the items leave out their kind.
        if kind != "List" and isinstance(item, dict):
            item = {"apiVersion": data.get("apiVersion"), "kind": kind.removesuffix("List")} | item
        yield from _items(item, (*path, "items", index))
