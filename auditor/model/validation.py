"""What `validate` reports."""

from msgspec import Struct

from auditor.model.resources import Limits, Requests
from auditor.model.result import Result
from auditor.model.workload import Dialect


class Budget(Struct, frozen=True):
    requests: Requests
    limits: Limits


class WorkloadBudget(Struct, frozen=True, kw_only=True):
    name: str
    dialect: Dialect
    file: str
    line: int | None
    replicas: int
    # One replica runs on each node, so `replicas` and `budget` are for one node.
    every_node: bool
    # For one replica.
    requests: Requests
    limits: Limits
    budget: Budget


class Validation(Result, frozen=True, kw_only=True):
    workloads: tuple[WorkloadBudget, ...]
    # A limit is unset here if any replica lacks it, since nothing then caps the sum.
    total: Budget
