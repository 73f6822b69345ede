"""Which of a host's processes are a container's, whatever cgroup they are in."""

from collections.abc import Callable, Iterable, Iterator
from functools import cached_property
from typing import NamedTuple

# In a process's flags.
_EXITING, _NOT_EXECUTED = 0x4, 0x40
_SUPERVISORS = ("containerd-shim", "conmon")


class _Process(NamedTuple):
    name: str
    parent: int
    flags: int


class Processes:
    def __init__(self, read: Callable[[int, str], str], listed: Callable[[], Iterable[int]]) -> None:
        """`read` gives one of a process's files, or nothing where it has gone."""
        self._read = read
        self._listed = listed

    def _process(self, pid: int) -> _Process | None:
        start, _, rest = self._read(pid, "stat").rpartition(") ")
        fields = rest.split(None, 7)
        return _Process(start.partition("(")[2], int(fields[1]), int(fields[6])) if start else None

    @cached_property
    def _table(self) -> dict[int, _Process]:
        return {pid: process for pid in self._listed() if (process := self._process(pid))}

    @cached_property
    def _children(self) -> dict[int, list[int]]:
        children: dict[int, list[int]] = {}
        for pid, process in self._table.items():
            children.setdefault(process.parent, []).append(pid)
        return children

    def is_alive(self, pid: int) -> bool:
        """cgroup v1 shows a process that is ending as being in the top cgroup."""
        process = self._process(pid)
        return process is not None and not process.flags & _EXITING

    def is_supervised_as(self, pid: int, container_id: str) -> bool:
        process = self._process(pid)
        return process is not None and container_id in self._read(process.parent, "cmdline")

    def of_container(self, first: int) -> Iterator[int]:
        """Its first process, those that an exec started, and all that descend from them."""
        waiting, seen = [*self._executed_beside(first), first], set()
        while waiting:
            if (pid := waiting.pop()) not in seen:
                seen.add(pid)
                waiting += self._children.get(pid, ())
                yield pid

    def _executed_beside(self, first: int) -> Iterator[int]:
        parent = process.parent if (process := self._table.get(first)) else 0
        if parent in self._table and self._table[parent].name.startswith(_SUPERVISORS):
            for pid in self._children[parent]:
                # The runtime's own helpers have no namespace, or have yet to start the program.
                if pid != first and not self._table[pid].flags & _NOT_EXECUTED and self._is_namespaced(pid):
                    yield pid

    def _is_namespaced(self, pid: int) -> bool:
        lines = self._read(pid, "status").split("\n")
        return any(line.startswith("NSpid:") and len(line.split()) > 2 for line in lines)
