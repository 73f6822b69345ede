"""Who is pressing against a limit, from the kernel's counters."""

import time
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

from auditor.judge.catalogue.scans import CPU_THROTTLED, OUT_OF_MEMORY
from auditor.kernel import cgroup
from auditor.model.observation import Observation
from auditor.model.record import Replica
from auditor.model.result import Finding, Severity
from auditor.runtimes.docker.client import Engine
from auditor.runtimes.docker.inspection import observe

# Starting a container under a small quota takes a few throttled periods, however idle it then is.
_FEW_PERIODS = 5
_WINDOW_SECONDS = 0.3
_CPU_FIX = "If it is too slow, raise its CPU limit. Otherwise the limit is doing its job."
_MEMORY_FIX = "Raise its memory limit, or find what makes it grow."


class Throttling(NamedTuple):
    throttled: int
    periods: int


def throttling_now(engine: Engine, replicas: Sequence[Replica]) -> dict[str, Throttling]:
    """The counters only ever rise, so those that have risen are read again, a moment later."""
    suspects = [each for each in replicas if _totals(each.observation).throttled >= _FEW_PERIODS]
    if not suspects:
        return {}
    time.sleep(_WINDOW_SECONDS)
    rises = {}
    for first, second in zip(suspects, observe(engine, suspects), strict=True):
        before, after = _totals(first.observation), _totals(second.observation)
        if first.container_id and second.observation.state == "running" and after >= before:
            rises[first.container_id] = Throttling(
                after.throttled - before.throttled, after.periods - before.periods
            )
    return rises


def pressure_findings(replicas: Sequence[Replica], now: Mapping[str, Throttling]) -> Iterator[Finding]:
    for replica in replicas:
        seen, workload = replica.observation, replica.workload
        subject = f"{replica.container_name} on {replica.placement.node}"
        rise, total = now.get(replica.container_id or ""), _totals(seen)
        message = ""
        if rise and rise.throttled:
            message = (
                f"{subject} is being throttled now, in {rise.throttled} of its last {rise.periods} periods."
            )
        elif rise is None and total.throttled >= _FEW_PERIODS and seen.state == "running":
            message = (
                f"{subject} has been throttled in {total.throttled:,} of {total.periods:,} periods since it"
                " started; one reading cannot tell if it still is."
            )
        if message:
            severity: Severity = "warning" if rise else "info"
            yield CPU_THROTTLED(message, _CPU_FIX, workload=workload, resource="cpu", severity=severity)
        if seen.kernel and (events := _memory_events(seen.kernel.files)):
            message = f"{subject} {events}."
            yield OUT_OF_MEMORY(message, _MEMORY_FIX, workload=workload, resource="memory")


def _totals(seen: Observation) -> Throttling:
    if seen.kernel:
        throttled = cgroup.counter(seen.kernel.files, "cpu.stat", "nr_throttled") or 0
        return Throttling(throttled, cgroup.counter(seen.kernel.files, "cpu.stat", "nr_periods") or 0)
    return Throttling(seen.stats.throttled_periods, seen.stats.periods) if seen.stats else Throttling(0, 0)


def _memory_events(files: cgroup.Files) -> str | None:
    if cgroup.counter(files, "memory.oom_control", "under_oom"):
        return "is out of memory now, and hangs since its OOM killer is off"
    if kills := cgroup.oom_kills(files):
        return f"has had {kills:,} {'process' if kills == 1 else 'processes'} OOM-killed since it started"
    return None
