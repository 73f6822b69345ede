"""Settings of a service that permit more memory than its limit."""

from collections.abc import Iterator, Mapping
from typing import Any

from auditor.judge.settings import declared_above
from auditor.kernel import programs
from auditor.model.instance import Command
from auditor.model.result import Finding
from auditor.model.workload import Workload
from auditor.sources.compose.resources import lookup


def memory_settings(service: Mapping[str, Any], workload: Workload) -> Iterator[Finding]:
    """`service` is as Compose resolved it, with each command as a list and each size in bytes."""
    words = (*(service.get("entrypoint") or ()), *(service.get("command") or ()))
    variables = (f"{name}={value or ''}" for name, value in (service.get("environment") or {}).items())
    found = list(programs.declared_settings(Command(tuple(map(str, words)), programs.relevant(variables))))
    if not service.get("ipc") or service["ipc"] in ("private", "shareable"):
        found += programs.ceiling("`shm_size`", int(service.get("shm_size") or 0))
    options = [str(each).partition(":")[2] for each in service.get("tmpfs") or ()]
    options += [f"size={lookup(each, 'tmpfs', 'size')}" for each in service.get("volumes") or ()]
    found += [setting for each in options for setting in programs.tmpfs_settings(each)]
    return declared_above(found, workload, workload.containers[0])
