"""Find a container's cgroups from its processes, and read them, wherever the host's files come from."""

import re
from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from functools import cache, cached_property

from auditor.kernel import layout
from auditor.kernel.cgroup import number
from auditor.kernel.layout import ACCOUNTING, UNIFIED, UnreadError
from auditor.kernel.processes import Processes
from auditor.model.instance import Instance
from auditor.model.observation import KernelReading, Stray
from auditor.model.resources import Limits, Resource
from auditor.units.display import NANO

_ELSEWHERE = "the engine is in a virtual machine, as with Docker Desktop, or auditor is in a container"
_MOST_STRAYS = 5
_ACCOUNTED = re.compile(rf"^\d+:[\w,]*{ACCOUNTING}[\w,]*:(.+)", re.MULTILINE)


class HostFiles(ABC):
    """For one pass over a host's containers: each ancestor is read once."""

    page_size: int

    def __init__(self) -> None:
        self.processes = Processes(lambda pid, name: self.proc_file(f"{pid}/{name}"), self.pids)
        self._ancestors = cache(self._read_ancestors)
        self._own_files = cache(layout.own_files)

    @abstractmethod
    def proc_file(self, name: str) -> str:
        """A file under /proc. Empty where it cannot be read."""

    @abstractmethod
    def pids(self) -> Iterable[int]: ...

    @abstractmethod
    def cgroup_files(self, tree: str, path: str, names: tuple[str, ...]) -> dict[str, str]:
        """Those that exist. Raises `UnreadError` where the cgroup itself cannot be read."""

    @abstractmethod
    def locate(self, tree: str, path: str) -> str:
        """A process's cgroup, from the way in which /proc spells it."""

    @abstractmethod
    def is_container(self, pid: int, container_id: str) -> bool:
        """Asked of a process whose cgroup does not say."""

    @abstractmethod
    def threads_apart(self, pids: Sequence[int], own: Mapping[str, str | None]) -> Iterable[int]:
        """The threads of these processes that may have left the cgroups `own` without them."""

    @cached_property
    def swap_bytes(self) -> int:
        return self._meminfo("SwapTotal") or 0

    @cached_property
    def size(self) -> Limits:
        cpus = len(re.findall(r"^cpu\d", self.proc_file("stat"), re.MULTILINE))
        most = (number(self.proc_file(f"sys/kernel/{name}")) for name in ("pid_max", "threads-max"))
        return Limits(cpus * NANO or None, self._meminfo("MemTotal"), min(filter(None, most), default=None))

    def _meminfo(self, name: str) -> int | None:
        found = re.search(rf"^{name}: *(\d+) kB", self.proc_file("meminfo"), re.MULTILINE)
        return int(found[1]) * 1024 if found else None

    def observed(self, instance: Instance) -> Instance:
        """With its kernel's reading, or the reason why there is none."""
        if instance.cgroup is None:
            return instance
        try:
            reading = self.read(*instance.cgroup, layout.settings_of(instance.observation))
        except UnreadError as error:
            return instance.seen(kernel_unread=str(error))
        return instance.seen(kernel=reading, host_size=self.size, kernel_unread=None, stats=None)

    def read(self, container_id: str, pid: int, settings: tuple[Resource, ...]) -> KernelReading:
        memberships = self.proc_file(f"{pid}/cgroup")
        listed = _by_tree(memberships)
        named = any(container_id in layout.containers_on(path) for path in listed.values())
        if not listed or not (named or self.is_container(pid, container_id)):
            raise UnreadError(_ELSEWHERE)
        paths = {tree: self.locate(tree, path) for tree, path in listed.items()}
        own = {tree: layout.containers_on(path).get(container_id) for tree, path in paths.items()}
        if not all(own.values()) and not self.processes.is_alive(pid):
            raise UnreadError("its process was ending")
        files: dict[str, str] = {}
        for tree, path in own.items():
            if path:
                files |= self.cgroup_files(tree, path, self._own_files(tree, settings))
        if "memory.stat" in files:
            files["memory.stat"] = layout.kept_stats(files["memory.stat"])
        files |= self._cpu_time(memberships, container_id)
        # A process that has left its container's cgroup in one tree has only what it shares there.
        parents = ((tree, next(layout.ancestors_of(at)) if at else paths[tree]) for tree, at in own.items())
        return KernelReading(
            cgroup=next(filter(None, (*own.values(), *paths.values()))),
            files=files,
            ancestors=self._ancestors(tuple(parents)),
            page_size=self.page_size,
            host_swap_bytes=self.swap_bytes,
            strays=self._strays(pid, container_id, memberships, own),
        )

    def _cpu_time(self, memberships: str, container_id: str) -> dict[str, str]:
        with suppress(UnreadError):
            if found := _ACCOUNTED.search(memberships):
                own = layout.containers_on(self.locate(ACCOUNTING, found[1])).get(container_id)
                return self.cgroup_files(ACCOUNTING, own, self._own_files(ACCOUNTING, ())) if own else {}
        return {}

    def _read_ancestors(self, parents: tuple[tuple[str, str], ...]) -> dict[str, dict[str, str]]:
        ancestors: dict[str, dict[str, str]] = {}
        for tree, parent in parents:
            for path in (parent, *layout.ancestors_of(parent)):
                if files := self.cgroup_files(tree, path, layout.CAP_FILES[tree]):
                    ancestors.setdefault(path, {}).update(files)
        return dict(sorted(ancestors.items(), key=lambda item: -len(item[0])))

    def _strays(
        self, first: int, container_id: str, of_first: str, own: Mapping[str, str | None]
    ) -> tuple[Stray, ...]:
        # The membership of a process that is where it should be.
        at_home = of_first if all(own.values()) else None
        pids = list(self.processes.of_container(first, container_id))
        places: dict[tuple[str, tuple[str, ...]], list[int]] = {}
        for pid in (*pids, *(self.threads_apart(pids, own) if at_home else ())):
            if (pid == first and at_home) or (memberships := self.proc_file(f"{pid}/cgroup")) == at_home:
                continue
            if (away := dict(self._away(memberships, container_id))) and self.processes.is_alive(pid):
                controllers = tuple(sorted(away.keys() - {UNIFIED}))
                places.setdefault((next(iter(away.values())), controllers), []).append(pid)
        strays = [Stray(min(there), len(there), *place) for place, there in places.items()]
        # Those that stand for another set of controllers come first, so that none is cut off.
        firsts = list({stray.controllers: stray for stray in reversed(strays)}.values())
        return tuple(dict.fromkeys((*firsts, *strays[:_MOST_STRAYS])))

    def _away(self, memberships: str, container_id: str) -> Iterator[tuple[str, str]]:
        for tree, path in _by_tree(memberships).items():
            if container_id not in layout.containers_on(located := self.locate(tree, path)):
                yield tree, located


def _by_tree(memberships: str) -> dict[str, str]:
    """A hybrid host's unified tree has no controllers, so it is left out."""
    paths = {}
    for line in memberships.split("\n"):
        _, controllers, path = [*line.split(":", 2), "", ""][:3]
        for tree in controllers.split(",") if controllers else (UNIFIED,):
            if path and tree in layout.CAP_FILES:
                paths[tree] = path
    if len(paths) > 1:
        paths.pop(UNIFIED, None)
    return paths
