"""Whether a namespace's quotas would admit some candidates."""

from typing import Literal

from msgspec import Struct

from auditor.model.result import Result
from auditor.model.workload import Workload


class OrchState(Struct, frozen=True):
    """Amounts go by orch's names for usage, such as `cpu_millicores`."""

    namespace: str
    # Zero is unlimited.
    limits: dict[str, int]
    usage: dict[str, int] | None
    services: tuple[Workload, ...] | None


class QuotaRow(Struct, frozen=True, omit_defaults=True):
    """Amounts are Kubernetes quantities."""

    key: str
    # The server's own figure, which decides. Unset for a quota that has no status, where `computed` does.
    used: str | None
    # Summed from the objects in the state.
    computed: str
    hard: str
    # What all the candidates ask for together, admitted or not.
    candidate: str
    verdict: Literal["fits", "exceeds"]
    # What the pods or services that the candidates replace give back.
    released: str | None = None
    # A candidate leaves out this amount, which the quota obliges it to state.
    unspecified: bool = False


class QuotaTable(Struct, frozen=True):
    name: str
    namespace: str
    rows: tuple[QuotaRow, ...]


class Admission(Struct, frozen=True):
    kind: str
    name: str
    namespace: str
    # Zero for an object that makes no pods.
    replicas: int
    replicas_admitted: int
    # The server's refusal. Empty where the object and all its replicas get in.
    message: str


class QuotaReview(Result, frozen=True, kw_only=True):
    dialect: Literal["kubernetes", "orch"]
    admitted: bool
    replicas: int
    replicas_admitted: int
    # The first refusal.
    message: str
    quotas: tuple[QuotaTable, ...]
    candidates: tuple[Admission, ...]
