"""What the engine remembers of its containers' lives, and what they run. It is asked sparingly."""

import time
from collections.abc import Sequence
from contextlib import suppress
from datetime import datetime

import msgspec
from msgspec import Struct, field
from msgspec.structs import replace

from auditor.judge.usage import is_worth_watching
from auditor.kernel import programs
from auditor.kernel.usage import counters_of, cpu_of, memory_of
from auditor.lab.errors import EngineError
from auditor.model.instance import Command, Instance
from auditor.model.placement import Placement
from auditor.model.usage import Life, Window
from auditor.naming import host_name
from auditor.runtimes.docker import inspection
from auditor.runtimes.docker.api import Query
from auditor.runtimes.docker.client import Engine
from auditor.runtimes.docker.labels import instance_of
from auditor.runtimes.docker.replies import ListedContainer, Reply

_WINDOW_SECONDS = 0.3
# An OOM event and the end that it caused come in either order, and a large process takes a while to die.
_SECONDS_TO_DIE = 5
_MOST_KILLS = 20
_STATUS_AFTER_SIGKILL = "137"


class _Actor(Reply, frozen=True):
    id: str = field(default="", name="ID")
    attributes: dict[str, str] | None = None


class _Event(Reply, frozen=True):
    action: str = ""
    actor: _Actor = _Actor()
    nanoseconds: int = field(default=0, name="timeNano")


class _Clock(Reply, frozen=True):
    system_time: datetime


class _Top(Reply, frozen=True):
    processes: list[list[str]] | None = None


class _Heard(Struct):
    """The times of one container's events."""

    oom: list[float] = []
    failed: list[float] = []
    ended: list[float] = []
    signalled: list[float] = []


def killed(engine: Engine) -> list[Instance]:
    query: Query = {"all": 1, "filters": {"status": ["exited"], "exited": [_STATUS_AFTER_SIGKILL]}}
    try:
        listed = engine.api.get("/containers/json", list[ListedContainer], query)
    except EngineError:
        # A host that has stopped answering shows in its running containers.
        return []
    placement = Placement(strategy="observed", node=host_name(engine.host))
    stopped = [instance_of(each.name, each.labels or {}, each.id, placement, "stopped") for each in listed]
    return [each for each in inspection.inspect(engine, stopped) if each.observation.state == "not-running"]


def read_usage(engine: Engine, instances: Sequence[Instance]) -> list[Instance]:
    now = _now(engine, instances)
    heard = _events(engine, now) if any(map(_has_a_past, instances)) else {}
    done = [
        each.seen(life=_remembered(replace(life, seen_at=now), heard.get(each.id or "")))
        if (life := each.observation.life)
        else each
        for each in instances
    ]
    return _watched(engine, _with_settings(engine, done))


def _now(engine: Engine, instances: Sequence[Instance]) -> float:
    """By the engine's clock, which dates its containers. It waits for events until a time in its future."""
    if engine.host.endpoint.is_remote or any(each.observation.kernel_unread for each in instances):
        with suppress(EngineError):
            return engine.api.get("/info", _Clock).system_time.timestamp()
    return time.time()


def _has_a_past(instance: Instance) -> bool:
    launch = instance.launch
    return launch is not None and (
        launch.has_ended or memory_of(counters_of(instance.observation)).kills != 0
    )


def _events(engine: Engine, now: float) -> dict[str, _Heard]:
    """Docker keeps its last 256 events, of every kind. Podman has none for a kill."""
    heard: dict[str, _Heard] = {}
    if engine.host.product != "docker":
        return heard
    filters = {"type": ["container"], "event": ["oom", "die", "kill"]}
    try:
        lines = engine.api.send("GET", "/events", {"since": 1, "until": f"{now:.6f}", "filters": filters})
        events = msgspec.json.Decoder(_Event).decode_lines(lines)
    except (EngineError, msgspec.DecodeError):
        # A proxy may bar them. What the inspection said then stands.
        return heard
    for event in events:
        own, at = heard.setdefault(event.actor.id, _Heard()), event.nanoseconds / 1e9
        {"oom": own.oom, "die": own.ended}.get(event.action, own.signalled).append(at)
        if event.action == "die" and (event.actor.attributes or {}).get("exitCode") != "0":
            own.failed.append(at)
    return heard


def _remembered(life: Life, heard: _Heard | None) -> Life:
    if heard is None:
        return life

    def near(times: list[float], moment: float, after: float = 0.5) -> list[float]:
        return [each for each in times if moment - _SECONDS_TO_DIE <= each <= moment + after]

    kills = [end for end in heard.failed if near(heard.oom, end) and not near(heard.signalled, end, 0)]
    # The inspection's flag is also set by a child's kill long before, so the events overrule it.
    flagged = [at for at in life.killed_at if not near(heard.ended, at, _SECONDS_TO_DIE)]
    survived = [at for at in heard.oom if at > max([life.started_at or 0, *(end + 0.5 for end in kills)])]
    return replace(
        life,
        killed_at=tuple(sorted((*flagged, *kills))[-_MOST_KILLS:]),
        out_of_memory_at=max(survived, default=None),
    )


def _with_settings(engine: Engine, instances: list[Instance]) -> list[Instance]:
    """`top` starts a program on the host, so it is for a limit whose container is out of sight from here."""
    unseen = {
        index: each
        for index, each in enumerate(instances)
        if each.is_running and each.launch and not each.launch.running and each.launch.is_promising
        if each.observation.hops["engine"].memory_bytes
    }
    query = {"ps_args": "pid,args" if engine.host.product == "podman" else "-ww -o pid,args"}
    tops = inspection.ask_each(lambda each: engine.api.get(f"/containers/{each}/top", _Top, query), unseen, 8)
    done = list(instances)
    for index, each in enumerate(instances):
        if (launch := each.launch) is None:
            continue
        running, memory = launch.running, engine.host.memory_bytes
        if isinstance(top := tops.get(index), _Top):
            lines = (tuple(row[-1].split()) for row in top.processes or () if row)
            running = tuple(Command(words, launch.declared.environment) for words in lines if words)
        if running:
            found = programs.running_settings(running, launch.declared, memory)
        else:
            found = programs.declared_settings(launch.declared, memory)
        if found:
            done[index] = each.seen(settings=(*each.observation.settings, *found))
    return done


def _watched(engine: Engine, instances: list[Instance]) -> list[Instance]:
    places = [index for index, each in enumerate(instances) if is_worth_watching(each.observation)]
    if not places:
        return instances
    suspects = [instances[index].seen(kernel=None, stats=None) for index in places]

    def look() -> tuple[float, list[Instance]]:
        return time.monotonic(), inspection.with_stats(engine, inspection.read_kernel(engine, suspects))

    start, first = look()
    time.sleep(_WINDOW_SECONDS)
    end, second = look()
    for index, *pair in zip(places, first, second, strict=True):
        files = [counters_of(each.observation) for each in pair]
        before, after = ((*cpu_of(each)[1:], memory_of(each).refaults) for each in files)
        rises = [late - early for early, late in zip(before, after, strict=True)]
        # It may have stopped or restarted meanwhile.
        if all(files) and min(rises) >= 0:
            window = Window(round(end - start, 3), *rises)
            # An agent does not stay to watch, and the engine's stats count only a mapped file's pages.
            if instances[index].observation.kernel and not pair[0].observation.kernel:
                window = replace(window, refaults=None)
            instances[index] = instances[index].seen(window=window)
    return instances
