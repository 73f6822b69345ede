from collections.abc import Sequence

from msgspec import Struct

from auditor.model.workload import Dialect


class ReadOptions(Struct, frozen=True):
    # Unset, each document's content decides.
    dialect: Dialect | None = None
    # The rest are Compose's options of the same names.
    env_files: Sequence[str] = ()
    profiles: Sequence[str] = ()
    project_name: str | None = None
