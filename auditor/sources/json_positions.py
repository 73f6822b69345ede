"""Where a JSON value stands in its file. Only what comes before it is scanned, and only once."""

import json
import re
from collections.abc import Iterator, Sequence

_GAP = re.compile(r"[\s,:]*")
# Decodes a value only to find its end, so it keeps nothing.
_skip = json.JSONDecoder(object_pairs_hook=lambda _: None, parse_int=len).raw_decode

# A value's offset, and its line.
_Place = tuple[int, int]


class JsonLines:
    """`text` must be valid JSON."""

    def __init__(self, text: str, first_line: int) -> None:
        self._text = text
        start = self._after_gap(0)
        self._root = (start, text.count("\n", 0, start) + first_line)
        # For each container's offset: the members passed so far, and the rest.
        self._scans: dict[int, tuple[dict[str | int, _Place], Iterator[tuple[str | int, _Place]]]] = {}

    def line(self, path: Sequence[str | int]) -> int:
        offset, line = self._root
        for step in path:
            if offset not in self._scans:
                self._scans[offset] = ({}, self._members(offset, line))
            passed, rest = self._scans[offset]
            while step not in passed:
                if (member := next(rest, None)) is None:
                    return line
                passed[member[0]] = member[1]
            offset, line = passed[step]
        return line

    def repeated_keys(self, place: _Place | None = None) -> Iterator[tuple[str, int]]:
        seen = set()
        for key, member in self._members(*(place or self._root)):
            if key in seen:
                yield str(key), member[1]
            seen.add(key)
            yield from self.repeated_keys(member)

    def _members(self, start: int, line: int) -> Iterator[tuple[str | int, _Place]]:
        text = self._text
        if text[start] not in "{[":
            return
        counted, offset, index = start, self._after_gap(start + 1), 0
        while text[offset] not in "}]":
            key: str | int = index
            if text[start] == "{":
                key, offset = _skip(text, offset)
                offset = self._after_gap(offset)
            line += text.count("\n", counted, offset)
            yield key, (offset, line)
            counted, offset, index = offset, self._after_gap(_skip(text, offset)[1]), index + 1

    def _after_gap(self, offset: int) -> int:
        gap = _GAP.match(self._text, offset)
        return gap.end() if gap else offset
