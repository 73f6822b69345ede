"""Remove what dead runs left, and complete their records.

A reaper runs this once its run is dead: `python -m auditor.jobs.recover JOURNAL`.
"""

import re
import sys
import tempfile
from collections.abc import Callable
from contextlib import ExitStack, closing, suppress
from functools import cache
from pathlib import Path

from msgspec.structs import replace

from auditor import runtimes
from auditor.jobs.recording import Recording, is_disowned, label_copied, left_behind
from auditor.judge.catalogue.cleanup import LEFT_BEHIND, NO_JOURNAL, RUN_ALIVE
from auditor.judge.policy import worst
from auditor.lab import cgroups
from auditor.lab.cleanup import Cleaned, clean_up
from auditor.lab.entries import (
    RUN_LABEL,
    Claim,
    Folder,
    Made,
    Opened,
    PrivateEngine,
    Settled,
    UsesEngine,
    owned_name,
)
from auditor.lab.errors import EngineError
from auditor.lab.journal import Journal, JournalError, journal_path, journal_paths
from auditor.lab.owner import Found, Owner
from auditor.model.host import Endpoint, Host
from auditor.model.record import CleanupResult, OwnedObject, Record
from auditor.model.result import AuditorError, Finding, Problem, Status, UsageError
from auditor.model.timeouts import DEFAULT_TIMEOUT
from auditor.record import partial_path, read_record


def recover(
    journal: Journal,
    timeout: float,
    *,
    remove: bool = True,
    last_try: bool = False,
    named: Endpoint | None = None,
) -> Cleaned:
    """Finish a dead run's job. Its journal stays until nothing is left to do.

    After a `last_try`, a teardown that still fails no longer counts as something to do.
    """
    finished = False
    try:
        path, record = _record_of(journal)
        _restore_lost_lines(journal, record)
        with ExitStack() as stack:

            @cache
            def reach(used: UsesEngine) -> Owner:
                # A context is known only to one kubeconfig, so the user may name another.
                renamed = named and used.endpoint.anchor and named.runtime == used.endpoint.runtime
                endpoint = (
                    replace(used.endpoint, context=named.context) if named and renamed else used.endpoint
                )
                return stack.enter_context(closing(runtimes.connect(endpoint, timeout)))

            cleaned = clean_up(journal, reach, remove=remove, last_try=last_try)
        if remove:
            if path is not None:
                _complete_record(path, record, journal, cleaned)
            finished = all(
                each.absent or (last_try and each.kind == "deployment") for each in cleaned.objects
            )
        return cleaned
    finally:
        journal.close(discard=finished)


def _record_of(journal: Journal) -> tuple[Path | None, Record | None]:
    path = next((Path(opened.record) for opened in journal.entries(Opened) if opened.record), None)
    # A record that was moved, or cannot be written, must not keep the objects alive.
    with suppress(AuditorError):
        if path is not None and (record := read_record(str(path))).run_id == journal.run_id:
            return path, record
    return path, None


def _restore_lost_lines(journal: Journal, record: Record | None) -> None:
    """A journal that has lost its end would have us look nowhere, and find nothing."""
    name, known = owned_name(journal.run_id), {used.engine for used in journal.entries(UsesEngine)}
    if record is not None and record.kind == "run":
        for index, host in enumerate(record.engines):
            if index not in known and host.keeps_objects:
                journal.note(UsesEngine(index, host.endpoint, host.owner_identity, host.private))
    if not journal.entries(PrivateEngine) and cgroups.trees(name):
        journal.note(PrivateEngine(name))
    if not journal.entries(Folder) and (folder := Path(tempfile.gettempdir(), name)).is_dir():
        journal.note(Folder(str(folder)))


def _complete_record(path: Path, record: Record | None, journal: Journal, cleaned: Cleaned) -> None:
    with suppress(AuditorError, OSError):
        partial_path(path).unlink(missing_ok=True)
        if record is None:
            return
        recording = Recording(record, path)
        recording.update(findings=tuple(each for each in record.findings if each.code != LEFT_BEHIND.code))
        # The run may have died before its record named every engine.
        engines = list(record.engines)
        for used in journal.entries(UsesEngine):
            host = Host(endpoint=used.endpoint, identity=used.identity, private=used.private)
            engines += [host] * (used.engine + 1 - len(engines))
            engines[used.engine] = replace(engines[used.engine], endpoint=used.endpoint)
        recording.update(engines=tuple(engines))
        if record.finished_at is None:
            recording.interrupt("The run was killed, and its clean-up was finished afterwards.")
        recording.cleaned(cleaned.objects)
        recording.add_findings(label_copied(record, cleaned.strangers))
        recording.finish()


