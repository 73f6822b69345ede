"""Check a record again: are its objects gone, and do its verdicts follow from its observations?"""

import os
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

from msgspec.structs import replace

from auditor import runtimes
from auditor.jobs.recording import left_behind, this_machine
from auditor.jobs.recover import may_have_come_late
from auditor.judge.catalogue.cleanup import RECORD_CONTRADICTS_ITSELF
from auditor.judge.findings import findings_of
from auditor.judge.policy import judged_record, status_of, status_of_record, worst, wrongly_accepted
from auditor.judge.suggestions import with_suggestions
from auditor.judge.verdicts import checks_of
from auditor.judge.wording import in_hop
from auditor.lab import cgroups
from auditor.lab.entries import RUN_LABEL, owned_name
from auditor.lab.errors import EngineError, OtherEngineError
from auditor.lab.sweep import WORKERS
from auditor.model.host import Endpoint, Host
from auditor.model.record import CleanupResult, OwnedObject, Record, Replica
from auditor.model.resources import Resources
from auditor.model.result import Problem, Status


def verify(record: Record, path: str | None, named: Endpoint | None, timeout: float) -> CleanupResult:
    contradictions = [
        RECORD_CONTRADICTS_ITSELF(message, "Do not rely on it. Run the audit again.", path)
        for message in contradictions_in(record)
    ]
    local = [_ask_machine(record, each) for each in record.cleanup.objects if each.engine is None]
    found = list(local)
    errors: list[Problem] = []
    for index, host in enumerate(record.engines):
        owned = [each for each in record.cleanup.objects if each.engine == index]
        if host.private:
            # Its objects lived in its cgroup and its data root.
            gone = _private_engine_gone(record, local)
            found += [replace(each, absent=gone, detail=None) for each in owned]
            if gone is not True and all(each.absent for each in local):
                found.append(OwnedObject("engine", owned_name(record.run_id), gone))
        elif owned or (_was_cut_short(record) and host.error is None and host.keeps_objects):
            try:
                found += _ask_engine(record, index, _endpoint(record, host, named), owned, timeout)
            except EngineError as error:
                errors += error.problems
                found += [replace(each, absent=None, detail=None) for each in owned]
    if not errors and any(each.absent is None for each in found):
        message = (
            "A deployer was not seen to end, or its teardown to succeed. Run `auditor cleanup`."
            if record.machine == this_machine()
            else "Only the machine that made this record can say if all is gone."
        )
        errors.append(Problem("unverifiable", message))
    if record.finished_at is None and not errors:
        message = "This run is still going, or died and was not recovered. Run `auditor cleanup`."
        errors.append(Problem("unverifiable", message, path))
    leftovers = [each for each in found if each.absent is False]
    statuses = [Status.LEFT_BEHIND for _ in leftovers] + [Status.COULD_NOT_CHECK for _ in errors]
    status = worst([*statuses, status_of(contradictions)])
    return CleanupResult(
        exit_status=status,
        errors=tuple(errors),
        findings=(*left_behind(leftovers), *contradictions),
        verified=status == Status.HOLDS,
        objects=tuple(found),
    )


def _was_cut_short(record: Record) -> bool:
    """Then it may have made something that it does not list."""
    return record.finished_at is None or (record.kind == "run" and record.status != "complete")


def _endpoint(record: Record, host: Host, named: Endpoint | None) -> Endpoint:
    applies = named is not None and named.runtime == host.endpoint.runtime and len(record.engines) == 1
    if not (named and applies):
        return host.endpoint
    return replace(named, namespaces=host.endpoint.namespaces, anchor=host.endpoint.anchor)


