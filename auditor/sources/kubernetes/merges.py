"""YAML's merge key as kubectl applies it: `<<` also overwrites the keys that stand above it."""

from collections.abc import Iterable, Iterator
from functools import lru_cache

import yaml

from auditor.model.result import Finding
from auditor.sources.documents import Document, Node

_LIMIT_PATHS = {"resources": ("limits",), "limits": ()}


def merged(document: Document) -> tuple[Document, list[Finding]]:
    """The document as kubectl reads it, and a finding for each limit that a merge loses."""
    if document.is_json or not (above := _keys_above_merges(document.source.data)):
        return document, []
    findings = []
    for entries, shadowed in _clashes(document.node):
        for key, loser in shadowed:
            if entries[key] is not loser and (entries[key].line, key) in above:
                entries[key], loser = loser, entries[key]
                findings.append(_overwritten(key, document.file, loser.line))
            findings += _erased(key, entries[key], loser, document.file)
    return Document(document.source, document.node.data(), document.node), list(dict.fromkeys(findings))


@lru_cache(maxsize=1)
def _keys_above_merges(data: bytes) -> set[tuple[int, str]]:
    """The line and text of each `<<`, and of each key before it in its mapping."""
    found: set[tuple[int, str]] = set()
    # For each open collection: a mapping's keys and values so far, or None for a sequence.
    stack: list[list[tuple[int, str]] | None] = [None]
    for event in yaml.parse(data, yaml.CBaseLoader) if b"<<" in data else ():
        if isinstance(event, yaml.CollectionEndEvent):
            stack.pop()
        elif isinstance(event, yaml.NodeEvent) and event.start_mark:
            text = event.value if isinstance(event, yaml.ScalarEvent) else ""
            if (siblings := stack[-1]) is not None:
                siblings.append((event.start_mark.line + 1, text))
                if text == "<<" and len(siblings) % 2:
                    found.update(siblings[::2])
            if isinstance(event, yaml.CollectionStartEvent):
                stack.append([] if isinstance(event, yaml.MappingStartEvent) else None)
    return found


def _clashes(node: Node) -> Iterator[tuple[dict[str, Node], Iterable[tuple[str, Node]]]]:
    if isinstance(node.value, str):
        return
    if isinstance(node.value, dict) and node.shadowed:
        yield node.value, node.shadowed
    for child in node.value.values() if isinstance(node.value, dict) else node.value:
        yield from _clashes(child)


def _overwritten(key: str, file: str, line: int) -> Finding:
    message = f"kubectl ignores this {key!r}, because the merge key << below it has one too."
    return Finding(
        "kubernetes-late-merge", "warning", message, "Move << to the top of its mapping.", file, line
    )


def _erased(key: str, winner: Node, loser: Node, file: str) -> Iterator[Finding]:
    for resource in ("cpu", "memory") if key in _LIMIT_PATHS else ():
        path = (*_LIMIT_PATHS[key], resource)
        if (lost := loser.get(*path)) and not winner.get(*path):
            yield Finding(
                "limit-erased",
                "error",
                f"The {resource} limit on line {lost.line} is lost: << does not merge nested mappings, "
                f"so this {key!r} replaces the other whole.",
                f"Repeat the limit in this {key!r}, or merge at that level too.",
                file,
                winner.line,
                resource=resource,
            )