def cleanup(
    named: Endpoint | None,
    run_id: str | None,
    timeout: float,
    announce: Callable[[str], None],
    *,
    dry_run: bool,
) -> CleanupResult:
    """Recover every dead run that has a journal, then look in one engine for our label without one."""
    if run_id is not None and not re.fullmatch(r"\w[\w.-]*", run_id):
        raise UsageError(f"{run_id!r} is not a run ID.")
    try:
        journalled = [path for path in journal_paths() if run_id in (None, path.stem)]
    except JournalError as error:
        # Any run might be alive, so nothing in the engine can be called a leftover.
        return CleanupResult(exit_status=error.status, errors=error.problems, verified=False, dry_run=dry_run)
    found: list[OwnedObject] = []
    findings: list[Finding] = []
    errors: list[Problem] = []
    for path in journalled:
        try:
            if journal := Journal.adopt(path):
                cleaned = recover(
                    journal, timeout, remove=not dry_run, last_try=run_id is not None, named=named
                )
                found += cleaned.objects
                for words in cleaned.said:
                    announce(words)
            elif path.exists():
                message = f"The run {path.stem} is still going, so it was left alone."
                findings.append(
                    RUN_ALIVE(
                        message,
                        "It cleans up after itself when it ends.",
                        severity="unchecked" if run_id else "info",
                    )
                )
        except JournalError as error:
            errors += error.problems
    if dry_run:
        found = [each for each in found if not each.absent]
    findings += left_behind(found)
    endpoint = named or runtimes.default_endpoint()
    try:
        with closing(runtimes.connect(endpoint, timeout)) as owner:
            strays = _without_journal(owner, run_id)
            if strays and run_id and not journalled and not dry_run:
                removed = _remove_run(owner, run_id, strays, timeout)
                found += removed
                findings += left_behind(removed)
            else:
                found += [OwnedObject(each.kind, each.id, False, each.name) for each in strays]
                findings += map(no_journal, strays)
    except EngineError as error:
        # Somebody who only ever uses private engines has no default one.
        if named or run_id or Path(endpoint.url.removeprefix("unix://")).exists():
            errors += error.problems
    statuses = [Status.LEFT_BEHIND for each in found if not each.absent] + [
        Status.COULD_NOT_CHECK for _ in errors
    ]
    # The one run that was asked about is still going.
    statuses += [Status.COULD_NOT_CHECK for each in findings if each.severity == "unchecked"]
    return CleanupResult(
        exit_status=worst(statuses),
        errors=tuple(errors),
        findings=tuple(findings),
        verified=not statuses,
        objects=tuple(found),
        dry_run=dry_run,
    )


def _without_journal(owner: Owner, run_id: str | None) -> list[Found]:
    label = f"{RUN_LABEL}={run_id}" if run_id else RUN_LABEL
    listed = [found for kind in owner.kinds for found in owner.labelled(kind, label)]
    # A run has its journal before it makes anything, and until all that it made is gone.
    known = {path.stem for path in journal_paths()}
    return [
        found
        for found in listed
        if found.labels.get(RUN_LABEL) not in known and not owner.is_absent(found.kind, found.id)
    ]


def _remove_run(owner: Owner, run_id: str, strays: list[Found], timeout: float) -> list[OwnedObject]:
    """The user vouches for these objects, which makes a journal for them."""
    journal = Journal.create(journal_path(run_id), None)
    claims = [Claim(0, kind, "*") for kind in {each.kind for each in strays}]
    # A service goes on making containers until it is removed.
    closed = [] if any(each.kind == "service" for each in strays) else [Settled(claim) for claim in claims]
    made = [Made(0, each.kind, each.id, each.name) for each in strays]
    journal.write(UsesEngine(0, owner.host.endpoint, owner.host.owner_identity), *claims, *made, *closed)
    return recover(journal, timeout).objects


def may_have_come_late(record: Record, found: Found) -> bool:
    """Of a labelled object that the record does not list. A run's volumes and networks all bear its name."""
    texts = (found.name, *found.labels.values())
    if found.kind in ("volume", "network") and not any(owned_name(record.run_id) in text for text in texts):
        return False
    return not is_disowned(record, found)


def no_journal(found: Found) -> Finding:
    run_id = found.labels.get(RUN_LABEL, "")
    return NO_JOURNAL(
        f"The {found.kind} {found.name} ({found.id}) is labelled as run {run_id}'s, and has no journal.",
        f"It may be another user's or machine's. If that run is over, run `auditor cleanup --run {run_id}`.",
    )


if __name__ == "__main__" and (journal := Journal.adopt(Path(sys.argv[1]), wait=True)):
    recover(journal, DEFAULT_TIMEOUT)
