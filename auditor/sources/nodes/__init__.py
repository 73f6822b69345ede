"""Nodes, and what already runs on them, from our own file or from orch, Kubernetes or Swarm."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any

from auditor.model.placement import Cluster
from auditor.model.result import InputError, Problem
from auditor.model.workload import Input, Workload
from auditor.sources.documents import Document, Item, SourceFile, documents, read_files
from auditor.sources.nodes import orch, own
from auditor.sources.nodes.inventory import Inventory
from auditor.sources.problems import FieldPath

_EXPECTED = (
    "Expected a nodes file (`nodes:` with a list under it), or the output of `orch node ls --output json`, "
    "`kubectl get nodes -o json` or `docker node inspect`, or their tasks, services or pods."
)
# orch's server wraps a reply in one of these, and its CLI does not.
_WRAPPERS = ("nodes", "node", "tasks", "task", "services", "service")

# Reads an item in a runtime's own wire format. False if it is not in that one.
ItemReader = Callable[[Item, Inventory], bool]


def load_nodes(files: Sequence[str], workloads: Sequence[Workload], read_other: ItemReader) -> Cluster:
    """A stored orch service among `workloads` gives the requests of its tasks, as one in `files` does."""
    sources = read_files(files)
    inventory = Inventory(workloads)
    problems: list[Problem] = []
    for source in sources:
        try:
            _read(source, inventory, read_other)
        except InputError as error:
            problems += error.problems
    if problems:
        raise InputError(*problems)
    if not inventory.nodes:
        raise InputError(Problem("required", "No file given to --nodes lists a node.", sources[0].name))
    return inventory.cluster(tuple(Input(source.name, source.sha256) for source in sources))


def _read(source: SourceFile, inventory: Inventory, read_other: ItemReader) -> None:
    found = documents(source)
    if not found:
        raise InputError(Problem("syntax", "The file is empty.", source.name, 1))
    for document in found:
        if _has(document.data, "kind"):
            from auditor.sources.nodes import kubernetes

            kubernetes.read(document, inventory)
        elif _has(document.data, "nodes") and not _from_orch(document.data["nodes"]):
            own.read(document, inventory)
        else:
            for item in _items(document):
                if not (orch.read(item, inventory) or read_other(item, inventory)):
                    raise item.error("type", _EXPECTED)


def _from_orch(nodes: Any) -> bool:
    return isinstance(nodes, list) and any(_has(node, "allocatable") for node in nodes)


def _items(document: Document) -> Iterator[Item]:
    data = document.data
    # Go prints an empty list as null.
    parts: dict[FieldPath, Any] = {(key,): data[key] or [] for key in _WRAPPERS if _has(data, key)}
    for path, part in (parts or {(): data}).items():
        if isinstance(part, list):
            yield from (Item(document, (*path, index), entry) for index, entry in enumerate(part))
        else:
            yield Item(document, path, part)


def _has(data: Any, key: str) -> bool:
    return isinstance(data, dict) and key in data
