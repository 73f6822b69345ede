"""The control tells whose fault a loss is. By default, a Compose workload takes it only once it has one."""

from collections.abc import Collection, Sequence

from auditor.jobs.flow import replica_of
from auditor.judge.policy import LOST
from auditor.model.host import Host
from auditor.model.instance import Instance
from auditor.model.record import Policy
from auditor.model.workload import Workload
from auditor.runtimes.deployment import PlannedContainer

PATH = "direct"
# The control also shows whether the host can run what the deployer did not.
_IN_QUESTION = (*LOST, "not-running", "unchecked")

ByPath = dict[str, list[PlannedContainer]]


def only_after_a_loss(workloads: Sequence[Workload], paths: Sequence[str], policy: Policy) -> frozenset[str]:
    if paths or PATH in policy.expect:
        return frozenset()
    return frozenset(each.name for each in workloads if each.dialect == "compose")


def split(planned: ByPath, waiting: Collection[str]) -> tuple[ByPath, list[PlannedContainer]]:
    """What is deployed in any case, and the controls that are held back."""
    if not waiting:
        return planned, []
    at_once = [one for one in planned[PATH] if one.workload.name not in waiting]
    return planned | {PATH: at_once}, [one for one in planned[PATH] if one.workload.name in waiting]


def called_for(
    held_back: Sequence[PlannedContainer], seen: Sequence[Instance], hosts: Sequence[Host]
) -> list[PlannedContainer]:
    if not held_back:
        return []
    in_question = {
        each.workload
        for each in seen
        if any(check.verdict in _IN_QUESTION for check in replica_of(each, hosts[each.engine]).checks)
    }
    return [one for one in held_back if one.workload.name in in_question]
