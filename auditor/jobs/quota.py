"""Would the quota admit it?"""

from collections.abc import Sequence
from datetime import UTC, datetime

from msgspec import structs

from auditor.judge.acceptance import Subject
from auditor.judge.policy import judged
from auditor.model.quota import QuotaReview
from auditor.model.record import Policy
from auditor.model.result import Finding, InputError, Problem, UsageError
from auditor.naming import names_of
from auditor.sources.dialects import recognise
from auditor.sources.documents import Document, SourceFile, documents, read_files
from auditor.sources.files import require_utf8
from auditor.units.errors import QuantityRangeError


def review_quota(
    candidates: Sequence[str],
    state: Sequence[str],
    *,
    namespace: str | None = None,
    policy: Policy = Policy(),  # noqa: B008
    now: datetime | None = None,
) -> QuotaReview:
    """`now` decides whether a pod that is being deleted is past its grace period."""
    if "-" in candidates and "-" in state:
        raise UsageError("Standard input can hold the candidates or the state, and not both.")
    sources = read_files(candidates)
    require_utf8(namespace)
    found = [document for source in sources for document in documents(source)]
    if not found:
        raise InputError(Problem("syntax", "The file is empty.", sources[0].name, 1))
    if _dialect(found) == "orch":
        review, findings = _review_orch(found, read_files(state), namespace)
    else:
        review, findings = _review_kubernetes(found, state, namespace, now or datetime.now(UTC))
    subjects = (
        Subject(each.name, None, None, names_of([f"{each.namespace}/{each.name}"]))
        for each in review.candidates
    )
    return judged(structs.replace(review, findings=(*review.findings, *findings)), policy, subjects, "quota")


def _dialect(documents: list[Document]) -> str | None:
    recognised = [(dialect, document) for document in documents if (dialect := recognise(document))]
    for dialect, document in recognised:
        if why := {"compose": "Compose has no quota", "nomad": "Nomad's quota is not modelled"}.get(dialect):
            raise InputError(document.problem("usage", f"{why}. Give orch or Kubernetes files."))
        if dialect != recognised[0][0]:
            raise InputError(
                document.problem("usage", "orch and Kubernetes share no quota. Review them apart.")
            )
    return recognised[0][0] if recognised else None


def _review_orch(
    documents: list[Document], state: list[SourceFile], namespace: str | None
) -> tuple[QuotaReview, Sequence[Finding]]:
    from auditor.capacity.quota import orch
    from auditor.sources import lint
    from auditor.sources.orch import quota, reader

    declared = reader.read(documents)
    if not declared.workloads:
        raise InputError(Problem("required", "The candidate has no service.", documents[0].file))
    lint.require_usable(declared.workloads)
    return orch.review(declared.workloads, quota.read_state(state, namespace)), declared.findings


def _review_kubernetes(
    documents: list[Document], state: Sequence[str], namespace: str | None, now: datetime
) -> tuple[QuotaReview, Sequence[Finding]]:
    from auditor.capacity.quota import kubernetes
    from auditor.sources.kubernetes import quota

    candidates, findings = quota.read_candidates(documents)
    objects, state_findings = quota.read_state(read_files(state))
    try:
        return kubernetes.review(candidates, objects, now, namespace), findings + state_findings
    except QuantityRangeError as error:
        raise InputError(Problem("range", str(error))) from error
