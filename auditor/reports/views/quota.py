from auditor.model.quota import Admission, QuotaReview, QuotaRow, QuotaTable
from auditor.reports.view import Cell, Table, View

_COLUMNS = ("key", "used", "computed", "hard", "candidate", "verdict")


def view(review: QuotaReview) -> View:
    tables = [_quota(quota) for quota in review.quotas]
    if len(review.candidates) > 1:
        rows = tuple(_candidate(each) for each in review.candidates if each.replicas or each.message)
        tables.append(Table("Candidates, in the order applied", ("candidate", "replicas", "verdict"), rows))
    server = "orch's quota check" if review.dialect == "orch" else "the API server's checks, without webhooks"
    note = f"This is a model of {server}. Admitted is not scheduled, and not enforced."
    return View(_headline(review), tuple(tables), (note,))


def _headline(review: QuotaReview) -> str:
    share = (
        f"{review.replicas_admitted:,} of {review.replicas:,} replica{'' if review.replicas == 1 else 's'}"
    )
    if not review.admitted:
        return f"Refused: {share} would get in." if review.replicas_admitted < review.replicas else "Refused."
    if any(finding.severity == "unchecked" for finding in review.findings):
        return "Nothing that could be checked is refused."
    if not review.quotas:
        return "Admitted, with no quota to hold it to."
    return f"Admitted: {share} would get in." if review.replicas else "Admitted."


def _quota(quota: QuotaTable) -> Table:
    name = quota.name if quota.name == quota.namespace else f"{quota.namespace}/{quota.name}"
    return Table(f"Quota {name}", _COLUMNS, tuple(map(_row, quota.rows)))


def _row(row: QuotaRow) -> tuple[Cell | str, ...]:
    if row.verdict == "exceeds":
        verdict = Cell("exceeds", "bad")
    else:
        verdict = Cell("must specify", "bad") if row.unspecified else Cell("fits", "good")
    return (
        row.key,
        row.used or Cell("no status", "dim"),
        Cell(row.computed, "plain" if row.used in (None, row.computed) else "warn"),
        row.hard,
        Cell(row.candidate, note=f"replaces {row.released}" if row.released else ""),
        verdict,
    )


def _candidate(candidate: Admission) -> tuple[Cell | str, ...]:
    refusal = "partly admitted" if candidate.replicas_admitted else "refused"
    return (
        f"{candidate.kind} {candidate.name}",
        f"{candidate.replicas_admitted:,} of {candidate.replicas:,}" if candidate.replicas else "",
        Cell(refusal, "bad") if candidate.message else Cell("admitted", "good"),
    )
