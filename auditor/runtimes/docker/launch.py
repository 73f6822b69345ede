"""What an inspection tells of a container's life, and of what it was started with."""

import re
from contextlib import suppress
from datetime import datetime

from msgspec.structs import replace

from auditor.kernel import programs
from auditor.model.host import Host
from auditor.model.instance import Command, Instance, Launch
from auditor.model.usage import Life, MemorySetting
from auditor.runtimes.docker.replies import Inspection

# Docker's and Podman's.
_DEFAULT_SHM_SIZES = (64 << 20, 65_536_000)
# From this release on, OOMKilled is cleared at each start, and set by any kill after it.
_FLAGS_THIS_LIFE = 24
# Images and scripts hand options to these programs under many names.
_TELLING_VARIABLE = re.compile(r"\w*(JAVA|JVM|JDK|CATALINA|HEAP|NODE_|PG_|PGDATA|REDIS_V)\w*=")


def with_launch(instance: Instance, answer: Inspection, host: Host) -> Instance:
    state, variables = answer.state, answer.config.env or ()
    ended_at = _seconds(state.finished_at)
    major = host.version.partition(".")[0]
    flags_last_life = host.product == "docker" and major.isdecimal() and int(major) < _FLAGS_THIS_LIFE
    was_killed = state.oom_killed and (flags_last_life if instance.is_running else state.exit_code != 0)
    life = Life(
        started_at=_seconds(state.started_at),
        restarts=answer.restart_count,
        killed_at=(ended_at,) if was_killed and ended_at else (),
    )
    declared = Command((answer.path, *(answer.args or ())), programs.relevant(variables))
    promising = programs.may_have_settings(declared) or any(map(_TELLING_VARIABLE.match, variables))
    launch = Launch(declared, is_promising=promising, has_ended=ended_at is not None)
    return replace(instance.seen(life=life, settings=_mounts(answer)), launch=launch)


def _seconds(timestamp: str) -> float | None:
    """Never is the year 1."""
    with suppress(ValueError):
        if not timestamp.startswith("0001-"):
            return datetime.fromisoformat(timestamp).timestamp()
    return None


def _mounts(answer: Inspection) -> tuple[MemorySetting, ...]:
    config = answer.host_config
    shares_ipc = (config.ipc_mode or "").startswith(("host", "container:", "none"))
    shm_size = None if shares_ipc or config.shm_size in _DEFAULT_SHM_SIZES else config.shm_size
    options = [*(config.tmpfs or {}).values()]
    options += [f"size={each.tmpfs_options.size_bytes}" for each in config.mounts or () if each.tmpfs_options]
    found = (setting for each in options for setting in programs.tmpfs_settings(each))
    return (*programs.ceiling("`shm_size`", shm_size), *dict.fromkeys(found))
