"""What `doctor` finds out about a host."""

from msgspec import Struct

from auditor.model.host import Host
from auditor.model.resources import Resource
from auditor.model.result import Result


class Machine(Struct, frozen=True, kw_only=True):
    """What the host's own files say."""

    controllers: tuple[str, ...]
    # Those that a rootless engine's user may use. Unset for any other engine.
    delegated: tuple[str, ...] | None = None
    # The kernel command line's options about cgroups.
    boot_options: tuple[str, ...] = ()
    swap_bytes: int


class Ability(Struct, frozen=True):
    resource: Resource
    enforceable: bool
    # Why not.
    reason: str | None = None


class NodeDiagnosis(Struct, frozen=True):
    host: Host
    # Empty where it could not be asked.
    abilities: tuple[Ability, ...] = ()


class Diagnosis(Result, frozen=True, kw_only=True):
    engine: Host
    # Unset where the engine is not on this machine.
    machine: Machine | None
    abilities: tuple[Ability, ...]
    # Where `engine` stands for a cluster.
    nodes: tuple[NodeDiagnosis, ...] = ()
