"""`kubectl get` output, which may be tens of megabytes. Objects are decoded one at a time."""

import re
from collections.abc import Iterator

import msgspec

from auditor.kubeapi.kinds import KINDS, is_stored
from auditor.kubeapi.objects import Object, decode_quantity
from auditor.model.result import InputError
from auditor.sources.documents import SourceFile, documents
from auditor.sources.kubernetes.objects import Manifests
from auditor.sources.kubernetes.pruning import read_fields

_YAML_LIST = re.compile(rb"apiVersion: v1\r?\nitems:\r?\n(?=- )")
_YAML_LIST_END = re.compile(rb"kind: List\r?\nmetadata:\r?\n(  \w+: .*\n)*\s*")
_YAML_HEADER = re.compile(rb"  apiVersion: (\S+)\n  kind: (\w+)\n")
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


def _json_items(data: bytes) -> Iterator[Object]:
    listing = msgspec.json.decode(data, type=_List)
    if not listing.kind.endswith("List"):
        raise ValueError
    for raw in listing.items:
        header = _HEADER.decode(raw)
        shape = _shape(header.api_version, header.kind)
        item = msgspec.json.decode(raw, type=shape, dec_hook=decode_quantity) if shape else None
        yield from [item] if item and item.name and is_stored(item) else _checked(bytes(raw))


def _yaml_items(data: bytes) -> Iterator[Object]:
    starts = [line.end() for line in _UNINDENTED_LINE.finditer(data)][1:]
    for start, end in zip(starts, [*starts[1:], len(data)], strict=True):
        if not data.startswith(b"- ", start):
            if _YAML_LIST_END.fullmatch(data, start):
                return
            break
        text = b" " + data[start + 1 : end].replace(b"\r\n", b"\n")
        yield from [item] if (item := _stored_yaml(text)) else _checked(text)
    raise ValueError


def _stored_yaml(text: bytes) -> Object | None:
    header = _YAML_HEADER.match(text)
    if not header or not (shape := _shape(header[1].decode(), header[2].decode())):
        return None
    try:
        item = msgspec.convert(read_fields(text, shape), shape, dec_hook=decode_quantity)
    except ValueError:
        return None
    return item if item.name and item.metadata.uid else None


def _shape(api_version: str, kind: str) -> type[Object] | None:
    version, shape = KINDS.get(kind, (None, None))
    return shape if version == api_version else None


def _checked(text: bytes) -> Iterator[Object]:
    manifests = Manifests(documents(SourceFile("", text)))
    if manifests.problems or manifests.findings:
        raise ValueError
    return (located.item for located in manifests.objects)
