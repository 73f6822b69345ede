"""libyaml's events as data, for only the fields that a type reads. Most of a stored pod is never read."""

from collections.abc import Iterator
from functools import cache
from typing import Any, get_args

import yaml

from auditor.kubeapi.objects import Part
from auditor.sources.kubernetes.decoder import fields_of
from auditor.sources.yaml_tree import MAX_NESTING, resolve

_DEPTH_CHANGE = {
    yaml.MappingStartEvent: 1,
    yaml.SequenceStartEvent: 1,
    yaml.MappingEndEvent: -1,
    yaml.SequenceEndEvent: -1,
}


def read_fields(text: bytes, shape: type[Part]) -> Any:
    """Raises ValueError for what kubectl never prints: an alias, a tag, `<<` or a repeated key."""
    events = iter(yaml.CBaseLoader(text).get_event, None)
    try:
        root = next(event for event in events if isinstance(event, yaml.NodeEvent))
        return _value(root, events, shape)
    except yaml.YAMLError as error:
        raise ValueError from error


@cache
def _parts_in(shape: type[Part]) -> dict[str, type[Part] | None]:
    return {key: _part_in(hint) for key, (_, hint) in fields_of(shape).items()}


def _part_in(hint: Any) -> type[Part] | None:
    while get_args(hint):
        hint = get_args(hint)[0]
    return hint if isinstance(hint, type) and issubclass(hint, Part) else None


def _value(start: Any, events: Iterator[Any], shape: type[Part] | None) -> Any:
    kind = type(start)
    if kind is yaml.AliasEvent or start.tag:
        raise ValueError
    if kind is yaml.ScalarEvent:
        return start.value if start.style else resolve(start.value)
    if kind is yaml.SequenceStartEvent:
        items = []
        while type(item := next(events)) is not yaml.SequenceEndEvent:
            items.append(_value(item, events, shape))
        return items
    wanted = _parts_in(shape) if shape else None
    entries = {}
    while type(key := next(events)) is not yaml.MappingEndEvent:
        if type(key) is not yaml.ScalarEvent or (name := key.value) == "<<" or name in entries:
            raise ValueError
        if wanted is None or name in wanted:
            entries[name] = _value(next(events), events, wanted[name] if wanted else None)
        else:
            _skip_value(events)
    return entries


def _skip_value(events: Iterator[Any]) -> None:
    depth = 0
    for event in events:
        depth += _DEPTH_CHANGE.get(type(event), 0)
        if not depth:
            return
        if depth > MAX_NESTING:
            raise ValueError
