"""Why a container suffers under limits that hold, from its counters and what its runtime remembers."""

from collections.abc import Iterator

from msgspec.structs import replace

from auditor.judge import usage
from auditor.judge.catalogue.usage import (
    CPU_THROTTLED,
    FORKS_REFUSED,
    KILLED_FROM_ABOVE,
    MEMORY_THRASHING,
    NEAR_LIMIT,
    OUT_OF_MEMORY,
)
from auditor.judge.settings import settings_above
from auditor.judge.usage import DAY, MIB, NEAR, duration_text, limit_of
from auditor.judge.wording import setting, style_of
from auditor.kernel import cgroup
from auditor.kernel.usage import Memory, counters_of, cpu_of, memory_of, pids_of
from auditor.model.observation import Check
from auditor.model.record import Replica
from auditor.model.resources import Resource
from auditor.model.result import Finding, Severity
from auditor.model.usage import Life
from auditor.naming import name_of
from auditor.units.display import amount_text, bytes_text, rough_amount_text, rough_bytes_text

_MENDED = "Nothing needs to change, unless it happens again."


def symptoms(replica: Replica) -> Iterator[tuple[Finding, Check]]:
    seen = replica.observation
    if seen.life is None:
        return
    for check in replica.checks:
        for finding in (
            _FINDERS[check.resource](replica, seen.life, check) if check.resource in _FINDERS else ()
        ):
            subject = f"{replica.container_name or name_of(replica)} on {replica.placement.node}"
            yield replace(finding, message=f"{subject} {finding.message}"), check


def _counted(count: int, one: str, many: str) -> str:
    return f"{count:,} {one if count == 1 else many}"


def _since_start(life: Life) -> str:
    return f"in the {duration_text(life.uptime)} since it started" if life.uptime else "since it started"


def _by_age(life: Life, time: float) -> Severity:
    return "warning" if life.seen_at - time <= DAY else "info"


def _by_rate(life: Life, count: int) -> Severity:
    """A counter does not say when it rose."""
    return "warning" if count * 7 * DAY >= (life.uptime or 0) else "info"


def _raise(replica: Replica, resource: Resource, limit: int) -> str:
    return (
        f"Raise {setting(resource, style_of(replica))}. The limit hides how much it needs, so try"
        f" twice as much ({amount_text(resource, 2 * limit)}). Deploy the change, since a restart keeps the"
        " old limit, and scan again."
    )


def _raise_to_suggested(replica: Replica, check: Check, limit: int) -> str:
    if check.suggested is None:
        return _raise(replica, check.resource, limit)
    amount = amount_text(check.resource, check.suggested.amount)
    return f"Raise {setting(check.resource, style_of(replica))} to {amount}, or find what makes it grow."


def _memory(replica: Replica, life: Life, check: Check) -> Iterator[Finding]:
    seen, limit = replica.observation, limit_of(check)
    memory = memory_of(counters_of(seen))
    if memory.hangs and limit:
        message = "is out of memory now, and hangs since its OOM killer is off."
        yield OUT_OF_MEMORY(message, _raise(replica, "memory", limit))
    elif kills := _kills(replica, life, memory):
        yield _blamed(replica, check, memory, *kills)
    if limit is None:
        return
    if usage.is_nearly_full(seen, memory, limit) and memory.held:
        swap = usage.swap_of(seen)
        yield NEAR_LIMIT(
            f"holds {rough_bytes_text(memory.held)} that cannot be reclaimed,"
            f" {memory.held / (limit + swap):.0%} of its {bytes_text(limit)} memory limit"
            f"{' and its swap' if swap else ''}.{_filling(memory, limit)}",
            _raise_to_suggested(replica, check, limit),
        )
    if usage.may_thrash(seen, memory, limit):
        yield from _thrashing(replica, life, memory, limit)
    yield from settings_above(seen.settings, limit, usage.swap_of(seen), style_of(replica))


def _filling(memory: Memory, limit: int | None) -> str:
    if limit is None or memory.shared < limit / 4:
        return ""
    return (
        f" Files in tmpfs and shared memory, such as /dev/shm, take {rough_bytes_text(memory.shared)} of the"
        " limit until they are deleted."
    )


def _kills(replica: Replica, life: Life, memory: Memory) -> tuple[str, Severity] | None:
    clauses: list[tuple[str, Severity]] = []
    if life.killed_at:
        last, count = life.killed_at[-1], len(life.killed_at)
        times = f"at least {count:,} times, last " if count > 1 else ""
        then = (
            f"has restarted {_counted(life.restarts, 'time', 'times')}"
            if life.restarts
            else "was started again"
        )
        if replica.observation.state == "not-running":
            then = "has been stopped since"
        text = f"was OOM-killed {times}{duration_text(life.seen_at - last)} ago, and {then}"
        clauses.append((text, _by_age(life, last)))
    ago = life.out_of_memory_at and f"{duration_text(life.seen_at - life.out_of_memory_at)} ago"
    if memory.kills:
        text = f"has had {_counted(memory.kills, 'process', 'processes')} OOM-killed {_since_start(life)}"
        if life.out_of_memory_at:
            clauses.append((f"{text}, the last {ago}", _by_age(life, life.out_of_memory_at)))
        else:
            clauses.append((text, _by_rate(life, memory.kills)))
    elif memory.kills is None and life.out_of_memory_at:
        # Where the counter was read and is 0, the runtime heard of a kill elsewhere under the same parent.
        clauses.append((f"ran out of memory {ago}", _by_age(life, life.out_of_memory_at)))
    if not clauses:
        return None
    recent = any(severity == "warning" for _, severity in clauses)
    return ". It ".join(text for text, _ in clauses), "warning" if recent else "info"


