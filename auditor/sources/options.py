from collections.abc import Callable, Iterable, Mapping, Sequence
from pathlib import Path
from typing import Literal

from msgspec import Struct

from auditor.model.workload import Dialect
from auditor.sources.files import absolute

# Asked only where it matters: the files that each running Compose project was made from, and its name.
Deployments = Callable[[], Mapping[tuple[str, ...], str]]


class ReadOptions(Struct, frozen=True):
    # Unset, each document's content decides.
    dialect: Dialect | None = None
    # The rest are Compose's options of the same names.
    env_files: Sequence[str] = ()
    profiles: Sequence[str] = ()
    project_name: str | None = None
    # What must be known. Short of "all", a secret that it does not depend on may be missing.
    needed: Literal["all", "limits and ports", "limits"] = "all"
    # The limits that every container must have, also one that only a profile, overlay or patch brings.
    required: Sequence[str] = ()
    # A container's misspelt `resources` or `limits` is read as it was meant, with a finding, and not refused.
    as_meant: bool = False
    # Paths and globs that a folder's listing leaves out.
    excluded: Sequence[str] = ()
    # Absolute paths. Where set, only what one of these is a part of is checked.
    changed: frozenset[Path] | None = None

    @property
    def is_gate(self) -> bool:
        """Only limits are asked about, in a folder that may hold anything."""
        return self.needed == "limits"

    def touches(self, files: Iterable[str | Path]) -> bool:
        paths = map(absolute, files)
        return self.changed is None or any(self.changed & {path, *path.parents} for path in paths)
