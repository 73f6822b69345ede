"""Do a job that makes things: with a record from the start, and a clean-up whatever happens."""

from collections.abc import Callable
from contextlib import suppress

from auditor.audit.recording import Recording
from auditor.lab.cleanup import Cleaned
from auditor.lab.entries import RUN_LABEL
from auditor.lab.interruptions import Interrupted, Interruptions
from auditor.lab.session import Session
from auditor.model.record import Record
from auditor.model.result import Finding


def guarded(
    recording: Recording,
    work: Callable[[Session], None],
    timeout: float,
    progress: Callable[[str], None],
    announce: Callable[[str], None] | None = None,
) -> Record:
    session: Session | None = None

    def do_work() -> None:
        nonlocal session
        session = Session(recording.record.run_id, recording.path, timeout)
        # This also shows, before anything is made, that the evidence can be kept.
        recording.save()
        with suppress(Interrupted), interruptions.allowed():
            work(session)

    def undo_work() -> None:
        if session is None:
            recording.cleaned(())
            return
        progress("Cleaning up")
        cleaned = session.clean_up()
        _record_cleanup(recording, cleaned)
        if cleaned.said and announce is not None:
            announce(cleaned.said.rstrip())

    with Interruptions() as interruptions:
        recording.attempt(do_work)
        recording.attempt(undo_work)
        if interruptions.received:
            recording.interrupt(f"Interrupted by {interruptions.received.name}.")
        recording.finish()
        if session is not None:
            session.close(finished=recording.record.cleanup.verified)
    return recording.record


def _record_cleanup(recording: Recording, cleaned: Cleaned) -> None:
    recording.cleaned(cleaned.objects)
    recording.add_findings(
        Finding(
            "label-copied",
            "warning",
            f"The {found.kind} {found.name} ({found.id}) has this run's {RUN_LABEL} label, "
            "but the run did not make it, so it was left alone.",
            f"If it is nobody else's, run `auditor cleanup --run {recording.record.run_id}`.",
        )
        for found in cleaned.strangers
    )
