"""YAML and JSON files as documents. Every reader of files starts here."""

import json
import re
from collections.abc import Callable, Iterator
from functools import cached_property
from typing import Any, TypeVar

import msgspec

from auditor.model.result import InputError, Problem
from auditor.sources.files import SourceFile, read_files
from auditor.sources.json_positions import JsonLines
from auditor.sources.problems import FieldPath, field_name, unknown_field_message
from auditor.sources.yaml_tree import MAX_NESTING, Node, too_deep, trees
from auditor.units.errors import QuantityError

__all__ = ["Document", "Item", "Node", "SourceFile", "convert", "documents", "read_files"]

T = TypeVar("T")

_TRAILING = re.compile(r"trailing characters \(byte (\d+)\)")
_STARTS_AS_JSON = re.compile(rb"\s*[{\[]")


class Document:
    """One YAML document, or one JSON value.

    `data` holds plain dicts, lists and scalars. Keys are always text. An unquoted YAML scalar is typed by
    `yaml_tree.resolve`, so `yes` and `on` stay text. Of repeated JSON keys the last counts, as in Go.
    """

    def __init__(
        self, source: SourceFile, data: Any, node: Node | None = None, text: bytes = b"", first_line: int = 1
    ) -> None:
        self.source = source
        self.file = source.name
        self.data = data
        self.is_json = node is None
        # A JSON value's own part of the file, as UTF-8.
        self.text = text
        self._first_line = first_line
        self._node = node

    @property
    def node(self) -> Node:
        """The YAML tree, with each scalar's source text. For JSON it costs a second, slower parse."""
        if self._node is None:
            self._node = trees(b"\n" * (self._first_line - 1) + self.text, self.file)[0]
        return self._node

    def line(self, *path: str | int) -> int:
        """The line of the value at `path`, or of as much of the path as exists."""
        if self.is_json:
            return self.json_lines.line(path)
        return self.node.nearest(path)[0].line

    def problem(self, category: str, message: str, *path: str | int) -> Problem:
        return Problem(category, message, self.file, self.line(*path), field_name(path) or None)

    @cached_property
    def json_lines(self) -> JsonLines:
        return JsonLines(self.text.decode(), self._first_line)

    def repeats_json_keys(self) -> bool:
        """Quicker than looking for them: decoding drops a repeated key, and formatting does not."""
        texts = msgspec.json.format(self.text, indent=-1), msgspec.json.encode(self.data)
        return texts[0].count(b'":') > texts[1].count(b'":')


class Item(Document):
    """One object within a document. Its problems name their place in the whole."""

    def __init__(self, whole: Document, path: FieldPath, data: Any) -> None:
        super().__init__(whole.source, data)
        # Keeps `convert` from searching the whole file for repeated keys, once for every item.
        self.is_json = False
        self._whole = whole
        self._path = path

    def line(self, *path: str | int) -> int:
        return self._whole.line(*self._path, *path)

    def problem(self, category: str, message: str, *path: str | int) -> Problem:
        return self._whole.problem(category, message, *self._path, *path)

    def error(self, category: str, message: str, *path: str | int) -> InputError:
        return InputError(self.problem(category, message, *path))

    def has(self, *keys: str) -> bool:
        return isinstance(self.data, dict) and all(key in self.data for key in keys)

    def decode(self, shape: type[T]) -> T:
        return convert(self, shape)

    def parse(self, parser: Callable[[str], T], text: str, *path: str | int) -> T:
        try:
            return parser(text)
        except QuantityError as error:
            raise self.error("quantity", f"{field_name(path)}: {error}", *path) from error


def documents(source: SourceFile) -> list[Document]:
    """Empty documents are left out, so an empty file gives none. JSON values may follow one another."""
    try:
        encoding = json.detect_encoding(source.data)
        utf8 = source.data if encoding == "utf-8" else source.data.decode(encoding).encode()
        if _STARTS_AS_JSON.match(utf8):
            return list(_json_documents(source, utf8))
    except UnicodeError as error:
        raise InputError(Problem("syntax", "Not UTF-8 text. Save the file as UTF-8.", source.name)) from error
    except InputError as error:
        # Under any other name it may be YAML in flow style.
        if source.name.lower().endswith(".json") or error.problems[0].category != "syntax":
            raise
    return [Document(source, root.data(), root) for root in trees(source.data, source.name)]


