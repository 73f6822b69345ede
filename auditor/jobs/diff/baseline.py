"""Bring a baseline that knew less than today's scan to the same footing, so that only real changes show."""

import re

from msgspec.structs import replace

from auditor.jobs.diff.pairing import pairs_of
from auditor.judge.findings import findings_of
from auditor.judge.verdicts import checks_of
from auditor.model.record import Record, Replica


def on_equal_terms(old: Record, new: Record) -> Record:
    """A container that was held to its HostConfig is judged again, by the file that NEW discovered for it."""
    if old.format == 1:
        old = replace(old, replicas=tuple(each for each in old.replicas if not _is_infra(each, old)))
    if not new.discovered:
        return old
    again = {
        id(before): _held_to(after, before, old)
        for before, after in pairs_of(old, new)
        if before and after and before.observation.declared is None and after.observation.declared is not None
    }
    found = findings_of(replace(old, replicas=tuple(again.values()))) if again else ()
    told = {(each.code, each.workload, each.resource) for each in old.findings}
    return replace(
        old,
        replicas=tuple(again.get(id(each), each) for each in old.replicas),
        findings=(
            *old.findings,
            *(each for each in found if (each.code, each.workload, each.resource) not in told),
        ),
    )


def _held_to(new: Replica, old: Replica, record: Record) -> Replica:
    seen = replace(old.observation, declared=new.observation.declared, adopted=new.observation.adopted)
    judged = {check.resource: check for check in checks_of(seen, record.engines[old.engine])}
    # What was in effect then stays on record, even where no file speaks of it.
    checks = {check.resource: check for check in old.checks} | judged
    return replace(old, observation=seen, checks=tuple(checks.values()))


def _is_infra(replica: Replica, record: Record) -> bool:
    """The first release listed the container that holds a Podman pod's namespaces."""
    name = replica.container_name or ""
    return record.engines[replica.engine].product == "podman" and bool(
        re.fullmatch("[0-9a-f]{12}-infra", name)
    )
