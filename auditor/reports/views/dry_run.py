from collections import Counter

from auditor.model.record import DryRun
from auditor.reports.view import Table, View


def view(result: DryRun) -> View:
    rows = tuple(
        (str(count), each.kind, each.path or "", each.description)
        for each, count in Counter(result.would_make).items()
    )
    return View(
        f"Dry run: nothing was made. On {result.engine}, a run would make and then remove:",
        (Table("Objects", ("Count", "Kind", "Path", "What"), rows),),
    )
