"""Undo all that a journal lists. A run, its reaper and `auditor cleanup` all end here."""

import os
import shutil
from collections.abc import Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from functools import cache
from pathlib import Path
from typing import NamedTuple

from msgspec.structs import replace

from auditor.engine.client import Engine
from auditor.engine.objects import Found
from auditor.lab import cgroups
from auditor.lab.entries import Folder, PrivateEngine, Process, Teardown, UsesEngine
from auditor.lab.journal import Journal
from auditor.lab.sweep import Sweep
from auditor.model.record import OwnedObject

_ENGINES_AT_ONCE = 16


class Cleaned(NamedTuple):
    objects: list[OwnedObject]
    # Left alone: they carry the run's label, but the journal does not know them.
    strangers: list[Found]
    # What failed teardowns printed. It is for standard error, and never for a record.
    said: str = ""


def owned_name(run_id: str) -> str:
    """The start of every name that a run gives."""
    return f"auditor-{run_id}"


def clean_up(
    journal: Journal, connected: Mapping[int, Engine], timeout: float, *, remove: bool = True
) -> Cleaned:
    """`connected` has the engines that a live run still holds. Without `remove`, this only looks."""
    # A deployer that still runs would go on making things.
    report, said = _end_programs(journal, remove)
    with ThreadPoolExecutor(_ENGINES_AT_ONCE) as pool:
        used = journal.entries(UsesEngine)
        swept = list(
            pool.map(lambda each: _sweep(journal, each, connected.get(each.engine), timeout, remove), used)
        )
    # Only what bears the run's own name is destroyed, whatever a damaged journal says.
    name = owned_name(journal.run_id)
    local = [
        OwnedObject("engine", name, cgroups.destroy(name) if remove else not cgroups.trees(name))
        for private in journal.entries(PrivateEngine)
        if private.cgroup == name
    ]
    for folder in (Path(entry.path) for entry in journal.entries(Folder)):
        if remove and folder.name == name and all(each.absent for each in report):
            shutil.rmtree(folder, ignore_errors=True)
        local.append(OwnedObject("folder", str(folder), not os.path.lexists(folder)))
    engine_gone = any(each.kind == "engine" for each in local) and all(each.absent for each in local)
    for engine, cleaned in zip(used, swept, strict=True):
        went_with_engine = engine.private and engine_gone
        report += [
            replace(each, absent=True, detail=None) if went_with_engine else each for each in cleaned.objects
        ]
    return Cleaned(report + local, [found for cleaned in swept for found in cleaned.strangers], said)


def _sweep(
    journal: Journal, used: UsesEngine, engine: Engine | None, timeout: float, remove: bool
) -> Cleaned:
    with ExitStack() as stack:
        connect = cache(lambda: engine or stack.enter_context(Engine(used.endpoint, timeout)))
        sweep = Sweep(journal, used, connect)
        if used.private and engine is None and remove:
            # Ending a dead run's engine is the quickest way to end its containers.
            return Cleaned(sweep.known(), [])
        return Cleaned(sweep.run(remove=remove, patient=not used.private), sweep.strangers)


def _end_programs(journal: Journal, remove: bool) -> tuple[list[OwnedObject], str]:
    leaders, teardowns = journal.entries(Process), journal.entries(Teardown)
    if not leaders and not teardowns:
        return [], ""
    # psutil is slow to import, and most runs start no program.
    from auditor.lab import processes

    report = [
        OwnedObject("process", str(leader.pid), False)
        for leader in leaders
        if not (processes.end_session(leader) if remove else not processes.members(leader))
    ]
    said = ""
    # A teardown that needs a private engine can never succeed once that is gone.
    too_late = any(not cgroups.trees(each.cgroup) for each in journal.entries(PrivateEngine))
    for number, teardown in enumerate(teardowns, 1):
        failure: str | None = "its teardown has not run"
        if remove:
            finished = processes.run_program(
                journal,
                teardown.command,
                directory=teardown.directory if Path(teardown.directory).is_dir() else "/",
                environment=teardown.environment,
                timeout=teardown.timeout,
                journalled=False,
            )
            failure = None
            if finished.status != 0 and not too_late:
                said += finished.stderr or finished.stdout
                ending = "timed out" if finished.status is None else f"exited with {finished.status}"
                failure = f"its teardown {ending}"
        name = f"{owned_name(journal.run_id)}-{number}"
        report.append(OwnedObject("deployment", name, None if failure else True, detail=failure))
    return report, said
