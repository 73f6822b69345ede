"""YAML as the deployers' Go library reads it, with lines and source text kept.

The tree is built from libyaml's events without recursion, so that the limits hold before anything walks it.
"""

import re
from collections.abc import Iterator, Sequence
from functools import lru_cache
from typing import Any

import yaml
from msgspec import Struct, structs

from auditor.model.result import InputError, Problem

MAX_NESTING = 100
MAX_ALIASED_VALUES = 1_000_000

Scalar = None | bool | int | float | str

_WORDS: dict[str, Scalar] = {
    **dict.fromkeys(("", "~", "null", "Null", "NULL")),
    **dict.fromkeys(("true", "True", "TRUE"), True),
    **dict.fromkeys(("false", "False", "FALSE"), False),
}
# YAML 1.1's other booleans. kubectl reads them so wherever they are unquoted, and orch where it wants one.
BOOLEAN_WORDS = {
    spell(word): word in ("y", "yes", "on")
    for word in ("y", "yes", "on", "n", "no", "off")
    for spell in (str.lower, str.title, str.upper)
}
_INTEGER = re.compile(
    r"[-+]?(0[xX][0-9a-fA-F]{1,64}|0[oO][0-7]{1,64}|0[bB][01]{1,64}|(0[0-7]{0,64})|[1-9][0-9]{0,64})"
)
_FLOAT = re.compile(r"[-+]?(\.[0-9]+|[0-9]+(\.[0-9]*)?)([eE][-+]?[0-9]+)?")
_STANDARD_TAG = "tag:yaml.org,2002:"
_HINTS = (
    (rb"^ *\t", "Indent with spaces, not tabs."),
    (rb"^```", "Remove the Markdown fence."),
    (rb"(^ *|:)\xc2\xa0", "Replace the no-break space (U+00A0) here or just above with a plain one."),
    (rb"^\s*//", "Neither YAML nor JSON has // comments."),
    (rb"\{\{", "If this is a template, render it first."),
)


class Node(Struct, gc=False):
    # A scalar's source text, a sequence's items, or a mapping's entries with `<<` merged in.
    value: "str | list[Node] | dict[str, Node]"
    # For a mapping's entry, the line of its key.
    line: int
    # An unquoted scalar, whose text decides its type.
    plain: bool = False
    tag: str | None = None
    # Entries that `<<` offered and that lost to another of the same key.
    shadowed: "tuple[tuple[str, Node], ...]" = ()
    # Of a mapping with `<<` or a repeated key: every entry in the file's order, with None for `<<`.
    written: "list[tuple[str | None, Node]] | None" = None
    # Of a root: no mapping in it has `written`.
    is_simple: bool = False

    def get(self, *path: str | int) -> "Node | None":
        node, depth = self.nearest(path)
        return node if depth == len(path) else None

    def nearest(self, path: Sequence[str | int]) -> "tuple[Node, int]":
        """The node at as much of `path` as exists, and how many steps that is."""
        node, depth = self, 0
        for step in path:
            value: Any = node.value
            if not (step in value if type(value) is dict else _is_index(step, value)):
                break
            node = value[step]
            depth += 1
        return node, depth

    def items(self) -> "list[Node]":
        """For a field that takes one value or a list of them."""
        return self.value if isinstance(self.value, list) else [self]

    def data(self) -> Any:
        value = self.value
        if isinstance(value, str):
            return resolve(value) if self.plain else value
        if isinstance(value, dict):
            return {key: node.data() for key, node in value.items()}
        return [node.data() for node in value]

    def as_written(self) -> Any:
        """Every scalar but null keeps its spelling, as in an orch file: the label `1.10` is not `1.1`."""
        if isinstance(self.value, dict):
            return {key: child.as_written() for key, child in self.value.items()}
        if isinstance(self.value, list):
            return [child.as_written() for child in self.value]
        return None if self.data() is None else self.value


def _is_index(step: str | int, value: object) -> bool:
    return isinstance(value, list) and isinstance(step, int) and step < len(value)


@lru_cache(maxsize=1024)
def resolve(text: str) -> Scalar:
    """Unlike PyYAML: `1e3` is a number, and `yes`, `1:30` and dates stay text."""
    if text in _WORDS:
        return _WORDS[text]
    if text[0] in "0123456789+-.":
        digits = text.replace("_", "")
        if integer := _INTEGER.fullmatch(digits):
            return int(digits, 8 if integer[2] else 0)
        if _FLOAT.fullmatch(digits):
            return float(digits)
    return text


def reads_as_written(text: str, number: int) -> bool:
    """False where a leading zero made `text` octal, or its fraction was cut."""
    digits = text.replace("_", "")
    return not _FLOAT.fullmatch(digits) or float(digits) == float(number)


def too_deep(file: str, line: int | None = None) -> InputError:
    return InputError(
        Problem("limit", f"Values are nested over the limit of {MAX_NESTING} levels.", file, line)
    )


def trees(data: bytes, file: str) -> list[Node]:
    """The root of each document that is not empty. Only a Kubernetes one may repeat a key."""
    builder = _Builder(file)
    try:
        roots = list(builder.roots(yaml.CBaseLoader(data)))
    except yaml.MarkedYAMLError as error:
        raise InputError(*builder.problems, _syntax_problem(error, data, file)) from error
    except yaml.reader.ReaderError as error:
        line = data.count(b"\n", 0, error.position) + 1
        message = f"Not UTF-8 text: {error.reason}. Save the file as UTF-8."
        raise InputError(Problem("syntax", message, file, line)) from error
    if builder.problems:
        raise InputError(*builder.problems)
    return [root for root in roots if not (root.plain and root.data() is None)]


