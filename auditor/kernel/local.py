"""This machine's own /proc and cgroup files."""

import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from functools import cached_property
from typing import NamedTuple

from msgspec.structs import replace

from auditor.kernel import layout, programs
from auditor.kernel.host_files import HostFiles
from auditor.kernel.layout import UnreadError
from auditor.model.instance import Command, Instance

# A program's own settings are in its first processes, and not in the thousandth worker.
_MOST_COMMANDS = 50


class Mount(NamedTuple):
    # The cgroup that is mounted: the top of the tree, except inside a container.
    root: str
    point: str


def read_text(path: str, folder: int | None = None) -> str:
    descriptor = os.open(path, os.O_RDONLY, dir_fd=folder)
    try:
        text = os.read(descriptor, 4096)
        while len(text) >= 2048 and (more := os.read(descriptor, 65_536)):
            text += more
        return text.decode(errors="replace")
    finally:
        os.close(descriptor)


def _read_cgroup(path: str, names: tuple[str, ...]) -> dict[str, str]:
    files = {}
    folder = os.open(path, os.O_RDONLY | os.O_DIRECTORY)
    try:
        for name in names:
            try:
                files[name] = read_text(name, folder)
            except FileNotFoundError:
                # An absent file means no limit, but not if the whole cgroup has just gone.
                os.stat("cgroup.procs", dir_fd=folder)
    finally:
        os.close(folder)
    return files


class LocalKernel(HostFiles):
    def __init__(self, proc: str = "/proc") -> None:
        super().__init__()
        self._proc = proc
        self.page_size = os.sysconf("SC_PAGE_SIZE")

    @cached_property
    def mounts(self) -> dict[str, Mount]:
        """By tree. A hybrid host's unified tree has no controllers, so it is left out."""
        mounts: dict[str, Mount] = {}
        for line in read_text(f"{self._proc}/self/mountinfo").splitlines():
            before, _, after = line.partition(" - ")
            if after.startswith(("cgroup ", "cgroup2 ")):
                root, point = before.split()[3:5]
                for tree in [layout.UNIFIED] if after.startswith("cgroup2") else after.split()[-1].split(","):
                    # A later mount at the same place hides the earlier one.
                    if tree in layout.TREES and (tree not in mounts or mounts[tree].point == point):
                        mounts[tree] = Mount(root.rstrip("/"), point)
        if len(mounts) > 1:
            mounts.pop(layout.UNIFIED, None)
        return mounts

    def observed(self, instance: Instance) -> Instance:
        instance = super().observed(instance)
        if instance.launch is None or instance.cgroup is None or instance.observation.kernel is None:
            return instance
        first, declared = instance.cgroup.pid, instance.launch.declared
        pids = sorted(
            self.processes.of_container(first, instance.cgroup.container_id),
            key=lambda pid: (pid != first, pid),
        )
        commands = (self._command(pid, declared) for pid in pids[:_MOST_COMMANDS])
        return replace(instance, launch=instance.launch._replace(running=tuple(filter(None, commands))))

    def _command(self, pid: int, declared: Command) -> Command | None:
        if not (line := self.proc_file(f"{pid}/cmdline").rstrip("\0")):
            return None
        # Only root may read these two. An entrypoint may have changed what the container was given.
        command = Command(tuple(line.split("\0")), declared.environment)
        with suppress(OSError):
            executable = os.readlink(f"{self._proc}/{pid}/exe")  # noqa: PTH115 - for its speed
            command = command._replace(executable=executable)
            if programs.program_of(command):
                variables = read_text(f"{self._proc}/{pid}/environ").split("\0")
                return command._replace(environment=programs.relevant(variables))
        return command

    def proc_file(self, name: str) -> str:
        try:
            return read_text(f"{self._proc}/{name}")
        except OSError:
            return ""

    def pids(self) -> Iterable[int]:
        return map(int, filter(str.isdecimal, os.listdir(self._proc)))  # noqa: PTH208 - for its speed

    def threads_apart(self, pids: Sequence[int], own: Mapping[str, str | None]) -> Iterator[int]:
        """Only cgroup v1 lets a thread leave alone. Its lists save reading a file for each."""
        if layout.UNIFIED in own or not (threaded := list(filter(self.processes.has_threads, pids))):
            return
        lists = (self.cgroup_files(tree, path or "/", ("tasks",)) for tree, path in own.items())
        at_home = set.intersection(*(set(each.get("tasks", "").split()) for each in lists))
        for pid in threaded:
            with suppress(OSError):
                threads = set(os.listdir(f"{self._proc}/{pid}/task"))  # noqa: PTH208 - for its speed
                # Those of a process that has moved are counted with it.
                if str(pid) in at_home:
                    yield from map(int, threads - at_home)

    def is_container(self, pid: int, container_id: str) -> bool:
        # With the engine in a virtual machine, this PID is some other process here.
        return self.processes.is_supervised_as(pid, container_id)

    def locate(self, tree: str, path: str) -> str:
        mount = self.mounts.get(tree)
        if mount is None or "/../" in f"{path}/" or not f"{path}/".startswith(f"{mount.root}/"):
            raise UnreadError("its cgroup is outside the part of the tree that is mounted here")
        return path

    def cgroup_files(self, tree: str, path: str, names: tuple[str, ...]) -> dict[str, str]:
        mount = self.mounts[tree]
        if len(path) < len(mount.root):
            return {}
        try:
            return _read_cgroup(mount.point + path.removeprefix(mount.root), names)
        except OSError as error:
            raise UnreadError(f"its cgroup files cannot be read from here ({error.strerror})") from None
