"""Add how each container fares, and find those that a kill has ended."""

import time
from collections.abc import Hashable, Sequence

from msgspec.structs import replace

from auditor.jobs.scan.matching import Matcher
from auditor.jobs.scan.selection import Selection
from auditor.judge.usage import last_memory_limit
from auditor.model.instance import Instance
from auditor.model.usage import Life
from auditor.runtimes.interface import Runtime


def with_usage(
    runtime: Runtime, seen: Sequence[Instance], matcher: Matcher, selection: Selection
) -> tuple[list[Instance], list[Instance]]:
    """Those given, and the stopped containers that none of them stands for."""
    known = {each.id for each in seen}
    stopped = [
        replace(each, phase="live", meant_to_run=True) for each in runtime.killed() if each.id not in known
    ]
    matches = matcher.match(stopped, selection)
    others = [match.instance for match in matches]
    now = time.time()
    read = [_dated(each, now) for each in runtime.read_usage([*seen, *others])]
    listed, ended = read[: len(seen)], []
    places = {_place(each): index for index, each in enumerate(listed) if each.service}
    for each, match in zip(read[len(seen) :], matches, strict=True):
        if not (each.observation.life and each.observation.life.killed_at):
            continue
        if (index := places.get(_place(each))) is not None:
            listed[index] = _succeeding(listed[index], each)
        elif match.selected:
            ended.append(each)
    return listed, ended


def _place(instance: Instance) -> Hashable:
    return instance.service, instance.number, instance.scope


def _dated(instance: Instance, now: float) -> Instance:
    """Counters can be judged even where the runtime remembers nothing."""
    life = instance.observation.life or (Life() if instance.is_running else None)
    return instance.seen(life=replace(life, seen_at=now)) if life and not life.seen_at else instance


def _succeeding(successor: Instance, ended: Instance) -> Instance:
    """An orchestrator restarts a replica as a new container. A kill under another limit is history."""
    life, before = successor.observation.life, ended.observation.life
    if before is None or last_memory_limit(successor.observation) != last_memory_limit(ended.observation):
        return successor
    life = life or Life(seen_at=before.seen_at)
    killed_at = tuple(sorted((*before.killed_at, *life.killed_at)))
    return successor.seen(life=replace(life, killed_at=killed_at))
