"""Would a quota admit it? A model of the admission checks of the Kubernetes API server, and of orch."""

from collections.abc import Sequence
from typing import Literal

from auditor.judge.policy import status_of
from auditor.model.quota import Admission, QuotaReview, QuotaTable
from auditor.model.result import Finding


def review_of(
    dialect: Literal["kubernetes", "orch"],
    candidates: Sequence[Admission],
    quotas: Sequence[QuotaTable],
    findings: Sequence[Finding],
) -> QuotaReview:
    message = next((candidate.message for candidate in candidates if candidate.message), "")
    return QuotaReview(
        exit_status=status_of(findings),
        findings=tuple(findings),
        dialect=dialect,
        admitted=not message,
        replicas=sum(candidate.replicas for candidate in candidates),
        replicas_admitted=sum(candidate.replicas_admitted for candidate in candidates),
        message=message,
        quotas=tuple(quotas),
        candidates=tuple(candidates),
    )
