"""What the new record has to say that no comparison of limits shows."""

from collections import Counter
from collections.abc import Iterator, Sequence

from msgspec.structs import replace

from auditor.jobs.diff.findings import GAPS
from auditor.judge.catalogue.drift import DRIFT_UNLIMITED
from auditor.judge.catalogue.limits import KERNEL_UNREAD, NOTHING_CHECKED, REPLICA_UNCHECKED
from auditor.judge.policy import failures
from auditor.model.drift import Change
from auditor.model.record import Record, Replica
from auditor.model.result import Finding
from auditor.naming import container_ids, listed, name_of, only

# The comparison says these in its own words, under its own --allow-unverified.
_COMPARED = (*GAPS, KERNEL_UNREAD.code, REPLICA_UNCHECKED.code, NOTHING_CHECKED.code)

_Subject = tuple[str, str | None, str | None, str]


def uncompared_failures(record: Record) -> list[Finding]:
    return [finding for finding in failures(record) if finding.code not in _COMPARED]


def new_failures(old: Record, new: Record) -> list[Finding]:
    """Messages hold amounts and replica numbers, so findings are told apart by what they are about."""
    earlier = uncompared_failures(replace(old, policy=new.policy))
    allowed = Counter(subject for finding in earlier for subject in _subjects(finding))
    messages = {finding.message for finding in earlier}
    fresh = []
    # A workload has a finding on each of its hosts. If there are more now, those with new words are new.
    for finding in sorted(uncompared_failures(new), key=lambda finding: finding.message not in messages):
        allowed.subtract(_subjects(finding))
        if any(allowed[subject] < 0 for subject in _subjects(finding)):
            fresh.append(finding)
    return fresh


def unexplained(fresh: Sequence[Finding], changes: Sequence[Change]) -> Iterator[Finding]:
    failed = {(c.workload, c.path, str(c.resource)) for c in changes if c.kind in ("lost", "changed")}
    for finding in fresh:
        if not all(subject[1:] in failed for subject in _subjects(finding)):
            yield replace(finding, message=f"New since the old record: {finding.message}")


def without_limits(replicas: Sequence[Replica]) -> Iterator[Finding]:
    groups: dict[tuple[str, str], list[Replica]] = {}
    for replica in replicas:
        groups.setdefault((name_of(replica), replica.path), []).append(replica)
    for (name, path), own in groups.items():
        containers = listed(each.container_name or f"replica {each.replica}" for each in own)
        nodes = listed(each.placement.node for each in own if each.placement.node)
        subject = name + (f" ({containers})" if containers != name else "") + (nodes and f" on {nodes}")
        yield DRIFT_UNLIMITED(
            f"{subject}: new, and with no limits.",
            "Give it limits, or remove it. To fail on this, scan with --require.",
            workload=own[0].workload,
            path=path,
            node=only(each.placement.node for each in own),
            containers=container_ids(own),
        )


def _subjects(finding: Finding) -> list[_Subject]:
    return [(finding.code, finding.workload, finding.path, r) for r in (finding.resource or "").split(",")]