def _syntax_problem(error: yaml.MarkedYAMLError, data: bytes, file: str) -> Problem:
    line = error.problem_mark.line + 1 if error.problem_mark else 1
    # libyaml's scanner runs ahead of its events, and may reach a limit of its own first.
    if "nesting depth" in str(error.problem):
        return too_deep(file, line).problems[0]
    message = f"Not valid YAML: {error.problem}"
    if error.context and error.context_mark and error.context_mark.line + 1 != line:
        message += f", {error.context} that starts on line {error.context_mark.line + 1}"
    # A line that lacks its colon is noticed only at the next one that has one.
    nearby = b"\n".join(data.split(b"\n", line)[max(line - 3, 0) : line])
    hint = next((f" {hint}" for pattern, hint in _HINTS if re.search(pattern, nearby, re.MULTILINE)), "")
    return Problem("syntax", f"{message}.{hint}", file, line)


class _Open(Struct):
    """A mapping or sequence whose end has not come yet."""

    node: Node
    anchor: str | None
    values_before: int
    height: int = 1
    key: Node | None = None


class _Builder:
    def __init__(self, file: str) -> None:
        self.file = file
        self.problems: list[Problem] = []
        # Each anchor's node, with its size and height once aliases are expanded.
        self._anchors: dict[str, tuple[Node, int, int]] = {}
        self._aliased = 0
        self._is_simple = True
        self._repeats: list[Problem] = []

    def roots(self, parser: Any) -> Iterator[Node]:
        stack: list[_Open] = []
        texts: dict[str, str] = {}
        values = 0
        for event in iter(parser.get_event, None):
            kind = type(event)
            if kind is yaml.ScalarEvent:
                text, tag, anchor = event.value, event.tag, event.anchor
                plain = not event.style
                if tag is not None and tag.startswith(_STANDARD_TAG):
                    plain = not tag.endswith(":str")
                node = Node(texts.setdefault(text, text), event.start_mark.line + 1, plain, tag)
                size, height = 1, 0
                values += 1
            elif kind is yaml.MappingStartEvent or kind is yaml.SequenceStartEvent:
                node = Node({} if kind is yaml.MappingStartEvent else [], event.start_mark.line + 1)
                node.tag = event.tag
                if len(stack) == MAX_NESTING:
                    raise too_deep(self.file, node.line)
                stack.append(_Open(node, event.anchor, values))
                values += 1
                continue
            elif kind is yaml.MappingEndEvent or kind is yaml.SequenceEndEvent:
                done = stack.pop()
                node, anchor, size, height = done.node, done.anchor, values - done.values_before, done.height
                if node.written:
                    self._merge(node)
                    self._is_simple = False
            elif kind is yaml.AliasEvent:
                node, size, height = self._alias(event.anchor, event.start_mark.line + 1, len(stack))
                anchor = None
                values += size
            else:
                continue
            if anchor is not None:
                self._anchors[anchor] = (node, size, height)
            if not stack:
                yield self._finished(node)
                continue
            parent = stack[-1]
            if height >= parent.height:
                parent.height = height + 1
            if type(entries := parent.node.value) is list:
                entries.append(node)
            elif (key := parent.key) is None:
                parent.key = node
            else:
                parent.key, name, node.line = None, key.value, key.line
                if type(name) is not str or name == "<<" or name in entries or parent.node.written:
                    self._add_unusual(parent.node, key, node)
                else:
                    entries[name] = node  # type: ignore[index, call-overload]

    def _finished(self, root: Node) -> Node:
        if not root.get("kind"):
            self.problems += self._repeats
        self._repeats = []
        root.is_simple = self._is_simple
        return root

    def _alias(self, anchor: str, line: int, depth: int) -> tuple[Node, int, int]:
        if anchor not in self._anchors:
            # The name stays out: an unquoted password that starts with `*` ends up here.
            raise self._error(
                "syntax", "An alias names no finished anchor. Quote text that starts with *.", line
            )
        node, size, height = self._anchors[anchor]
        self._aliased += size
        if self._aliased > MAX_ALIASED_VALUES:
            raise self._error(
                "limit", f"Aliases expand past the limit of {MAX_ALIASED_VALUES:,} values.", line
            )
        if depth + height > MAX_NESTING:
            raise too_deep(self.file, line)
        return structs.replace(node, line=line), size, height

    def _add_unusual(self, mapping: Node, key: Node, node: Node) -> None:
        entries = mapping.value
        assert isinstance(entries, dict)
        if not isinstance(key.value, str):
            message = "A key must be text. If this is a template, render it first."
            raise self._error("syntax", message, key.line)
        name = None if key.value == "<<" and key.plain else key.value
        if mapping.written is None and (name is None or name in entries):
            mapping.written = list(entries.items())
        if mapping.written is not None:
            mapping.written.append((name, node))
        if name is not None:
            entries[name] = node

    def _merge(self, node: Node) -> None:
        assert isinstance(node.value, dict)
        shadowed = []
        lines: dict[str | None, int] = {}
        for name, child in node.written or ():
            if name in lines:
                message = f"The key {name or '<<'!r} is already on line {lines[name]}."
                self._repeats.append(Problem("duplicate-key", message, self.file, child.line, name or "<<"))
            lines.setdefault(name, child.line)
            for offered in () if name is not None else child.items():
                if not isinstance(offered.value, dict):
                    message = "The merge key << takes a mapping or a list of them."
                    raise self._error("syntax", message, child.line)
                for key, entry in offered.value.items():
                    if node.value.setdefault(key, entry) is not entry:
                        shadowed.append((key, entry))
                shadowed += offered.shadowed
        node.shadowed = tuple(shadowed)

    def _error(self, category: str, message: str, line: int) -> InputError:
        return InputError(*self.problems, Problem(category, message, self.file, line))
