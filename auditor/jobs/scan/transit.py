"""Say what was coming or going, and so was not held to its declaration."""

from collections.abc import Iterator, Sequence

from auditor.judge.catalogue.scans import REPLICAS_IN_TRANSIT
from auditor.model.instance import CountScope, Instance
from auditor.model.result import Finding
from auditor.naming import listed, name_of

_FIX = "Scan again when that is over."


def transit_findings(instances: Sequence[Instance]) -> Iterator[Finding]:
    moving: dict[tuple[str, CountScope], Instance] = {}
    count = 0
    for each in instances:
        if each.passing or each.outgoing:
            moving[name_of(each), each.scope] = each
            count += 1
    if not moving:
        return
    standing = {(name_of(each), each.scope) for each in instances if not (each.passing or each.outgoing)}
    for (name, scope), each in moving.items():
        if each.declaration and each.meant_to_run and (name, scope) not in standing:
            origin, why = each.declaration.workload.origin, each.observation.reason or "it is being replaced"
            message = f"{name}: no replica was compared with its file, since {why}."
            yield REPLICAS_IN_TRANSIT(
                message, _FIX, origin.file, origin.line, each.workload, severity="unchecked"
            )
    yield REPLICAS_IN_TRANSIT(
        f"{listed(name for name, _ in moving)}: {count:,} container{' was' if count == 1 else 's were'}"
        " coming or going. One that is being replaced is held to its own spec, and the rest are left out.",
        _FIX,
    )
