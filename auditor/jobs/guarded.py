"""Do a job that makes things: with a journal from the start, and a clean-up whatever happens."""

from collections.abc import Callable, Sequence
from contextlib import suppress

from auditor.jobs.recording import Recording
from auditor.jobs.recover import label_copied
from auditor.lab.interruptions import Interrupted, Interruptions
from auditor.lab.session import Session


def guarded(
    recording: Recording,
    work: Callable[[Session], None],
    timeout: float,
    progress: Callable[[str], None],
) -> Sequence[str]:
    """`work` saves the record before it makes anything.

    Gives what failed teardowns said, which the record must not hold.
    """
    said: list[str] = []
    session: Session | None = None

    def do_work() -> None:
        nonlocal session
        session = Session(recording.record.run_id, recording.path, timeout)
        recording.check_writable()
        with suppress(Interrupted), interruptions.allowed():
            work(session)

    def undo_work() -> None:
        if session is None:
            recording.cleaned(())
            return
        progress("Cleaning up")
        cleaned = session.clean_up()
        recording.cleaned(cleaned.objects)
        recording.add_findings(label_copied(recording.record, cleaned.strangers))
        said.extend(cleaned.said)

    with Interruptions() as interruptions:
        recording.attempt(do_work)
        recording.attempt(undo_work)
        if interruptions.received:
            recording.interrupt(f"Interrupted by {interruptions.received.name}.")
        recording.finish()
        if session is not None:
            session.close(finished=recording.record.cleanup.verified)
    return said
