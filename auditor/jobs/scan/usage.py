"""Who is pressing against a limit, from the kernel's counters."""

import time
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

from auditor.jobs.flow import look
from auditor.judge.catalogue.scans import CPU_THROTTLED, OUT_OF_MEMORY
from auditor.kernel import cgroup
from auditor.model.instance import Instance
from auditor.model.observation import Observation
from auditor.model.result import Finding, Severity
from auditor.runtimes.interface import Runtime

# Starting a container under a small quota takes a few throttled periods, however idle it then is.
_FEW_PERIODS = 5
_WINDOW_SECONDS = 0.3
_CPU_FIX = "If it is too slow, raise its CPU limit. Otherwise the limit is doing its job."
_MEMORY_FIX = "Raise its memory limit, or find what makes it grow."


class Throttling(NamedTuple):
    throttled: int
    periods: int


def throttling_now(runtime: Runtime, instances: Sequence[Instance]) -> dict[str, Throttling]:
    """The counters only ever rise, so those that have risen are read again, a moment later."""
    suspects = [each for each in instances if _totals(each.observation).throttled >= _FEW_PERIODS]
    suspects = [
        each for each in suspects if not (each.observation.kernel and each.observation.kernel.sampled)
    ]
    if not suspects:
        return {}
    time.sleep(_WINDOW_SECONDS)
    rises = {}
    for first, second in zip(suspects, look(runtime, suspects), strict=True):
        before, after = _totals(first.observation), _totals(second.observation)
        if first.id and second.observation.state == "running" and after >= before:
            rises[first.id] = Throttling(after.throttled - before.throttled, after.periods - before.periods)
    return rises


def usage_findings(instances: Sequence[Instance], now: Mapping[str, Throttling]) -> Iterator[Finding]:
    for instance in instances:
        seen = instance.observation
        about: dict[str, Any] = {
            "workload": instance.workload,
            "node": instance.placement.node,
            "containers": (instance.id,),
        }
        subject = f"{instance.name} on {instance.placement.node}"
        rise, total = now.get(instance.id or ""), _totals(seen)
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
            yield CPU_THROTTLED(message, _CPU_FIX, resource="cpu", **about, severity=severity)
        if seen.kernel and (events := _memory_events(seen.kernel.files)):
            message = f"{subject} {events}."
            yield OUT_OF_MEMORY(message, _MEMORY_FIX, resource="memory", **about)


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
