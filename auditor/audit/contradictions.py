"""Judge a record's observations again, and say where the record disagrees with itself."""

from collections.abc import Iterator

import msgspec

from auditor import judge
from auditor.engine.replies import ResourceFields
from auditor.model.record import Record, Replica
from auditor.model.result import Status, status_of


def contradictions_in(record: Record) -> Iterator[str]:
    removed = {each.id for each in record.cleanup.objects}
    for replica in record.replicas:
        subject = f"{replica.workload} replica {replica.replica} on {replica.path}"
        yield from (f"For {subject}, {problem}." for problem in _replica_contradictions(record, replica))
        made_here = record.kind == "run" and replica.container_id and replica.observation.state != "untried"
        if made_here and record.cleanup.verified and replica.container_id not in removed:
            yield f"The container of {subject} is not in the clean-up, which is marked as verified."
    if record.cleanup.verified and not all(each.absent for each in record.cleanup.objects):
        yield "The clean-up is marked as verified, though it lists an object that is not absent."
    if record.exit_status == Status.HOLDS:
        findings = (*record.findings, *judge.findings_of(record))
        due = status_of(findings, fail_on_warning=record.policy.fail_on_warning)
        if due != Status.HOLDS or record.status != "complete" or not record.cleanup.verified:
            yield "The record gives exit status 0, which does not follow from what it holds."


def _replica_contradictions(record: Record, replica: Replica) -> Iterator[str]:
    observation = replica.observation
    recorded = {check.resource: check for check in replica.checks}
    for due in judge.checks_of(observation, record.engines[replica.engine]):
        given = recorded.pop(due.resource, None)
        if given is None:
            yield f"the {due.resource} check is absent"
        elif (given.verdict, given.lost_at) != (due.verdict, due.lost_at):
            yield (
                f"{due.resource} is recorded as {given.verdict}, and the observations give {due.verdict}"
                + (f", lost at {due.lost_at}" if due.lost_at else "")
            )
        elif (given.values, given.probe) != (due.values, due.probe):
            yield f"the {due.resource} values are not those observed"
    yield from (f"no observation supports the {resource} check" for resource in recorded)
    if replica.host_config:
        try:
            agrees = msgspec.convert(replica.host_config, ResourceFields).resources() == observation.hops.get(
                "engine"
            )
        except msgspec.ValidationError:
            agrees = False
        if not agrees:
            yield "HostConfig is not what the engine hop says"
