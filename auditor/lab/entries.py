"""The lines of a journal. Each is written before the thing that it speaks of can exist."""

from msgspec import Struct

from auditor.model.host import Endpoint
from auditor.model.record import ObjectKind

JOURNAL_FORMAT = 2
RUN_LABEL = "auditor.run"


def owned_name(run_id: str) -> str:
    """The start of every name that a run gives."""
    return f"auditor-{run_id}"


class _Entry(
    Struct, frozen=True, tag=True, tag_field="entry", omit_defaults=True, forbid_unknown_fields=True
):
    """A field that was skipped might have narrowed a claim."""


class Opened(_Entry, frozen=True):
    format: int
    run_id: str
    # The absolute path of the run's record.
    record: str | None = None


class UsesEngine(_Entry, frozen=True):
    # Its index in the record's `engines`.
    engine: int
    endpoint: Endpoint
    identity: str | None
    private: bool = False


class StandIn(_Entry, frozen=True):
    """The ID of the image that the run's containers have."""

    engine: int
    image: str


class Claim(_Entry, frozen=True):
    """Objects that are about to be made: those with the run's label that meet every field here."""

    engine: int
    kind: ObjectKind
    # A glob, where another program picks part of the name.
    name: str
    labels: dict[str, str] = {}
    # Text that nobody can guess, in the object's name or in the value of one of its labels.
    mark: str = ""
    # The ID of a container's image.
    image: str = ""


class Made(_Entry, frozen=True):
    engine: int
    kind: ObjectKind
    id: str
    name: str
    # That of the claim that it met.
    mark: str = ""


class Settled(_Entry, frozen=True):
    """Nothing more is on its way under a claim, so from here on only IDs and marks count."""

    claim: Claim


class Watched(_Entry, frozen=True):
    """An object without our label that must be gone in the end. We never remove it ourselves."""

    engine: int
    kind: ObjectKind
    id: str


class Folder(_Entry, frozen=True):
    path: str


class PrivateEngine(_Entry, frozen=True):
    """The cgroup that holds a private engine's processes and containers."""

    cgroup: str


class Process(_Entry, frozen=True):
    """The leader of a session of processes. `started` tells it from a later one with the same PID."""

    pid: int
    started: float


class Ended(_Entry, frozen=True):
    """A session that was seen to be empty. Its number may now be somebody else's."""

    leader: Process


class Teardown(_Entry, frozen=True):
    """The user's own command that undoes a deployment."""

    command: tuple[str, ...]
    directory: str
    # Only the variables that we add.
    environment: dict[str, str | None]
    timeout: float
    # The user has said that it may run beside the others.
    parallel: bool = False


Entry = (
    Opened
    | UsesEngine
    | StandIn
    | Claim
    | Made
    | Settled
    | Watched
    | Folder
    | PrivateEngine
    | Process
    | Ended
    | Teardown
)
