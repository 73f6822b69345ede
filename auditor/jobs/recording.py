"""Carry out a run or a scan: its record as it grows, and a clean-up whatever happens."""

import hashlib
import os
import platform
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, NamedTuple

from msgspec.structs import replace

from auditor import __version__
from auditor.crashes import crash_problem
from auditor.judge.catalogue.cleanup import LABEL_COPIED, LEFT_BEHIND
from auditor.judge.policy import judged_record, worst
from auditor.lab.interruptions import Interruptions
from auditor.meanwhile import importing
from auditor.model.record import FORMAT, Cleanup, OwnedObject, Policy, Record
from auditor.model.result import AuditorError, Finding, Problem, Status
from auditor.naming import new_run_id
from auditor.record import write_record

if TYPE_CHECKING:
    from auditor.lab.owner import Found
    from auditor.lab.session import Session

_REFUSALS = ("guard", "tool")
_LAST_TRY = " To try the teardown a last time and forget it, add `--run ID`."


class Caller(NamedTuple):
    """Who asks for a job. By default a program, which is told nothing and keeps its signals."""

    progress: Callable[[str], None] = lambda _: None
    # For what the user must be told, however quick the job.
    announce: Callable[[str], None] = lambda _: None
    # Only the command line has one. The process is then ours, and so are its signals.
    command: tuple[str, ...] = ()
    # The modules that it will need for the result.
    imports: tuple[str, ...] = ()
    # Given what the job is done with. A process that is about to end saves time by not freeing it.
    keep: Callable[[object], None] = lambda _: None


def now() -> str:
    return datetime.now(UTC).isoformat(timespec="milliseconds").replace("+00:00", "Z")


def this_machine() -> str:
    marks = platform.node()
    with suppress(OSError):
        marks += Path("/etc/machine-id").read_text()
    return hashlib.sha256(f"auditor {marks}".encode()).hexdigest()[:16]


def left_behind(objects: Iterable[OwnedObject]) -> tuple[Finding, ...]:
    return tuple(
        LEFT_BEHIND(
            f"The {each.kind} {each.id} {'is' if each.absent is False else 'may be'} still there"
            + (f": {each.detail.rstrip('.')}." if each.detail else "."),
            "Fix the cause, then run `auditor cleanup`." + (_LAST_TRY if each.kind == "deployment" else ""),
        )
        for each in objects
        if not each.absent
    )


def label_copied(record: Record, strangers: Iterable["Found"]) -> list[Finding]:
    """For those that the record does not name yet."""
    return [
        LABEL_COPIED(
            f"The {found.kind} {found.name} ({found.id}) has this run's auditor.run label, "
            "but the run did not make it, so it was left alone.",
            f"If it is nobody else's, run `auditor cleanup --run {record.run_id}`.",
        )
        for found in strangers
        if not is_disowned(record, found)
    ]


def is_disowned(record: Record, found: "Found") -> bool:
    return any(each.code == LABEL_COPIED.code and f"({found.id})" in each.message for each in record.findings)