def _ask_engine(
    record: Record, index: int, endpoint: Endpoint, owned: list[OwnedObject], timeout: float
) -> list[OwnedObject]:
    host = record.engines[index]
    with closing(runtimes.connect(endpoint, timeout)) as owner, ThreadPoolExecutor(WORKERS) as pool:
        if owner.host.owner_identity != host.owner_identity:
            raise OtherEngineError(owner.host.endpoint, host.endpoint)

        def ask(each: OwnedObject) -> OwnedObject:
            known = each.kind in (*owner.kinds, *owner.watched_kinds)
            return replace(each, absent=owner.is_absent(each.kind, each.id) if known else None, detail=None)

        answers = list(pool.map(ask, owned))
        # A slow engine may have acted on a create only after the clean-up had ended.
        listed = {each.id for each in owned}
        return answers + [
            OwnedObject(kind, found.id, False, found.name, index)
            for kind in owner.kinds
            for found in owner.labelled(kind, f"{RUN_LABEL}={record.run_id}")
            if found.id not in listed and may_have_come_late(record, found)
        ]


def _ask_machine(record: Record, owned: OwnedObject) -> OwnedObject:
    if owned.kind in ("deployment", "process"):
        # Nothing can be asked about these again, so only a recorded success stands.
        return owned if owned.absent else replace(owned, absent=None)
    if owned.kind not in ("engine", "folder") or record.machine != this_machine():
        return replace(owned, absent=None, detail=None)
    present = cgroups.trees(owned.id) if owned.kind == "engine" else os.path.lexists(owned.id)
    return replace(owned, absent=not present, detail=None)


def _private_engine_gone(record: Record, local: list[OwnedObject]) -> bool | None:
    if record.machine != this_machine():
        return None
    return not cgroups.trees(owned_name(record.run_id)) and all(each.absent for each in local)


def contradictions_in(record: Record) -> Iterator[str]:
    removed = {each.name if each.kind == "pod" else each.id for each in record.cleanup.objects}
    for replica in record.replicas:
        subject = f"{replica.workload} replica {replica.replica} on {replica.path}"
        yield from (f"For {subject}, {problem}." for problem in _replica_contradictions(record, replica))
        made_here = record.kind == "run" and replica.container_id and replica.observation.state != "untried"
        if made_here and record.cleanup.verified and (replica.pod or replica.container_id) not in removed:
            yield f"The container of {subject} is not in the clean-up, which is marked as verified."
    if with_suggestions(record.replicas, record.ended) != record.replicas:
        yield "A suggested limit does not follow from the observations."
    if record.cleanup.verified and not all(each.absent for each in record.cleanup.objects):
        yield "The clean-up is marked as verified, though it lists an object that is not absent."
    for finding in wrongly_accepted(record):
        yield f"A {finding.code} finding is marked as accepted, and no entry of the policy accepts it."
    if record.exit_status == Status.HOLDS:
        judged_again = judged_record(replace(record, findings=(*record.findings, *findings_of(record))))
        if status_of_record(judged_again) != Status.HOLDS:
            yield "The record gives exit status 0, which does not follow from what it holds."


def _replica_contradictions(record: Record, replica: Replica) -> Iterator[str]:
    observation = replica.observation
    recorded = {check.resource: check for check in replica.checks}
    for due in checks_of(observation, record.engines[replica.engine]):
        given = recorded.pop(due.resource, None)
        if given is None:
            yield f"the {due.resource} check is absent"
        elif (given.verdict, given.lost_at) != (due.verdict, due.lost_at):
            yield (
                f"{due.resource} is recorded as {given.verdict}, and the observations give {due.verdict}"
                + (f", lost {in_hop(due.lost_at)}" if due.lost_at else "")
            )
        elif (given.values, given.probe, given.usage) != (due.values, due.probe, due.usage):
            yield f"the {due.resource} values are not those observed"
    yield from (f"no observation supports the {resource} check" for resource in recorded)
    if replica.host_config:
        last = record.engines[replica.engine].last_runtime_hop(observation.hops)
        if runtimes.limits_in(replica.host_config) != observation.hops.get(last, Resources()):
            yield f"HostConfig is not what the {last} hop says"
