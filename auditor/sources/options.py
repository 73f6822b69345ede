from collections.abc import Callable, Mapping, Sequence

from msgspec import Struct

from auditor.model.workload import Dialect

# Asked only where it matters: the files that each running Compose project was made from, and its name.
Deployments = Callable[[], Mapping[tuple[str, ...], str]]


class ReadOptions(Struct, frozen=True):
    # Unset, each document's content decides.
    dialect: Dialect | None = None
    # The rest are Compose's options of the same names.
    env_files: Sequence[str] = ()
    profiles: Sequence[str] = ()
    project_name: str | None = None
