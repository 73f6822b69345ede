from collections import Counter

from auditor.model.record import DryRun
from auditor.reports.view import Table, View


def view(result: DryRun) -> View:
    rows = tuple(
        (str(count), each.kind, each.path or "", each.description)
        for each, count in Counter(result.would_make).items()
    )
    taken = tuple((where, *each) for where, amounts in result.quota.items() for each in amounts.items())
    quota = [Table("Quota that they would take", ("Namespace", "Resource", "Amount"), taken)] if taken else []
    return View(
        f"Dry run: nothing was made. On {result.engine}, a run would make and then remove:",
        (Table("Objects", ("Count", "Kind", "Path", "What"), rows), *quota),
    )
