"""Undo all that a journal lists. A run, its reaper and `auditor cleanup` all end here."""

import os
import shutil
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path
from typing import NamedTuple

from msgspec.structs import replace

from auditor.lab import cgroups
from auditor.lab.entries import Ended, Folder, PrivateEngine, Process, Teardown, UsesEngine, owned_name
from auditor.lab.journal import Journal
from auditor.lab.owner import Found, Owner
from auditor.lab.ownership import Ownership
from auditor.lab.sweep import WORKERS, Sweep
from auditor.model.record import OwnedObject

_ENGINES_AT_ONCE = 16


class Cleaned(NamedTuple):
    objects: list[OwnedObject]
    # Left alone: they carry the run's label, but the journal does not know them.
    strangers: list[Found]
    # What failed teardowns printed. It is for standard error, and never for a record.
    said: Sequence[str] = ()


def clean_up(
    journal: Journal,
    reach: Callable[[UsesEngine], Owner],
    *,
    remove: bool = True,
    last_try: bool = False,
) -> Cleaned:
    """`reach` connects to a runtime that the journal names. Without `remove`, this only looks.

    The run's folder is kept for a failed teardown to use again, unless this is its `last_try`, by which the
    user also vouches for what is only likely to be the run's.
    """
    used = journal.entries(UsesEngine)

    def sweep(engine: UsesEngine, *, remove: bool = remove) -> Cleaned:
        sweep = Sweep(journal, engine, partial(reach, engine), vouched=remove and last_try)
        if engine.private and journal.adopted and remove:
            # Ending a dead run's engine is the quickest way to end its containers.
            return Cleaned(sweep.known(), [])
        return Cleaned(sweep.run(remove=remove, patient=not engine.private), sweep.strangers)

    # A deployer that still runs would go on making things.
    report = end_programs(journal, remove)
    for engine in used:
        if remove and any(claim.mark for claim in Ownership(journal, engine.engine).open_claims):
            # See what a deployment that was cut short has made, before its teardown hides that.
            sweep(engine, remove=False)
    deployments, said = _tear_down(journal, remove)
    report += deployments
    folder_needed = not last_try and not all(each.absent for each in report)
    with ThreadPoolExecutor(_ENGINES_AT_ONCE) as pool:
        swept = list(pool.map(sweep, used))
    # Only what bears the run's own name is destroyed, whatever a damaged journal says.
    name = owned_name(journal.run_id)
    local = [
        OwnedObject("engine", name, cgroups.destroy(name) if remove else not cgroups.trees(name))
        for private in journal.entries(PrivateEngine)
        if private.cgroup == name
    ]
    for folder in (Path(entry.path) for entry in journal.entries(Folder)):
        if remove and folder.name == name and not folder_needed:
            shutil.rmtree(folder, ignore_errors=True)
        local.append(OwnedObject("folder", str(folder), not os.path.lexists(folder)))
    engine_gone = any(each.kind == "engine" for each in local) and all(each.absent for each in local)
    for engine, cleaned in zip(used, swept, strict=True):
        went_with_engine = engine.private and engine_gone
        report += [
            replace(each, absent=True, detail=None) if went_with_engine else each for each in cleaned.objects
        ]
    return Cleaned(report + local, [found for cleaned in swept for found in cleaned.strangers], said)


def end_programs(journal: Journal, remove: bool = True) -> list[OwnedObject]:
    ended = {each.leader for each in journal.entries(Ended)}
    leaders = [leader for leader in journal.entries(Process) if leader not in ended]
    if not leaders:
        return []
    # psutil is slow to import, and most runs start no program.
    from auditor.lab import processes

    return [
        OwnedObject("process", str(leader.pid), False)
        for leader in leaders
        if not (processes.end_session(journal, leader) if remove else not processes.members(leader))
    ]


def _tear_down(journal: Journal, remove: bool) -> tuple[list[OwnedObject], list[str]]:
    # A teardown that needs a private engine can never succeed once that is gone.
    too_late = any(not cgroups.trees(each.cgroup) for each in journal.entries(PrivateEngine))
    report: list[OwnedObject] = []
    said: list[str] = []
    teardowns = journal.entries(Teardown)
    outcomes: list[tuple[str | None, str | None]] = [("has not run", None)] * len(teardowns)
    if remove:
        with ThreadPoolExecutor(WORKERS) as pool:
            mapped = pool.map if all(each.parallel for each in teardowns) else map
            outcomes = list(mapped(partial(_failure_of, journal), teardowns))
    for number, (failure, words) in enumerate(outcomes, 1):
        name = f"{owned_name(journal.run_id)}-{number}"
        if failure is None or (remove and too_late):
            report.append(OwnedObject("deployment", name, True))
        else:
            report.append(OwnedObject("deployment", name, None, detail=f"its teardown {failure}"))
            said += [words] if words else []
    return report, said


def _failure_of(journal: Journal, teardown: Teardown) -> tuple[str | None, str | None]:
    """Run it, and give how it failed and what it said."""
    from auditor.lab.processes import run_program

    try:
        # Only ever in its own folder: anywhere else, its relative paths would mean other files.
        finished = run_program(
            journal,
            teardown.command,
            directory=teardown.directory,
            environment=teardown.environment,
            timeout=teardown.timeout,
            journalled=False,
        )
    except OSError as error:
        return f"could not start in {teardown.directory} ({error.strerror})", None
    return (None, None) if finished.status == 0 else (finished.ending, finished.quoted("The teardown"))
