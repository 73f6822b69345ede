"""Which of a host's processes are a container's, whatever cgroup they are in."""

import re
from collections.abc import Callable, Iterable, Iterator
from functools import cached_property
from typing import NamedTuple

from auditor.kernel import layout

# In a process's flags.
_EXITING, _NOT_EXECUTED = 0x4, 0x40
_SUPERVISORS = ("containerd-shim", "conmon")
_MONITORED = re.compile(r"(?:^|\0)([0-9a-f]{64})(?:\0|$)")


class _Process(NamedTuple):
    name: str
    parent: int
    flags: int
    threads: int


class Processes:
    def __init__(self, read: Callable[[int, str], str], listed: Callable[[], Iterable[int]]) -> None:
        """`read` gives one of a process's files, or nothing where it has gone."""
        self._read = read
        self._listed = listed

    def _process(self, pid: int) -> _Process | None:
        start, _, rest = self._read(pid, "stat").rpartition(") ")
        if not start:
            return None
        fields = rest.split(None, 18)
        threads = int(fields[17]) if len(fields) > 17 else 1
        return _Process(start.partition("(")[2], int(fields[1]), int(fields[6]), threads)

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

    def has_threads(self, pid: int) -> bool:
        return pid in self._table and self._table[pid].threads > 1

    def is_supervised_as(self, pid: int, container_id: str) -> bool:
        process = self._process(pid)
        return process is not None and container_id in self._read(process.parent, "cmdline")

    def of_container(self, first: int, container_id: str) -> Iterator[int]:
        """Its first process, those that an exec started, and all that descend from them."""
        own = (pid for pid in self._children.get(first, ()) if not self._is_adopted(pid, first))
        waiting, seen = [*self._beside(first, container_id), *own], {first}
        yield first
        while waiting:
            if (pid := waiting.pop()) not in seen:
                seen.add(pid)
                waiting += self._children.get(pid, ())
                yield pid

    @cached_property
    def _monitors(self) -> dict[str, list[int]]:
        """By container. Podman starts one more for each exec."""
        monitors: dict[str, list[int]] = {}
        for pid, process in self._table.items():
            if process.name == "conmon" and (found := _MONITORED.search(self._read(pid, "cmdline"))):
                monitors.setdefault(found[1], []).append(pid)
        return monitors

    def _beside(self, first: int, container_id: str) -> Iterator[int]:
        parent = process.parent if (process := self._table.get(first)) else 0
        if parent not in self._table or not self._table[parent].name.startswith(_SUPERVISORS):
            return
        supervisors = {parent, *self._monitors.get(container_id, ())}
        for pid in (child for each in supervisors for child in self._children.get(each, ())):
            # One shim serves all the containers of a pod.
            if pid == first or self._other_containers(pid, first):
                continue
            if len(self._numbers(first)) == 1:
                # Among the host's processes, only their cgroup tells the runtime's own helpers apart.
                if self._read(pid, "cgroup") != self._read(self._table[pid].parent, "cgroup"):
                    yield pid
            # Elsewhere they have no namespace, or have yet to start the program.
            elif len(self._numbers(pid)) > 1 and not self._table[pid].flags & _NOT_EXECUTED:
                yield pid

    def _is_adopted(self, pid: int, first: int) -> bool:
        """The first process of a namespace inherits the orphans of each container that has joined it."""
        others = self._other_containers(pid, first)
        return bool(others) and not others & self._with_own_namespace

    def _other_containers(self, pid: int, first: int) -> set[str]:
        return self._containers(pid) - self._containers(first)

    def _containers(self, pid: int) -> set[str]:
        paths = self._read(pid, "cgroup").split("\n")
        return {container_id for path in paths for container_id in layout.containers_on(path)}

    @cached_property
    def _with_own_namespace(self) -> set[str]:
        firsts = (pid for pid in self._table if self._numbers(pid)[1:][-1:] == ["1"])
        return {container_id for pid in firsts for container_id in self._containers(pid)}

    def _numbers(self, pid: int) -> list[str]:
        """Its PID in each namespace, from the host's inwards."""
        lines = self._read(pid, "status").split("\n")
        return next((line.split()[1:] for line in lines if line.startswith("NSpid:")), [])
