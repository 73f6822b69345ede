"""A job as Nomad's decoder sees it, with the lines of the file that it came from."""

import re
from bisect import bisect_left
from collections.abc import Iterator
from functools import cached_property
from typing import Any

from auditor.model.result import Problem
from auditor.sources.documents import Document
from auditor.sources.nomad import hcl
from auditor.sources.nomad.job import Group, Job, Lifecycle, Part, Scaling, Task, TaskResources
from auditor.sources.problems import FieldPath, field_name

_PARTS: dict[str, type[Part]] = {
    "TaskGroups": Group,
    "Tasks": Task,
    "Scaling": Scaling,
    "Lifecycle": Lifecycle,
    "Resources": TaskResources,
}
_IN_HCL = dict(zip(TaskResources.__struct_encode_fields__, TaskResources.__struct_fields__, strict=True))
_HCL_LINE = re.compile(r'\s*(?:(job|group|task)\s+"?([^"\s{][^"{]*)|(\w+)\s*[={])')


class JobDocument(Document):
    """`data` is the bare job, with its keys spelt as Nomad spells them and no nulls."""

    def __init__(self, written: Document) -> None:
        self.written = written
        self.is_hcl = written.data is None
        whole = hcl.resolve(written.source) if self.is_hcl else written.data
        self._whole = whole
        self._root: FieldPath = ("Job",) if _spelling(whole, "Job") else ()
        # The keys that we do not read, each with the part that holds it.
        self.others: list[tuple[FieldPath, type[Part]]] = []
        bare = whole[_spelling(whole, "Job")] if self._root else whole
        super().__init__(written.source, self._respelt(bare, Job, ()))
        self.is_json = False

    def _respelt(self, data: Any, shape: type[Part], path: FieldPath) -> Any:
        """Go takes a key in any case."""
        if isinstance(data, list):
            return [self._respelt(each, shape, (*path, index)) for index, each in enumerate(data)]
        if not isinstance(data, dict):
            return data
        names = {name.lower(): name for name in shape.__struct_encode_fields__}
        respelt = {}
        for key, value in data.items():
            if value is None:
                continue
            if (name := names.get(key.lower())) is None:
                self.others.append(((*path, key), shape))
            else:
                respelt[name] = self._respelt(value, _PARTS[name], (*path, name)) if name in _PARTS else value
        return respelt

    def line(self, *path: str | int) -> int:
        if self.is_hcl:
            return self._hcl_line(path)
        data, as_written = self._whole, []
        for step in (*self._root, *path):
            key = step if isinstance(step, int) else _spelling(data, step)
            if key is None:
                break
            data = data[key]
            as_written.append(key)
        return self.written.line(*as_written)

    def problem(self, category: str, message: str, *path: str | int) -> Problem:
        return Problem(category, message, self.file, self.line(*path), field_name(path) or None)

    @cached_property
    def _marks(self) -> dict[str, list[int]]:
        """The lines on which each block or key starts. Nomad's JSON has none."""
        marks: dict[str, list[int]] = {}
        for number, text in enumerate(hcl.text_of(self.source).split("\n"), 1):
            if found := _HCL_LINE.match(text):
                kind, label, key = found.groups()
                for mark in [key] if key else [kind, f"{kind} {label.strip()}"]:
                    marks.setdefault(mark, []).append(number)
        return marks

    def _hcl_line(self, path: FieldPath) -> int:
        line, end = 1, float("inf")
        for mark in self._hcl_marks(path):
            if (found := self._next(mark, line)) is None or found >= end:
                break
            line = found
            if mark.startswith(("group ", "task ")):
                end = min(end, self._next(mark.partition(" ")[0], line + 1) or end)
        return line

    def _hcl_marks(self, path: FieldPath) -> Iterator[str]:
        yield "job"
        data = self.data
        for before, step in zip(("", *path), path, strict=False):
            if isinstance(step, int):
                data = data[before][step]
                yield f"{'task' if before == 'Tasks' else 'group'} {data.get('Name')}"
            elif step not in ("TaskGroups", "Tasks"):
                yield _IN_HCL.get(step, step.lower())

    def _next(self, mark: str, line: int) -> int | None:
        lines = self._marks.get(mark, [])
        return next(iter(lines[(at := bisect_left(lines, line)) : at + 1]), None)


def _spelling(data: Any, name: str) -> str | None:
    keys = reversed(data) if isinstance(data, dict) else ()
    return next((key for key in keys if key.lower() == name.lower()), None)
