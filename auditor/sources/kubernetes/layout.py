"""The fields of a type, cut out of YAML by its indentation, which kubectl prints in only one way.

Most of a pod is never read, and most of the rest is the same in every replica. So little is left to parse.
"""

import re
from contextlib import suppress
from functools import cache, lru_cache
from typing import Any, get_args, get_origin

from auditor.kubeapi.objects import Part
from auditor.sources.kubernetes.decoder import fields_of
from auditor.sources.yaml_tree import trees

_REMEMBERED = 4096


def read_fields(text: bytes, shape: type[Part], indent: int) -> dict[str, Any]:
    """Raises ValueError unless `text` is a block mapping in kubectl's layout."""
    entries = _entry(indent).findall(text)
    if not entries or sum(len(entry) for entry, _ in entries) != len(text):
        raise ValueError
    wanted = _wanted(shape)
    return {key.decode(): _value(entry, *wanted[key], indent) for entry, key in entries if key in wanted}


@cache
def _entry(indent: int) -> re.Pattern[bytes]:
    """A key, and every line under it. A list's dashes stand as far in as its key."""
    margin = b" " * indent
    return re.compile(rb"(%b(\w+):.*\n(?:%b[ -].*\n|\n)*+)" % (margin, margin))


@cache
def _wanted(shape: type[Part]) -> dict[bytes, tuple[type[Part] | None, bool]]:
    """For each key: the type that it holds, unless that is a plain value, and whether in a list."""
    wanted = {}
    for key, (_, hint, _) in fields_of(shape).items():
        listed = get_origin(getattr(hint, "__origin__", None)) is tuple or get_origin(hint) is tuple
        while listed and get_args(hint):
            hint = get_args(hint)[0]
        wanted[key.encode()] = (hint if isinstance(hint, type) and issubclass(hint, Part) else None, listed)
    return wanted


@lru_cache(_REMEMBERED)
def _value(entry: bytes, shape: type[Part] | None, listed: bool, indent: int) -> Any:
    head, _, body = entry.partition(b"\n")
    if shape and head.endswith(b":"):
        with suppress(ValueError):
            return _items(body, shape, indent) if listed else read_fields(body, shape, indent + 2)
    (root,) = trees(entry, "")
    (value,) = root.data().values()
    return value


def _items(text: bytes, shape: type[Part], indent: int) -> list[dict[str, Any]]:
    before, *items = (b"\n" + text[:-1]).split(b"\n" + b" " * indent + b"- ")
    if before:
        raise ValueError
    return [read_fields(b" " * (indent + 2) + item + b"\n", shape, indent + 2) for item in items]