def _json_documents(source: SourceFile, utf8: bytes) -> Iterator[Document]:
    start, line = 0, 1
    while start < len(utf8):
        rest = memoryview(utf8)[start:]
        try:
            value, text = _first_json_value(rest)
        except RecursionError:
            raise too_deep(source.name) from None
        except msgspec.DecodeError as error:
            raise InputError(_json_problem(error, bytes(rest), source.name, line)) from error
        _check_nesting(value, source.name)
        yield Document(source, value, None, utf8 if len(text) == len(utf8) else bytes(text), line)
        start, line = start + len(text), line + utf8.count(b"\n", start, start + len(text))


def _first_json_value(text: memoryview) -> tuple[Any, memoryview]:
    try:
        return msgspec.json.decode(text), text
    except msgspec.DecodeError as error:
        # The position is that of the byte after the first one too many.
        end = int(trailing[1]) - 1 if (trailing := _TRAILING.search(str(error))) else 0
        if not end or text[end] not in b"{[":
            raise
        return msgspec.json.decode(text[:end]), text[:end]


def _check_nesting(value: Any, file: str) -> None:
    level = [value]
    for _ in range(MAX_NESTING):
        if not level:
            return
        level = [
            child
            for parent in level
            for child in (parent.values() if type(parent) is dict else parent)
            if type(child) is dict or type(child) is list
        ]
    if level:
        raise too_deep(file)


def _json_problem(error: msgspec.DecodeError, utf8: bytes, file: str, first_line: int) -> Problem:
    reason, _, offset = str(error).removeprefix("JSON is malformed: ").partition(" (byte ")
    line = utf8.count(b"\n", 0, int(offset.rstrip(")")) if offset else len(utf8.rstrip())) + first_line
    return Problem("syntax", f"Not valid JSON: {reason}.", file, line)


def convert(document: Document, shape: type[T]) -> T:
    """The document as `shape`, for small files. Give its Structs `forbid_unknown_fields=True`."""
    if document.is_json and (repeated := next(document.json_lines.repeated_keys(), None)):
        key, line = repeated
        raise InputError(Problem("duplicate-key", f"The key {key!r} is repeated.", document.file, line, key))
    try:
        return msgspec.convert(document.data, shape)
    except msgspec.ValidationError as error:
        raise InputError(_shape_problem(document, shape, str(error))) from error


def _shape_problem(document: Document, shape: type, error: str) -> Problem:
    reason, _, place = error.partition(" - at `")
    # msgspec writes `[...]` for a mapping's entry, so the path ends there.
    steps = re.findall(r"\.([^.\[`]+)|\[(\d+)\]", place.partition("[...]")[0])
    path: FieldPath = tuple(name or int(index) for name, index in steps)
    if named := re.fullmatch(r"Object (contains unknown|missing required) field `(.*)`", reason, re.DOTALL):
        field = (*path, named[2])
        if named[1] == "missing required":
            return document.problem("required", f"{field_name(field)} is required.", *field)
        return document.problem("unknown-field", unknown_field_message(field, _names_at(shape, path)), *field)
    if reason.startswith("Invalid enum value") and (choices := _names_at(shape, path)):
        reason += f". Choose from {', '.join(choices)}"
    if "RFC3339 encoded date" in reason:
        reason = "Write a date as in 2027-06-30"
    category = "type" if ", got " in reason else "range" if re.search("[<>]=? ", reason) else "value"
    return document.problem(category, f"{field_name(path) or 'The document'}: {reason}.", *path)


def _names_at(shape: type, path: FieldPath) -> list[str]:
    from msgspec import inspect

    def members(info: inspect.Type) -> dict[str | None, inspect.Type]:
        """A Struct's fields and a Literal's choices by name, and a collection's item under None."""
        if isinstance(info, inspect.Metadata):
            return members(info.type)
        if isinstance(info, inspect.UnionType):
            return {name: member for option in info.types for name, member in members(option).items()}
        if isinstance(info, inspect.LiteralType):
            return dict.fromkeys(map(str, info.values), inspect.AnyType())
        if isinstance(info, inspect.StructType):
            return {field.encode_name: field.type for field in info.fields}
        return {None: info.item_type} if isinstance(info, inspect.CollectionType) else {}

    info = inspect.type_info(shape)
    for step in path:
        info = members(info).get(step if isinstance(step, str) else None, inspect.AnyType())
    return [name for name in members(info) if name]