def _blamed(replica: Replica, check: Check, memory: Memory, what: str, severity: Severity) -> Finding:
    seen, limit = replica.observation, limit_of(check)
    own = cgroup.cap(seen.kernel.files, "memory") if seen.kernel else limit
    parent = seen.kernel and cgroup.ancestors_cap(seen.kernel, "memory")
    # A sampled peak may be older than the kill.
    peak = None if seen.kernel is None or seen.kernel.sampled else memory.peak
    stayed_below = bool(memory.kills and own and peak and peak < NEAR * own)
    # cgroup v2 counts the times that a container's own limit was the cause. On v1, it never met that limit.
    not_its_own = memory.kills and (memory.own_ooms == 0 or (stayed_below and not memory.limit_hits))
    if limit is None or own is None or not_its_own or (parent and parent.amount < own):
        above = f"the cgroup {parent.set_by} ({bytes_text(parent.amount)})" if parent else "a parent cgroup"
        below = "It has no memory limit of its own"
        if limit and own:
            below = f"That was below its own limit of {bytes_text(own)}"
            below += f" (its peak is {rough_bytes_text(peak)})" if stayed_below and peak else ""
        return KILLED_FROM_ABOVE(
            f"{what}. {below}: {above} or the host ran out.",
            "Give that parent or the host more memory, or lower the limits of the containers that share it."
            " A higher limit for this container would not help.",
            severity=severity,
        )
    if stayed_below and not (seen.life and seen.life.killed_at):
        message = f"{what}, under a lower limit than today's {bytes_text(limit)}."
        return OUT_OF_MEMORY(message, _MENDED, severity="info")
    fix = _raise(replica, "memory", limit)
    if not memory.kills and (shared := replica.host_config.get("CgroupParent")):
        fix += (
            f" Check first that it was not its parent cgroup, {shared}, that ran out: the kernel's log says."
        )
    message = f"{what}. Its memory limit is {bytes_text(limit)}.{_filling(memory, limit)}"
    return OUT_OF_MEMORY(message, fix, severity=severity)


def _thrashing(replica: Replica, life: Life, memory: Memory, limit: int) -> Iterator[Finding]:
    window = replica.observation.window
    pages, seconds, since = memory.refaults, life.uptime, ", on average since it started"
    if window and window.refaults is not None:
        pages, seconds, since = window.refaults, window.seconds, ""
    rate = pages * usage.page_size_of(replica.observation) / seconds if seconds else 0
    # All that its limit holds, once a minute.
    if rate >= min(max(limit / 60, MIB), 10 * MIB):
        yield MEMORY_THRASHING(
            f"is at its {bytes_text(limit)} memory limit, and reads back {rough_bytes_text(round(rate))}"
            f" a second of pages that it had to drop{since}.{_filling(memory, limit)}",
            _raise(replica, "memory", limit),
        )


def _has_pids_cap_above(replica: Replica) -> bool:
    reading = replica.observation.kernel
    return reading is None or cgroup.ancestors_cap(reading, "pids") is not None


def _pids(replica: Replica, life: Life, check: Check) -> Iterator[Finding]:
    pids, limit = pids_of(counters_of(replica.observation)), limit_of(check)
    if pids.refused:
        what = f"has been refused {_counted(pids.refused, 'fork', 'forks')} {_since_start(life)}"
        severity = "warning" if limit and (pids.current or 0) >= limit else _by_rate(life, pids.refused)
        if limit and (pids.peak or limit) >= limit and not check.shared_cap:
            message = f"{what}, by its pids limit of {limit:,}. Threads count too."
            yield FORKS_REFUSED(message, _raise(replica, "pids", limit), severity=severity)
        elif limit and not _has_pids_cap_above(replica):
            message = f"{what}, under a lower limit than today's {limit:,}."
            yield FORKS_REFUSED(message, _MENDED, severity="info")
        else:
            fix = "If it still happens, raise the pids limit above it: its pod's, or systemd's TasksMax."
            message = f"{what}, by a limit above it, or one that has since been raised."
            yield FORKS_REFUSED(message, fix, severity=severity)
    # A limit of 1 can only mean that it is not to fork.
    if limit and limit > 1 and pids.current and pids.current >= NEAR * limit:
        message = f"has {pids.current:,} processes and threads, of the {limit:,} that its pids limit allows."
        yield NEAR_LIMIT(message, _raise_to_suggested(replica, check, limit))


def _cpu(replica: Replica, life: Life, check: Check) -> Iterator[Finding]:
    seen = replica.observation
    cpu, window = cpu_of(counters_of(seen)), seen.window
    if seen.state != "running" or cpu.throttled < usage.FEW_PERIODS:
        return
    fix = (
        f"If it is too slow, raise {setting('cpu', style_of(replica))}. Otherwise the limit is doing its job."
    )
    total = f"has been throttled in {cpu.throttled:,} of the {cpu.periods:,} periods in which it ran"
    in_bursts = cpu.periods >= 30 and cpu.throttled >= max(10, cpu.periods / 5)
    if window and window.throttled_periods:
        message = (
            f"is being throttled now, in {window.throttled_periods} of its last {window.periods} periods."
        )
        yield CPU_THROTTLED(message, fix)
    elif in_bursts and usage.throttled_share_of_life(seen, cpu) >= 0.01:
        mean = f", at a mean use of {rough_amount_text('cpu', check.usage.current)}" if check.usage else ""
        yield CPU_THROTTLED(f"{total} ({cpu.throttled / cpu.periods:.0%}) {_since_start(life)}{mean}.", fix)
    elif window is None and usage.may_be_throttled(seen, cpu):
        message = f"{total} {_since_start(life)}; one reading cannot tell if it still is."
        yield CPU_THROTTLED(message, fix, severity="info")


_FINDERS = {"cpu": _cpu, "memory": _memory, "pids": _pids}
