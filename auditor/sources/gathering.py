"""Sort FILE arguments into files to read, Compose projects, and what is only named."""

import os
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import cache
from pathlib import Path

from auditor.model.result import Finding, InputError, Problem, Severity
from auditor.naming import is_named
from auditor.sources.compose import discovery
from auditor.sources.files import SNIFFED_BYTES, absolute, is_folder, start_of
from auditor.sources.folders import HCL_SUFFIXES, SUFFIXES, Listing, walk
from auditor.sources.options import ReadOptions
from auditor.sources.rendering import is_chart_values, skipped, unrendered_chart

_EXCLUDED = "The configuration excludes this, so it was not read."
_DECLARING_KEY = re.compile(
    rb"""(^|[{,])\s*["']?(apiVersion|services|image|spec|TaskGroups)["']?\s*:|^job [^\n]*\{""", re.MULTILINE
)


class Gathered:
    def __init__(self, arguments: Sequence[str], options: ReadOptions, *, as_deployed: bool) -> None:
        """`as_deployed` takes a Compose project's folder as that project and nothing else."""
        self._options = options
        self._as_deployed = as_deployed
        # Each file to read, and whether a folder merely holds it.
        self.files: dict[str, bool] = {}
        self.projects: list[Path] = []
        self.left_out: list[Finding] = []
        # Files that declare nothing that we know of.
        self.foreign: list[str] = []
        self.problems: list[Problem] = []
        self._is_project = cache(discovery.is_project_folder)
        for argument in arguments:
            if is_folder(argument):
                self._add_folder(Path(argument))
            else:
                self.files[argument] = False

    def _add_folder(self, top: Path) -> None:
        is_project = bool(self._projects_of(top, top))
        try:
            listing = walk(top, (*SUFFIXES, *HCL_SUFFIXES))
        except InputError as error:
            listing = Listing([], [], list(error.problems))
        if not listing.files and not is_project:
            self.problems += listing.unreadable
            if not listing.unreadable:
                # Reading it says that it has nothing to read.
                self.files[str(top)] = False
            return
        for problem in listing.unreadable:
            if problem.category == "limit" and not self._as_deployed:
                self.problems.append(problem)
            fix = "If it holds declarations, name them. If not, have git ignore it."
            # A running project's folder often holds its volumes.
            severity: Severity = "info" if is_project and self._as_deployed else "warning"
            self.left_out.append(skipped(problem.file, severity, problem.message, fix))
        self.left_out += [
            skipped(path, "info", "Git ignores this file, so it was not read.", "Name it to have it read.")
            for path in listing.ignored
        ]
        projects = dict.fromkeys([top] if is_project else [])
        about = cache(lambda folder: (self._projects_of(folder, top), _chart_of(folder, top)))
        for path in listing.files:
            if excluded := self._excluded(path, top):
                self.left_out.append(skipped(excluded, "info", _EXCLUDED, "Name it to have it read."))
                continue
            around, chart = about(path.parent)
            projects |= dict.fromkeys(around[-1:] if self._as_deployed else around)
            if around and self._as_deployed:
                self._pass_over(path, around[-1])
            elif chart:
                self.left_out.append(unrendered_chart(chart, "info" if self._options.is_gate else "warning"))
            elif is_chart_values(path):
                self.foreign.append(str(path))
            else:
                self.files.setdefault(str(path), True)
        known = set(map(absolute, self.projects))
        self.projects += [folder for folder in projects if absolute(folder) not in known]
        for folder in projects:
            for path in discovery.project_files(folder, self._options.env_files):
                if self.files.get(str(path)):
                    del self.files[str(path)]

    def _excluded(self, path: Path, top: Path) -> Path | None:
        """The outermost of it and its folders below `top` that the configuration leaves out."""
        for each in reversed(list(_up_to(path, top))[:-1]) if self._options.excluded else ():
            if any(is_named(pattern, [os.path.relpath(each)]) for pattern in self._options.excluded):
                return each
        return None

    def _projects_of(self, folder: Path, top: Path) -> list[Path]:
        """The project folders from `folder` up to `top`."""
        if self._options.dialect not in (None, "compose"):
            return []
        return list(filter(self._is_project, _up_to(folder, top)))

    def _pass_over(self, path: Path, project: Path) -> None:
        start = b""
        with suppress(OSError):
            if path.is_file():
                with path.open("rb") as file:
                    start = file.read(SNIFFED_BYTES)
        if looks_declared(start):
            message = f"This file was not read: it is no part of the Compose project in {project}."
            fix = "If it is deployed too, name it. An overlay goes after the project's own files."
            self.left_out.append(skipped(path, "warning", message, fix))
        else:
            self.foreign.append(str(path))


def looks_declared(text: bytes) -> bool:
    """A guess, for a file that is not parsed."""
    return bool(_DECLARING_KEY.search(start_of(text)))


def _chart_of(inner: Path, top: Path) -> Path | None:
    templates = (folder for folder in _up_to(inner, top) if folder.name == "templates")
    return next((folder for folder in templates if (folder.parent / "Chart.yaml").exists()), None)


def _up_to(folder: Path, top: Path) -> Iterator[Path]:
    yield folder
    yield from folder.parents[: len(folder.parts) - len(top.parts)]