class Recording:
    """Until it is finished it says `interrupted`, which is true if we are killed."""

    def __init__(self, record: Record, path: Path | None) -> None:
        self.record = record
        self.path = path
        # A record that is taken up again has not forgotten that it failed.
        self._failures = [Status.COULD_NOT_CHECK] if record.errors else []

    @classmethod
    def begin(cls, kind: Literal["run", "scan"], policy: Policy, evidence: Path | None) -> "Recording":
        run_id = new_run_id()
        record = Record(
            exit_status=Status.COULD_NOT_CHECK,
            format=FORMAT,
            kind=kind,
            run_id=run_id,
            status="interrupted",
            tool_version=__version__,
            command=(),
            machine=this_machine(),
            started_at=now(),
            policy=policy,
            config=policy.config,
        )
        return cls(record, evidence / f"{run_id}.json" if evidence else None)

    def carry_out(
        self, work: Callable[[Any], None], caller: Caller, timeout: float, *, makes: bool
    ) -> Record:
        """Work that `makes` things is given a `Session`, and saves the record before it makes any.

        Other work is given None, and needs no journal and no reaper.
        """
        session: Session | None = None

        def open_session() -> None:
            nonlocal session
            from auditor.lab.session import Session

            session = Session(self.record.run_id, self.path, timeout=timeout)
            self.check_writable()

        def wind_up() -> None:
            if session is None:
                self.cleaned(())
            else:
                self.attempt(lambda: self._clean_up(session, caller))
            if interruptions.received:
                self.interrupt(f"Interrupted by {interruptions.received}.")
            self.finish()
            if session is not None:
                session.close(finished=self.record.cleanup.verified)

        self.update(command=caller.command)
        with Interruptions(take_signals=bool(caller.command)) as interruptions:
            if makes:
                interruptions.unstoppable(lambda: self.attempt(open_session))
            if not self._failures:
                interruptions.stoppable(lambda: self.attempt(lambda: work(session)))
            interruptions.unstoppable(wind_up)
        if self.path is not None and self.path.exists():
            caller.announce(f"Record: {self.path}")
        return self.record

    def _clean_up(self, session: "Session", caller: Caller) -> None:
        caller.progress("Cleaning up")
        with importing(*caller.imports):
            cleaned = session.clean_up()
        self.cleaned(cleaned.objects)
        self.add_findings(label_copied(self.record, cleaned.strangers))
        # What failed teardowns said must not reach the record.
        for words in cleaned.said:
            caller.announce(words)

    def update(self, **fields: Any) -> None:
        self.record = replace(self.record, **fields)

    def add_findings(self, findings: Iterable[Finding]) -> None:
        self.update(findings=(*self.record.findings, *findings))

    def check_writable(self) -> None:
        """Fail early, without making the folder."""
        if self.path is not None:
            nearest = next(filter(os.path.lexists, self.path.parents), self.path.parent)
            if not (os.access(nearest, os.W_OK | os.X_OK) and nearest.is_dir()):
                message = f"Cannot write the record under {nearest}. Name another folder with --evidence."
                raise AuditorError(Problem("evidence", message, str(self.path)))

    def save(self) -> None:
        if self.path is not None:
            write_record(self.record, self.path)

    def attempt(self, step: Callable[[], object]) -> bool:
        """Take a step. Its failure goes into the record, so that the steps after it still run."""
        try:
            step()
        except AuditorError as error:
            self.fail(error.status, *error.problems)
        except Exception as error:
            self.fail(Status.COULD_NOT_CHECK, crash_problem(error))
        else:
            return True
        return False

    def interrupt(self, message: str) -> None:
        self.fail(Status.COULD_NOT_CHECK, Problem("interrupted", message))

    def cleaned(self, objects: Sequence[OwnedObject]) -> None:
        self.update(cleanup=Cleanup(all(each.absent for each in objects), tuple(objects)))
        self.add_findings(left_behind(objects))

    def finish(self) -> None:
        self.update(finished_at=now())
        self._conclude()
        if not self.attempt(self._save_unless_refused):
            self._conclude()

    def _save_unless_refused(self) -> None:
        """A job that never began is not worth a new folder in the user's project."""
        refused = Status.BAD_INPUT in self._failures or any(
            problem.category in _REFUSALS for problem in self.record.errors
        )
        if not refused or (self.path is not None and self.path.parent.is_dir()):
            self.save()

    def _conclude(self) -> None:
        record = self.record = judged_record(self.record, is_whole=not self._failures)
        statuses = [*self._failures, record.exit_status]
        if not record.cleanup.verified:
            statuses.append(Status.LEFT_BEHIND)
        interrupted = any(problem.category == "interrupted" for problem in record.errors)
        status = "interrupted" if interrupted else "failed" if record.errors else "complete"
        self.update(status=status, exit_status=worst(statuses))

    def fail(self, status: Status, *problems: Problem) -> None:
        self._failures.append(status)
        self.update(errors=tuple(dict.fromkeys((*self.record.errors, *problems))))
