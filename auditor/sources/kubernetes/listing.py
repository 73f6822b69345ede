"""`kubectl get` output, which may be tens of megabytes. Objects are decoded one at a time."""

import re
from collections.abc import Iterator

import msgspec

from auditor.model.kubernetes import Object, decode_quantity
from auditor.model.kubernetes_kinds import KINDS, is_stored
from auditor.model.result import InputError
from auditor.sources.documents import Document, SourceFile, documents
from auditor.sources.kubernetes.objects import Manifests

# Valid JSON has this only between two values, as when two outputs are piped one after the other.
_BETWEEN_JSON_VALUES = re.compile(rb"(?<=[}\]])[ \t\r]*\n\s*(?=[{\[])")
_YAML_LIST = re.compile(rb"apiVersion: v1\r?\nitems:\r?\n(?=- )")
_YAML_LIST_END = re.compile(rb"kind: List\r?\nmetadata:\r?\n(  \w+: .*\n)*\s*")
_UNINDENTED_LINE = re.compile(rb"\n(?=\S)")


class _List(msgspec.Struct):
    kind: str
    items: list[msgspec.Raw]


class _Header(msgspec.Struct, rename="camel"):
    api_version: str
    kind: str


_HEADER = msgspec.json.Decoder(_Header)


def listed_objects(source: SourceFile) -> list[Object] | None:
    """None unless the file is one flawless List. Reading it whole then says what is wrong, and where."""
    try:
        items = _yaml_items(source.data) if _YAML_LIST.match(source.data) else _json_items(source.data)
        return list(items)
    except (ValueError, RecursionError, InputError):
        return None


def documents_in_stream(source: SourceFile) -> list[Document]:
    """Like `documents`, but JSON values may follow one another, as kubectl allows."""
    starts = [0]
    if source.data.lstrip()[:1] in (b"{", b"["):
        starts += [gap.end() for gap in _BETWEEN_JSON_VALUES.finditer(source.data)]
    found: list[Document] = []
    lines = 0
    for start, end in zip(starts, [*starts[1:], None], strict=True):
        text = source.data[start:end]
        # Blank lines in front keep the line numbers true.
        found += documents(SourceFile(source.name, b"\n" * lines + text, source.sha256))
        lines += text.count(b"\n")
    return found


def _json_items(data: bytes) -> Iterator[Object]:
    listing = msgspec.json.decode(data, type=_List)
    if not listing.kind.endswith("List"):
        raise ValueError
    for raw in listing.items:
        header = _HEADER.decode(raw)
        version, shape = KINDS.get(header.kind, (None, Object))
        item = (
            msgspec.json.decode(raw, type=shape, dec_hook=decode_quantity)
            if version == header.api_version
            else None
        )
        yield from [item] if item and item.name and is_stored(item) else _checked(bytes(raw))


def _yaml_items(data: bytes) -> Iterator[Object]:
    starts = [line.end() for line in _UNINDENTED_LINE.finditer(data)][1:]
    for start, end in zip(starts, [*starts[1:], len(data)], strict=True):
        if not data.startswith(b"- ", start):
            if _YAML_LIST_END.fullmatch(data, start):
                return
            break
        yield from _checked(b" " + data[start + 1 : end])
    raise ValueError


def _checked(text: bytes) -> Iterator[Object]:
    manifests = Manifests(documents(SourceFile("", text, "")))
    if manifests.problems or manifests.findings:
        raise ValueError
    return (located.item for located in manifests.objects)
