"""Read every container's cgroups from inside one unprivileged container, for an engine that is elsewhere.

Give a container `mounts(host)`, run `COMMAND` in it as a user other than root, and hand its output to `Dump`.
"""

import posixpath
import re
from collections.abc import Iterable, Mapping, Sequence

from auditor.kernel import layout
from auditor.kernel.host_files import HostFiles
from auditor.kernel.layout import UnreadError
from auditor.model.host import Host
from auditor.model.resources import Resource

_CGROUPS, _PROC = "/cgroup", "/processes"
_END = "end of cgroups"
_V1_TREES: tuple[Resource, ...] = ("cpu", "memory", "pids", "cpuset")
_NAMES = dict.fromkeys(
    name for tree in layout.TREES for name in layout.own_files(tree, tuple(layout.SETTING_FILES))
)


def script(cgroups: str, proc: str) -> str:
    """It prints a folder's path, and then `name=line` for each line of its files.

    A cgroup is printed only if it is still there after its files were read, and a process only if it has not
    moved meanwhile. Of arguments it prints only the container ID that Podman's monitor has, and no
    environment is read. Of threads it prints those that cgroup v1 has apart from their process.
    """
    return f"""
grep -m 1 KernelPageSize /proc/self/smaps
{{
  echo {proc}
  {{ echo {proc}/[0-9]*; [ -d {cgroups}/cpu ] && echo {proc}/[0-9]*/task/*; }} | tr ' ' '\\n'
  find {cgroups} -type d
}} 2>/dev/null | awk '
function lines(name, wanted,    file, line, text) {{
  file = $0 "/" name
  while ((getline line < file) > 0) if (line ~ wanted) text = text "\\n" name "=" line
  close(file)
  return text
}}
BEGIN {{ count = split("{" ".join(_NAMES)}", names, " ") }}
$0 == "{proc}" {{
  print $0 lines("meminfo", "Total") lines("stat", "^cpu") lines("sys/kernel/pid_max", ".") \\
    lines("sys/kernel/threads-max", ".")
  next
}}
index($0, "{proc}") == 1 {{
  place = lines("cgroup", "cpu|memory|pids|^0::")
  if (split($0, at, "/task/") == 1) places[$0] = place
  else if (place == "" || place == places[at[1]] || at[1] == "{proc}/" at[2]) next
  text = lines("stat", ".") lines("status", "^NSpid")
  if (text ~ /^.stat=[0-9]+ .conmon. /) {{
    words = "strings " $0 "/cmdline | grep -xE -m 1 \\"[0-9a-f]{{64}}\\""
    if ((words | getline id) > 0) text = text "\\ncmdline=" id
    close(words)
  }}
  if (place == lines("cgroup", "cpu|memory|pids|^0::")) print $0 place text
  next
}}
{{
  text = $0
  for (i = 1; i <= count; i++)
    text = text lines(names[i], names[i] == "memory.stat" ? "^{layout.KEPT_STATS}" : "^")
  file = $0 "/cgroup.procs"
  if ((found = (getline line < file)) >= 0) print text (found && line + 0 ? "\\nreader=here" : "")
  close(file)
}}' && echo {_END}
"""


COMMAND = ("sh", "-c", script(_CGROUPS, _PROC))


def mounts(host: Host) -> list[dict[str, object]]:
    """For a container's HostConfig or a service's ContainerSpec.

    On cgroup v1, a read-only bind of /sys/fs/cgroup would leave the trees under it writable.
    """
    if host.cgroup_version == 2:
        sources = {layout.UNIFIED: "/sys/fs/cgroup"}
    else:
        sources = {tree: f"/sys/fs/cgroup/{tree}" for tree in _V1_TREES if tree not in host.cannot_limit}
        if "cpu" in sources:
            sources[layout.ACCOUNTING] = f"/sys/fs/cgroup/{layout.ACCOUNTING}"
    targets = {f"{_CGROUPS}/{tree}": source for tree, source in sources.items()} | {_PROC: "/proc"}
    return [
        {"Type": "bind", "Source": source, "Target": target, "ReadOnly": True}
        for target, source in targets.items()
    ]


class Dump(HostFiles):
    """What `COMMAND` printed on one host. Raises `UnreadError` if that was cut short."""

    proc = _PROC

    def __init__(self, output: str) -> None:
        super().__init__()
        lines = output.replace("\r\n", "\n").split("\n")
        page_size = re.search(r"^KernelPageSize: *(\d+) kB", output, re.MULTILINE)
        if _END not in lines or page_size is None:
            raise UnreadError("the container that reads the kernel did not finish; it needs a busybox image")
        self.page_size = int(page_size[1]) * 1024
        self.folders: dict[str, dict[str, str]] = {}
        files: dict[str, str] = {}
        for line in lines:
            if line.startswith("/"):
                files = self.folders[line] = {}
            elif "=" in line:
                name, _, text = line.partition("=")
                files[name] = f"{files.get(name, '')}{text}\n"
        # Only the reader's own processes have a number in its namespace.
        self._own_cgroups = [folder for folder, files in self.folders.items() if "reader" in files]
        self._threads: dict[str, list[int]] = {}
        self._thread_files: dict[str, dict[str, str]] = {}
        for folder, files in self.folders.items():
            process, _, thread = folder.partition("/task/")
            if thread.isdecimal() and folder.startswith(f"{self.proc}/"):
                self._threads.setdefault(process, []).append(int(thread))
                self._thread_files[thread] = files

    def proc_file(self, name: str) -> str:
        pid, _, rest = name.partition("/")
        folder, name = (f"{self.proc}/{pid}", rest) if pid.isdecimal() else (self.proc, name)
        return (self.folders.get(folder) or self._thread_files.get(pid, {})).get(name, "")

    def threads_apart(self, pids: Sequence[int], own: Mapping[str, str | None]) -> Iterable[int]:
        return (thread for pid in pids for thread in self._threads.get(f"{self.proc}/{pid}", ()))

    def pids(self) -> Iterable[int]:
        names = (folder.removeprefix(f"{self.proc}/") for folder in self.folders)
        return map(int, filter(str.isdecimal, names))

    def is_container(self, pid: int, container_id: str) -> bool:
        # These are the engine's own processes.
        return True

    def locate(self, tree: str, path: str) -> str:
        top = f"{_CGROUPS}/{tree}"
        if not path.startswith("/.."):
            # An engine that is itself in a container has only the lower part of the tree.
            tails = (path[slash.start() :] for slash in re.finditer("/", path))
            return next((tail for tail in tails if top + tail in self.folders), path)
        # In a cgroup namespace of its own, the reader sees each path from where it stands itself.
        for own in self._own_cgroups:
            if own.startswith(f"{top}/"):
                return posixpath.normpath(own.removeprefix(top) + path)
        raise UnreadError(f"the cgroup {path} cannot be read")

    def cgroup_files(self, tree: str, path: str, names: tuple[str, ...]) -> dict[str, str]:
        files = self.folders.get(f"{_CGROUPS}/{tree}{path}".rstrip("/"))
        if files is None:
            raise UnreadError(f"the cgroup {path} cannot be read")
        return {name: files[name] for name in names if name in files}
