"""Read a container's cgroups from this machine's files, once the process is proved to be that container."""

import os
from functools import cache, cached_property
from typing import NamedTuple

from auditor.model.observation import KernelReading
from auditor.model.resources import Resource
from auditor.observe import layout
from auditor.observe.layout import UnreadError

_ELSEWHERE = "its process is not visible from here, as with Docker Desktop or from inside a container"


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


class LocalKernel:
    """For one pass over an engine's containers: each ancestor is read once."""

    def __init__(self, proc: str = "/proc") -> None:
        self._proc = proc
        self._ancestors = cache(self._read_ancestors)
        self._own_files = cache(layout.own_files)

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
                    if tree in layout.CAP_FILES and (tree not in mounts or mounts[tree].point == point):
                        mounts[tree] = Mount(root.rstrip("/"), point)
        if len(mounts) > 1:
            mounts.pop(layout.UNIFIED, None)
        return mounts

    @cached_property
    def swap_bytes(self) -> int:
        return layout.swap_bytes(read_text(f"{self._proc}/meminfo"))

    def read(self, container_id: str, pid: int, settings: tuple[Resource, ...]) -> KernelReading:
        try:
            memberships = read_text(f"{self._proc}/{pid}/cgroup")
        except OSError:
            raise UnreadError(_ELSEWHERE) from None
        if container_id not in memberships:
            raise UnreadError(_ELSEWHERE)
        try:
            return self._read(container_id, self._paths(memberships), settings)
        except OSError as error:
            raise UnreadError(f"its cgroup files cannot be read from here ({error.strerror})") from None

    def _paths(self, memberships: str) -> dict[str, str]:
        paths = {}
        for line in memberships.splitlines():
            _, controllers, path = line.split(":", 2)
            for tree in controllers.split(",") if controllers else (layout.UNIFIED,):
                if tree in layout.CAP_FILES:
                    paths[tree] = path
        if len(paths) > 1:
            paths.pop(layout.UNIFIED, None)
        for tree, path in paths.items():
            mount = self.mounts.get(tree)
            if mount is None or "/../" in path or not f"{path}/".startswith(f"{mount.root}/"):
                raise UnreadError("its cgroup is outside the part of the tree that is mounted here")
        return paths

    def _read(
        self, container_id: str, paths: dict[str, str], settings: tuple[Resource, ...]
    ) -> KernelReading:
        own, files = None, {}
        parents = []
        for tree, path in paths.items():
            found = layout.containers_on(path).get(container_id)
            # A process that has left its container's cgroup in one tree has only what it shares there.
            parents.append((tree, (found.rpartition("/")[0] or "/") if found else path))
            if found:
                own = found
                if names := self._own_files(tree, settings):
                    files.update(_read_cgroup(self._folder(tree, found), names))
        if own is None:
            raise UnreadError("it has no cgroup of its own")
        return KernelReading(
            cgroup=own,
            files=files,
            ancestors=self._ancestors(tuple(parents)),
            page_size=os.sysconf("SC_PAGE_SIZE"),
            host_swap_bytes=self.swap_bytes,
        )

    def _folder(self, tree: str, path: str) -> str:
        mount = self.mounts[tree]
        return mount.point + path.removeprefix(mount.root)

    def _read_ancestors(self, parents: tuple[tuple[str, str], ...]) -> dict[str, dict[str, str]]:
        ancestors: dict[str, dict[str, str]] = {}
        for tree, parent in parents:
            for path in (parent, *layout.ancestors_of(parent)):
                if len(path) >= len(self.mounts[tree].root) and (
                    files := _read_cgroup(self._folder(tree, path), layout.CAP_FILES[tree])
                ):
                    ancestors.setdefault(path, {}).update(files)
        return ancestors
