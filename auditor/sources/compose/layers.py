"""Where things are written in a project's YAML. This gives lines and findings, never a workload's values."""

import os
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from auditor.files import note_inputs
from auditor.model.workload import ComposeProject, Origin
from auditor.sources.compose import discovery
from auditor.sources.documents import Document, Node, SourceFile, documents, read_files
from auditor.sources.files import STANDARD_INPUT, absolute
from auditor.sources.yaml_tree import MAX_NESTING


class Written(NamedTuple):
    file: str
    node: Node

    @property
    def origin(self) -> Origin:
        return Origin(self.file, self.node.line)


class Layers:
    """A project's documents, in the order that Compose lays them over each other."""

    def __init__(self, project: ComposeProject, given: Sequence[Document] = ()) -> None:
        self.project = project
        self.sources: list[SourceFile] = []
        self.env_files = self._own_env_files()
        self._by_path: dict[Path, list[Document]] = {}
        self._services: dict[str, list[Written]] = {}
        self._laid: set[tuple[Path, Path]] = set()
        self.included: set[Path] = set()
        self.documents = list(given) or [found for path in self._top_files() for found in self._open(path)]
        self.sources += dict.fromkeys(document.source for document in given)
        for document in self.documents:
            self._lay(document, Path(project.directory), 0)
        note_inputs(*self.env_files)

    @property
    def service_names(self) -> list[str]:
        return list(self._services)

    @property
    def all_documents(self) -> list[Document]:
        """With those that it includes or extends."""
        return [*self.documents, *(document for found in self._by_path.values() for document in found)]

    @property
    def first_file(self) -> str:
        return self.documents[0].file if self.documents else self.project.directory

    def definitions(self, service: str) -> list[Written]:
        """Those that it extends come first, and the one with the last word comes last."""
        return self._services.get(service, [])

    def written(self, service: str, *path: str | int) -> list[Written]:
        found = ((layer.file, layer.node.get(*path)) for layer in self.definitions(service))
        return [Written(file, node) for file, node in found if node is not None]

    def origin(self, service: str, *path: str | int) -> Origin:
        """The last place that sets `path`, or as much of it as exists."""
        for length in range(len(path), 0, -1):
            if found := self.written(service, *path[:length]):
                return found[-1].origin
        own = (document for document in self.documents if document.node.get("services", service))
        if document := next(own, None):
            return Origin(document.file, document.line("services", service))
        included = self.definitions(service)
        return included[-1].origin if included else Origin(self.first_file)

    def _own_env_files(self) -> list[Path]:
        return discovery.env_paths(Path(self.project.directory), self.project.env_files)

    def _top_files(self) -> list[Path]:
        named = [Path(file) for file in self.project.files]
        return named or discovery.project_files(Path(self.project.directory), self.project.env_files)

    def _open(self, path: Path) -> list[Document]:
        """Empty for what is not a local file: Compose fetches it, or says what is wrong."""
        if path not in self._by_path:
            sources = []
            if str(path) == "-":
                sources = [SourceFile(STANDARD_INPUT, self.project.piped or b"")]
            elif os.path.isfile(path):  # noqa: PTH113 - Path.is_file can raise
                sources = read_files([str(path.relative_to(Path.cwd()) if _is_here(path) else path)])
            self.sources += sources
            self._by_path[path] = [document for source in sources for document in documents(source)]
        return self._by_path[path]

    def _lay(self, document: Document, folder: Path, depth: int) -> None:
        for entry in items(document.node.get("include")):
            self.env_files += [folder / name for name in texts(entry.get("env_file"))]
            paths = [absolute(folder / name) for name in texts(entry.get("path") or entry)]
            homes = [absolute(folder / name) for name in texts(entry.get("project_directory"))]
            for path in paths:
                home = homes[0] if homes else paths[0].parent
                if (path, home) not in self._laid and depth < MAX_NESTING:
                    self._laid.add((path, home))
                    self.included.add(path)
                    self.env_files.append(home / ".env")
                    for included in self._open(path):
                        self._lay(included, home, depth + 1)
        services = document.node.get("services")
        for name in services.value if services and isinstance(services.value, dict) else ():
            self._services.setdefault(name, []).extend(reversed(list(self._chain(document, folder, name))))

    def _chain(self, document: Document, folder: Path, name: str) -> Iterator[Written]:
        """A service, then the one that it extends, and so on."""
        for _ in range(MAX_NESTING):
            if (node := document.node.get("services", name)) is None:
                return
            yield Written(document.file, node)
            for entry in items(node.get("env_file")):
                note_inputs(*(folder / file for file in texts(entry.get("path") or entry)))
            bases = texts(node.get("extends", "service") or node.get("extends"))
            if not bases:
                return
            name = bases[0]
            for file in texts(node.get("extends", "file")):
                path = Path(os.path.normpath(folder / file))
                if not (found := self._open(path)):
                    return
                document, folder = found[0], path.parent


def _is_here(path: Path) -> bool:
    return path.is_relative_to(Path.cwd())


def items(node: Node | None) -> list[Node]:
    return [] if node is None else node.items()


def texts(node: Node | None) -> list[str]:
    return [item.value for item in items(node) if isinstance(item.value, str)]
