from auditor.model.record import CleanupResult
from auditor.model.result import Status
from auditor.reports.view import Cell, Table, View

_STATES = {True: Cell("absent", "good"), False: Cell("STILL THERE", "bad"), None: Cell("unknown", "warn")}


def view(result: CleanupResult) -> View:
    rows = tuple(
        (
            each.kind,
            each.id if each.engine is None else _short(each.id),
            each.name or "",
            _STATES[each.absent],
        )
        for each in result.objects
    )
    tables = (Table("Objects", ("Kind", "ID", "Name", "State"), rows),) if rows else ()
    return View(_headline(result), tables, ("Dry run: nothing was removed.",) if result.dry_run else ())


def _headline(result: CleanupResult) -> str:
    total = len(result.objects)
    match result.exit_status:
        case Status.HOLDS:
            return (
                f"Verified: {total} of {total} objects are absent." if total else "Verified: nothing is left."
            )
        case Status.LEFT_BEHIND:
            return f"Left behind: {sum(not each.absent for each in result.objects)} of {total} objects."
        case Status.FINDING:
            return "The record contradicts itself."
    return "Not verified: the question could not be answered."


def _short(object_id: str) -> str:
    digest = object_id.removeprefix("sha256:")
    return digest[:12] if len(digest) == 64 else object_id
