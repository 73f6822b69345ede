"""What the formats say about records: folded replicas, capacity and the headline."""

from collections.abc import Iterable, Sequence

from auditor.judge.policy import status_of_record, worst
from auditor.judge.suggestions import advice_over
from auditor.model.record import Record
from auditor.model.result import Result, Status
from auditor.model.usage import Advised
from auditor.naming import listed
from auditor.reports import view
from auditor.reports.review.overlap import current_findings, without_repeats


class Review(Result, frozen=True, kw_only=True):
    """Several records as one. Its status is the worst of theirs."""

    records: tuple[Record, ...]
    # From all the records, as one series.
    suggestions: tuple[Advised, ...] = ()


def merge(records: Iterable[Record]) -> Record | Review:
    distinct: list[Record] = []
    for record in records:
        if record not in distinct:
            distinct.append(record)
    if len(distinct) == 1:
        return distinct[0]
    return Review(
        exit_status=worst(map(status_of_record, distinct)),
        errors=tuple(dict.fromkeys(error for record in distinct for error in record.errors)),
        config=listed(filter(None, (record.config for record in distinct))) or None,
        findings=view.distinct(current_findings(distinct)),
        suggestions=tuple(advice_over(distinct)),
        records=tuple(distinct),
    )


def status_shown(result: Result) -> Status:
    return status_of_record(result) if isinstance(result, Record) else result.exit_status


def advice_in(result: Result) -> Sequence[Advised]:
    if isinstance(result, Review):
        return result.suggestions
    return advice_over([result]) if isinstance(result, Record) else ()


def records_of(result: Result) -> dict[str, Record]:
    """Each record by the name that tells it from the others, which is empty for a single one."""
    if isinstance(result, Review):
        return without_repeats({f"record {number}": each for number, each in enumerate(result.records, 1)})
    return {"": result} if isinstance(result, Record) else {}
