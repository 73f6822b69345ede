"""Look at every file that Compose would open for a project that nobody vouches for, before it does."""

import os
import re
import stat
from collections.abc import Iterator
from pathlib import Path

from auditor.model.result import InputError
from auditor.model.workload import ComposeProject
from auditor.sources.compose.layers import Layers, Written, items, texts
from auditor.sources.documents import Document, Node
from auditor.sources.files import absolute

MAX_BYTES = 2 << 20
MAX_FILES = 100

# An address, as Compose and git know them, or a path that only Compose can work out.
_NOT_A_PLAIN_PATH = re.compile(r"^[\w.+-]+[:@]|^github\.com/|^~|\$")
_NOT_FILES = ("/proc/", "/sys/")


class UnreadError(Exception):
    """Why a project was not read, as a clause. It holds nothing from inside a file."""


def _is_plain_path(name: str) -> bool:
    return name != "-" and name.isprintable() and not _NOT_A_PLAIN_PATH.search(name)


class VettedLayers(Layers):
    def __init__(self, project: ComposeProject) -> None:
        # A service's env_file is out of reach or named by a variable, so Compose must be told to open none.
        self.lacks_env_file = False
        self._seen: dict[Path, os.stat_result] = {}
        paths = (project.directory, *project.files, *project.env_files)
        if not all(path.startswith("/") and path.isprintable() for path in paths):
            raise UnreadError("it was deployed from standard input or an address, and not from local files")
        if not os.path.isdir(project.directory):  # noqa: PTH112 - Path.is_dir can raise
            raise UnreadError(f"{project.directory} is gone, out of reach, or on another machine")
        for name in project.env_files:
            self._vet(Path(name))
        super().__init__(project)
        for file in (*self.env_files, Path(project.directory, ".env")):
            self._vet(file, optional=True)
        self._refuse_borrowing()

    def _own_env_files(self) -> list[Path]:
        return [Path(name) for name in self.project.env_files] or [Path(self.project.directory, ".env")]

    def _open(self, path: Path) -> list[Document]:
        self._vet(path)
        try:
            found = super()._open(path)
        except InputError:
            raise UnreadError(f"{path} cannot be read as YAML") from None
        if len(found) > 1:
            raise UnreadError(f"{path} has several documents")
        return found

    def _lay(self, document: Document, folder: Path, depth: int) -> None:
        for entry in items(document.node.get("include")):
            for node in (entry.get("path") or entry, entry.get("env_file"), entry.get("project_directory")):
                _require_plain(node, document.file)
        super()._lay(document, folder, depth)

    def _chain(self, document: Document, folder: Path, name: str) -> Iterator[Written]:
        for written in super()._chain(document, folder, name):
            file, service = written
            base = folder if file == document.file else absolute(file).parent
            for path in (("extends",), ("extends", "file"), ("extends", "service"), ("label_file",)):
                _require_plain(service.get(*path), file)
            for other in texts(service.get("label_file")):
                self._vet(base / other, optional=True)
            for entry in items(service.get("env_file")):
                for other in texts(entry.get("path") or entry):
                    self._vet_env_file(base, other, texts(entry.get("required")) == ["false"])
            yield written

    def _vet_env_file(self, folder: Path, name: str, optional: bool) -> None:
        path = absolute(folder / name)
        if _is_plain_path(name) and (os.access(path, os.R_OK) or (optional and not os.path.lexists(path))):
            self._vet(path, optional=True)
        else:
            self.lacks_env_file = True

    def _vet(self, path: Path, *, optional: bool = False) -> None:
        # Compose drops `..` from a path before it follows any link.
        path = absolute(path)
        try:
            real = Path(os.path.realpath(path))
            status = real.stat()
        except OSError as error:
            if not isinstance(error, FileNotFoundError):
                raise UnreadError(f"{path} cannot be read ({error.strerror})") from None
            if not optional:
                raise UnreadError(f"{path} is gone, or on another machine") from None
            return
        # A folder called .env is a Python environment, which Compose passes over.
        if str(real) == os.devnull or (optional and stat.S_ISDIR(status.st_mode)):
            return
        if not stat.S_ISREG(status.st_mode) or str(real).startswith(_NOT_FILES):
            raise UnreadError(f"{path} is not a regular file")
        if not os.access(real, os.R_OK):
            raise UnreadError(f"{path} cannot be read (Permission denied)")
        if status.st_size > MAX_BYTES:
            raise UnreadError(f"{path} is over the limit of {MAX_BYTES >> 20} MiB")
        self._seen[real] = status
        if len(self._seen) > MAX_FILES:
            raise UnreadError(f"it has over {MAX_FILES} files")

    def _refuse_borrowing(self) -> None:
        """Another user's file must not get at a private one by being read with our rights."""
        private = {path: status for path, status in self._seen.items() if not _is_public(path, status)}
        for path, status in self._seen.items():
            if status.st_uid in (0, os.geteuid()):
                continue
            for other, its in private.items():
                if its.st_uid != status.st_uid and not _is_beside(other, path, status.st_uid):
                    raise UnreadError(f"{path} is another user's, who may not be meant to read {other}")


def _is_beside(private: Path, file: Path, user: int) -> bool:
    """In the user's own project folder, where `sudo` leaves such files."""
    return private.is_relative_to(file.parent) and file.parent.stat().st_uid == user


def _is_public(path: Path, status: os.stat_result) -> bool:
    return bool(status.st_mode & stat.S_IROTH) and all(
        folder.stat().st_mode & stat.S_IXOTH for folder in path.parents
    )


def _require_plain(node: Node | None, file: str) -> None:
    if node and not all(map(_is_plain_path, texts(node))):
        raise UnreadError(f"{file}:{node.line} names a file that is remote, or depends on a variable")
