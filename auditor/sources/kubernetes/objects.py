"""Documents to typed Kubernetes objects, each with its place in its file."""

from collections.abc import Iterable, Iterator
from contextlib import suppress
from typing import Any

import msgspec
from msgspec import Struct

from auditor.kubeapi.kinds import AUTOSCALERS, KINDS, Autoscaler
from auditor.kubeapi.objects import Object, decode_quantity
from auditor.model.result import Finding, Problem
from auditor.model.workload import Origin
from auditor.sources.documents import Document
from auditor.sources.kubernetes.decoder import Decoder
from auditor.sources.kubernetes.merges import merged
from auditor.sources.problems import FieldPath, closest
from auditor.units.errors import quoted

_GROUPS = {version.rpartition("/")[0] for version, _ in KINDS.values()}
# With `KINDS`, all that these versions serve. Any other kind under them is a slip.
_CLOSED_VERSIONS = ("v1", "apps/v1", "batch/v1")
_OTHER_KINDS = (
    "Binding",
    "ComponentStatus",
    "ConfigMap",
    "ControllerRevision",
    "Endpoints",
    "Event",
    "Namespace",
    "Node",
    "PersistentVolume",
    "PodTemplate",
    "Secret",
    "ServiceAccount",
)


class Located(Struct, frozen=True):
    item: Object
    document: Document
    path: FieldPath
    data: dict[str, Any]
    misspelt: dict[FieldPath, str]

    def origin(self, *path: str | int) -> Origin:
        return Origin(self.document.file, self.document.line(*self.path, *path))

    def problem(self, category: str, message: str, *path: str | int) -> Problem:
        return self.document.problem(category, message, *self.path, *path)


class Manifests:
    """The objects in some documents, with lists opened. An object with a mistake is left out."""

    def __init__(self, documents: Iterable[Document], *, as_meant: bool = False) -> None:
        self._as_meant = as_meant
        self.objects: list[Located] = []
        self.problems: list[Problem] = []
        self.findings: list[Finding] = []
        for written in documents:
            document, findings = merged(written)
            self.findings += findings
            for data, path in _items(document.data, ()):
                if located := self._decode(document, data, path):
                    self.objects.append(located)

    def _decode(self, document: Document, data: Any, path: FieldPath) -> Located | None:
        if not (shape := self._shape(document, data, path)):
            return None
        # A server has checked a stored object, and may know fields that are new.
        stored = isinstance(data.get("metadata"), dict) and "uid" in data["metadata"]
        item, misspelt = None, {}
        if stored:
            with suppress(msgspec.ValidationError):
                item = msgspec.convert(data, shape, dec_hook=decode_quantity)
        if item is None:
            decoder = Decoder(document, path, data["kind"], check_names=not stored, as_meant=self._as_meant)
            item, misspelt = decoder.decode(data, shape), decoder.misspelt
            self.problems += decoder.problems
            self.findings += decoder.findings
        if item and shape is not Object and not item.name:
            self.problems.append(
                document.problem("required", "metadata.name is required.", *path, "metadata", "name")
            )
            return None
        if isinstance(item, Autoscaler) and item.spec.min_replicas > item.spec.max_replicas:
            least, most = item.spec.min_replicas, item.spec.max_replicas
            message = f"The {item.kind}'s minimum of {least:,} replicas is above its maximum of {most:,}."
            self.problems.append(document.problem("range", message, *path, "spec"))
            return None
        return Located(item, document, path, data, misspelt) if item else None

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
        group = version.rpartition("/")[0]
        # A custom group has a dot, and may use a built-in kind's name.
        if kind in KINDS and (group in _GROUPS or "." not in group):
            served, shape = KINDS[kind]
            if version == served:
                return shape
            refuse("value", f"No {kind} is served under {quoted(version)}. Write {served}.", "apiVersion")
            return None
        if version in _CLOSED_VERSIONS and kind not in _OTHER_KINDS:
            meant = closest(kind, [*KINDS, *_OTHER_KINDS])
            advice = f" Did you mean {meant!r}?" if meant else ""
            refuse("value", f"There is no kind {quoted(kind)} in {version}.{advice}", "kind")
            return None
        return AUTOSCALERS.get((group, kind), Object)


def _items(data: Any, path: FieldPath) -> Iterator[tuple[Any, FieldPath]]:
    kind = data.get("kind") if isinstance(data, dict) else None
    # A custom kind, such as an AllowList, may end so too.
    listing = isinstance(kind, str) and (kind == "List" or (kind.endswith("List") and "items" in data))
    if not (listing and isinstance(data.get("items") or [], list)):
        yield data, path
        return
    for index, item in enumerate(data.get("items") or []):
        # In a server's own list, such as a PodList, the items leave out their kind.
        if kind != "List" and isinstance(item, dict):
            item = {"apiVersion": data.get("apiVersion"), "kind": str(kind).removesuffix("List")} | item
        yield from _items(item, (*path, "items", index))
