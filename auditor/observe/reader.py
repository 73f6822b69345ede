"""Read every container's cgroups from inside one unprivileged container, for an engine that is elsewhere.

Give a container `mounts(host)`, run `COMMAND` in it as a user other than root, and hand its output to `Dump`.
"""

import re

from auditor.model.host import Host
from auditor.model.observation import KernelReading
from auditor.model.resources import Resource
from auditor.observe import layout
from auditor.observe.layout import UnreadError

_TARGET = "/cgroup"
_END = "end of cgroups"
_V1_TREES: tuple[Resource, ...] = ("cpu", "memory", "pids", "cpuset")
_NAMES = dict.fromkeys(
    name for tree in layout.CAP_FILES for name in layout.own_files(tree, tuple(layout.SETTING_FILES))
)
# A cgroup is printed only if it is still there after its files were read.
_SCRIPT = f"""
grep SwapTotal /proc/meminfo
grep -m 1 KernelPageSize /proc/self/smaps
find {_TARGET} -type d 2>/dev/null | grep -E '[0-9a-f]{{64}}(\\.scope(/container)?)?$' | awk '
BEGIN {{ count = split("{" ".join(_NAMES)}", names, " ") }}
{{
  for (folder = $0; folder != "{_TARGET}" && !seen[folder]++; sub("/[^/]*$", "", folder)) {{
    text = folder
    for (i = 1; i <= count; i++) {{
      file = folder "/" names[i]
      while ((getline line < file) > 0) text = text "\\n" names[i] "=" line
      close(file)
    }}
    file = folder "/cgroup.procs"
    if ((getline line < file) >= 0) print text
    close(file)
  }}
}}' && echo {_END}
"""
COMMAND = ("sh", "-c", _SCRIPT)


def mounts(host: Host) -> list[dict[str, object]]:
    """For a container's HostConfig or a service's ContainerSpec.

    On cgroup v1, a read-only bind of /sys/fs/cgroup would leave the trees under it writable.
    """
    if host.cgroup_version == 2:
        sources = {layout.UNIFIED: "/sys/fs/cgroup"}
    else:
        sources = {tree: f"/sys/fs/cgroup/{tree}" for tree in _V1_TREES if tree not in host.cannot_limit}
    return [
        {"Type": "bind", "Source": source, "Target": f"{_TARGET}/{tree}", "ReadOnly": True}
        for tree, source in sources.items()
    ]


class Dump:
    """What `COMMAND` printed on one host. Raises `UnreadError` if that was cut short."""

    def __init__(self, output: str) -> None:
        lines = output.splitlines()
        page_size = re.search(r"^KernelPageSize: *(\d+) kB", output, re.MULTILINE)
        if _END not in lines or page_size is None:
            raise UnreadError("the container that reads the kernel did not finish; it needs a busybox image")
        self._page_size = int(page_size[1]) * 1024
        self._swap_bytes = layout.swap_bytes(output)
        # By tree, then by cgroup.
        self._trees: dict[str, dict[str, dict[str, str]]] = {}
        # By container ID, then by tree.
        self._places: dict[str, dict[str, set[str]]] = {}
        files: dict[str, str] = {}
        for line in lines:
            if line.startswith(f"{_TARGET}/"):
                tree, _, path = line.removeprefix(f"{_TARGET}/").partition("/")
                files = self._trees.setdefault(tree, {})[f"/{path}"] = {}
                for container_id, cgroup in layout.containers_on(f"/{path}").items():
                    self._places.setdefault(container_id, {}).setdefault(tree, set()).add(cgroup)
            elif "=" in line:
                name, _, text = line.partition("=")
                files[name] = f"{files.get(name, '')}{text}\n"

    def read(self, container_id: str, settings: tuple[Resource, ...]) -> KernelReading:
        """`settings` is `layout.settings_of` the container's observation."""
        places = self._places.get(container_id, {})
        if not places or places.keys() != self._trees.keys():
            raise UnreadError("no cgroup has its ID")
        files: dict[str, str] = {}
        ancestors: dict[str, dict[str, str]] = {}
        for tree, found in sorted(places.items()):
            own = max(found, key=len)
            if not found <= {own, own.removesuffix("/container")}:
                raise UnreadError("several cgroups have its ID")
            files |= self._files(tree, own, layout.own_files(tree, settings))
            for path in layout.ancestors_of(own):
                if caps := self._files(tree, path, layout.CAP_FILES[tree]):
                    ancestors.setdefault(path, {}).update(caps)
        return KernelReading(
            cgroup=own,
            files=files,
            ancestors=ancestors,
            page_size=self._page_size,
            host_swap_bytes=self._swap_bytes,
        )

    def _files(self, tree: str, path: str, names: tuple[str, ...]) -> dict[str, str]:
        files = self._trees[tree].get(path)
        if files is None:
            raise UnreadError(f"the cgroup {path} cannot be read")
        return {name: files[name] for name in names if name in files}
