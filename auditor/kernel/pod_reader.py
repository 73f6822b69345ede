"""The reader's script in a pod, which sees no process of the node's and is not told its cgroup version."""

from auditor.kernel import layout, reader
from auditor.kernel.layout import UNIFIED, UnreadError
from auditor.model.observation import KernelReading

# A container's own cgroup is here. An agent has its node's whole tree mounted at the other.
OWN_TOP, NODE_TOP = "/sys/fs/cgroup", "/cgroup"
_PROC = "/proc"


def script(top: str) -> str:
    return reader.script(top, _PROC)


class PodDump(reader.Dump):
    """What `script(top)` printed."""

    proc = _PROC

    def __init__(self, output: str, top: str) -> None:
        super().__init__(output)
        # By cgroup path and then by tree. On cgroup v1 the top is no cgroup, and so was not printed.
        self._cgroups: dict[str, dict[str, dict[str, str]]] = {}
        for folder, files in self.folders.items():
            if f"{folder}/".startswith(f"{top}/"):
                trees, path = UNIFIED, folder.removeprefix(top)[1:]
                if top not in self.folders:
                    trees, _, path = path.partition("/")
                for tree in set(trees.split(",")) & set(layout.TREES):
                    # A hybrid host's unified tree has no controllers.
                    if tree != UNIFIED or top in self.folders:
                        self._cgroups.setdefault(f"/{path}", {})[tree] = files
        self._by_id = {
            container_id: own
            for path in self._cgroups
            for container_id, own in layout.containers_on(path).items()
        }
        self._is_own = top == OWN_TOP

    def cgroup_of(self, container_id: str) -> str:
        if path := self._by_id.get(container_id):
            return path
        # What a container sees as the top is its own cgroup only if its processes are there.
        at_top = self._cgroups.get("/", {}).values()
        if self._is_own and at_top and all("reader" in files for files in at_top):
            return "/"
        raise UnreadError("its cgroup is not among those that the agent's pod could read")

    def reading(self, path: str) -> KernelReading:
        own = {tree: layout.own_files(tree, ()) for tree in layout.TREES}
        ancestors = {each: self._files(each, layout.CAP_FILES) for each in layout.ancestors_of(path)}
        files = self._files(path, own)
        if "memory.stat" in files:
            files["memory.stat"] = layout.kept_stats(files["memory.stat"])
        return KernelReading(
            cgroup=path,
            files=files,
            ancestors={each: caps for each, caps in ancestors.items() if caps},
            page_size=self.page_size,
            host_swap_bytes=self.swap_bytes,
            sampled=True,
        )

    def _files(self, path: str, names: dict[str, tuple[str, ...]]) -> dict[str, str]:
        by_tree = self._cgroups.get(path, {}).items()
        return {name: files[name] for tree, files in by_tree for name in names.get(tree, ()) if name in files}
