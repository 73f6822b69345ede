"""Objects that have a run's label, although no journal says that the run made them."""

from collections.abc import Iterable

from auditor.engine.objects import Found
from auditor.lab.entries import RUN_LABEL, owned_name
from auditor.model.record import Record
from auditor.model.result import Finding


def label_copied(record: Record, strangers: Iterable[Found]) -> list[Finding]:
    """For those that the record does not name yet."""
    return [
        Finding(
            "label-copied",
            "warning",
            f"The {found.kind} {found.name} ({found.id}) has this run's {RUN_LABEL} label, "
            "but the run did not make it, so it was left alone.",
            f"If it is nobody else's, run `auditor cleanup --run {record.run_id}`.",
        )
        for found in strangers
        if not _is_disowned(record, found)
    ]


def may_have_come_late(record: Record, found: Found) -> bool:
    """Of a labelled object that the record does not list. A run's volumes and networks all bear its name."""
    texts = (found.name, *found.labels.values())
    if found.kind in ("volume", "network") and not any(owned_name(record.run_id) in text for text in texts):
        return False
    return not _is_disowned(record, found)


def _is_disowned(record: Record, found: Found) -> bool:
    return any(each.code == "label-copied" and f"({found.id})" in each.message for each in record.findings)


def no_journal(found: Found) -> Finding:
    run_id = found.labels.get(RUN_LABEL, "")
    return Finding(
        "no-journal",
        "error",
        f"The {found.kind} {found.name} ({found.id}) is labelled as run {run_id}'s, and has no journal.",
        f"It may be another user's or machine's. If that run is over, run `auditor cleanup --run {run_id}`.",
    )
