"""What a container uses, what it is permitted to use, and how its life has gone."""

from msgspec import Struct

from auditor.model.resources import Resource


class Life(Struct, frozen=True, kw_only=True, omit_defaults=True):
    """What a container's runtime remembers of it. Times are seconds since the epoch."""

    # When its counters were read.
    seen_at: float = 0
    # Its last start, from which they count.
    started_at: float | None = None
    restarts: int = 0
    # Each time that an OOM kill is known to have ended it, oldest first.
    killed_at: tuple[float, ...] = ()
    # The last time, since it started, that it ran out of memory and went on running.
    out_of_memory_at: float | None = None

    @property
    def uptime(self) -> float | None:
        return self.seen_at - self.started_at if self.started_at and self.started_at < self.seen_at else None


class Window(Struct, frozen=True):
    """How far its counters rose while it was watched."""

    seconds: float
    periods: int
    throttled_periods: int
    # Pages that were dropped, and then read back. Unset where the watch could not count them all.
    refaults: int | None


class MemorySetting(Struct, frozen=True, omit_defaults=True):
    """How much memory a program or a mount may take. Nothing else of a command or an environment is kept."""

    name: str
    # In bytes. Unset for a heap that sizes itself from the limit.
    amount: int | None
    # Its program needs memory beside it, so to equal the limit is already too much.
    needs_room: bool = True
    # Not so for a variable, where it is not known which program runs.
    certain: bool = True


class Usage(Struct, frozen=True):
    """In the resource's unit. Memory is the working set, and CPU the mean since the container started."""

    current: int
    # Since it started. That of memory includes page cache.
    peak: int | None = None


class Suggestion(Struct, frozen=True):
    amount: int
    basis: str


class Advised(Struct, frozen=True):
    """A workload that has no limit, is hurting, or has far more than it uses."""

    workload: str
    resource: Resource
    # The lowest of its replicas', as last seen.
    limit: int | None
    suggested: Suggestion | None
    why_not: str | None = None
