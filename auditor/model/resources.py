"""Amounts of CPU, memory and processes. `None` always means that nothing is set."""

from typing import Literal

from msgspec import Struct, structs

Resource = Literal["cpu", "memory", "pids", "swap", "cpuset", "cpu_shares", "memory_reservation"]
Amount = int | str | None

CORE_RESOURCES: tuple[Resource, ...] = ("cpu", "memory", "pids")
DEFAULT_CPU_PERIOD = 100_000

_FIELDS: dict[Resource, str] = {
    "cpu": "nano_cpus",
    "memory": "memory_bytes",
    "pids": "pids",
    "swap": "memory_swap_bytes",
    "cpuset": "cpuset",
    "cpu_shares": "cpu_shares",
    "memory_reservation": "memory_reservation_bytes",
}
RESOURCES = tuple(_FIELDS)
# Weights and hints, which cap nothing.
SOFT_RESOURCES: tuple[Resource, ...] = ("cpu_shares", "memory_reservation")


class Requests(Struct, frozen=True):
    """What a scheduler books. It caps nothing."""

    nano_cpus: int | None = None
    memory_bytes: int | None = None


class Limits(Struct, frozen=True):
    nano_cpus: int | None = None
    memory_bytes: int | None = None
    pids: int | None = None

    def amount(self, resource: Resource) -> int | None:
        value: int | None = getattr(self, _FIELDS[resource], None)
        return value


class Resources(Struct, frozen=True, omit_defaults=True):
    """Everything that one hop says about one container."""

    # The CPU cap as one number, whichever form it was written in.
    nano_cpus: int | None = None
    memory_bytes: int | None = None
    pids: int | None = None
    # Memory plus swap, as Docker counts it. -1 leaves swap open on purpose.
    memory_swap_bytes: int | None = None
    cpuset: str | None = None
    cpu_shares: int | None = None
    memory_reservation_bytes: int | None = None
    # Set only where the cap was written as a quota or a period, in microseconds.
    cpu_quota: int | None = None
    cpu_period: int | None = None

    def amount(self, resource: Resource) -> Amount:
        value: Amount = getattr(self, _FIELDS[resource])
        return value

    def without(self, resources: tuple[Resource, ...]) -> "Resources":
        return structs.replace(self, **{_FIELDS[resource]: None for resource in resources})

    def with_those_of(self, other: "Resources", resources: tuple[Resource, ...]) -> "Resources":
        fields = [_FIELDS[resource] for resource in resources]
        fields += ["cpu_quota", "cpu_period"] if "cpu" in resources else []
        return structs.replace(self, **{field: getattr(other, field) for field in fields})

    def filled_from(self, limits: Limits) -> "Resources":
        unset = (field for field in Limits.__struct_fields__ if getattr(self, field) is None)
        return structs.replace(self, **{field: getattr(limits, field) for field in unset})

    @property
    def limits(self) -> Limits:
        return Limits(self.nano_cpus, self.memory_bytes, self.pids)


def quota_nano_cpus(quota: int | None, period: int | None) -> int | None:
    """The CPU cap that a CFS quota and period amount to."""
    if quota is None or quota <= 0:
        return None
    return quota * 1_000_000_000 // (period or DEFAULT_CPU_PERIOD)
