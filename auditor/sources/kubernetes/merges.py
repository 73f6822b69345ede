"""Repeated keys and `<<` as kubectl applies them: whatever is written later replaces what is there."""

from collections.abc import Iterator

from auditor.judge.catalogue.declarations import KEY_REPEATED, KUBERNETES_LATE_MERGE, LIMIT_ERASED
from auditor.model.resources import CORE_RESOURCES
from auditor.model.result import Finding
from auditor.sources.documents import Document, Node


def merged(document: Document) -> tuple[Document, list[Finding]]:
    """The document as kubectl reads it, and findings about what that loses."""
    if (document.is_json and not document.repeats_json_keys()) or document.node.is_simple:
        return document, []
    mappings = list(_contested(document.node))
    if not mappings:
        return document, []
    findings = dict.fromkeys(finding for node in mappings for finding in _replay(node, document.file))
    return Document(document.source, document.node.data(), document.node), list(findings)


def _contested(node: Node) -> Iterator[Node]:
    """Inner mappings come first, since an outer one may merge them."""
    if node.written:
        children = [child for _, child in node.written]
    elif isinstance(node.value, dict):
        children = list(node.value.values())
    else:
        children = node.items()
    for child in children:
        if not isinstance(child.value, str):
            yield from _contested(child)
    if node.written:
        yield node


def _replay(node: Node, file: str) -> Iterator[Finding]:
    # For each key: its values in order, and whether `<<` brought each.
    offers: dict[str, list[tuple[Node, bool]]] = {}
    for name, child in node.written or ():
        # Within one `<<`, the first mapping of a list has the last word.
        for entries in [each.value for each in reversed(child.items())] if name is None else [{name: child}]:
            assert isinstance(entries, dict)
            for key, value in entries.items():
                offers.setdefault(key, []).append((value, name is None))
    # In place, because aliases share it.
    assert isinstance(node.value, dict)
    for key, (*losers, (winner, winner_merged)) in offers.items():
        node.value[key] = winner
        for loser, loser_merged in losers:
            repeated = not (loser_merged or winner_merged)
            if repeated:
                message = f"The key {key!r} is already on line {loser.line}, and kubectl keeps only the last."
                yield KEY_REPEATED(message, "Remove all but one.", file, winner.line)
            elif not loser_merged:
                message = f"kubectl ignores this {key!r}, because the merge key << below it has one too."
                fix = "Move << to the top of its mapping."
                yield KUBERNETES_LATE_MERGE(message, fix, file, loser.line)
            cause = "the key is repeated" if repeated else "<< does not merge nested mappings"
            for resource, lost in _lost_limits(key, loser, winner):
                yield LIMIT_ERASED(
                    f"The {resource} limit on line {lost.line} is lost: {cause}, "
                    f"so this {key!r} replaces the other whole.",
                    f"Repeat the limit in this {key!r}.",
                    file,
                    winner.line,
                    resource=resource,
                )


def _lost_limits(key: str, loser: Node, winner: Node | None) -> Iterator[tuple[str, Node]]:
    if isinstance(loser.value, dict):
        for name, child in loser.value.items():
            kept = winner.get(name) if winner else None
            if key == "limits" and name in CORE_RESOURCES and kept is None:
                yield name, child
            yield from _lost_limits(name, child, kept)
    elif isinstance(loser.value, list) and winner:
        # A container that is gone altogether needs no limit.
        by_name = {str(label.value): item for item in winner.items() if (label := item.get("name"))}
        for item in loser.value:
            if (label := item.get("name")) and str(label.value) in by_name:
                yield from _lost_limits(key, item, by_name[str(label.value)])
