"""Read declarations and add up their budgets. No engine is involved."""

from collections.abc import Sequence

from auditor.judge.policy import status_of
from auditor.model.resources import Limits, Requests
from auditor.model.validation import Budget, Validation, WorkloadBudget
from auditor.model.workload import Workload
from auditor.sources import ReadOptions, lint, load


def validate(files: Sequence[str], options: ReadOptions, *, fail_on_warning: bool = False) -> Validation:
    declared = load(files, options)
    findings = (*declared.findings, *lint.nothing_declared(declared.workloads))
    return Validation(
        exit_status=status_of(findings, fail_on_warning=fail_on_warning),
        findings=findings,
        workloads=tuple(map(_row, declared.workloads)),
        total=_budget([workload for workload in declared.workloads if workload.replicas]),
    )


def _row(workload: Workload) -> WorkloadBudget:
    return WorkloadBudget(
        name=workload.name,
        dialect=workload.dialect,
        file=workload.origin.file,
        line=workload.origin.line,
        replicas=workload.replicas,
        every_node=workload.placement.every_node,
        requests=workload.requests,
        limits=workload.limits,
        budget=_budget([workload]),
    )


def _budget(workloads: Sequence[Workload]) -> Budget:
    def amounts(side: str, field: str) -> list[int]:
        each = ((getattr(getattr(workload, side), field), workload.replicas) for workload in workloads)
        return [amount * replicas for amount, replicas in each if amount is not None]

    requests = (amounts("requests", field) for field in Requests.__struct_fields__)
    limits = (amounts("limits", field) for field in Limits.__struct_fields__)
    return Budget(
        Requests(*(sum(parts) if parts or not workloads else None for parts in requests)),
        Limits(*(sum(parts) if len(parts) == len(workloads) else None for parts in limits)),
    )
