"""The record of a run or a scan, as it grows."""

import hashlib
import os
import platform
import sys
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path
from typing import Any, Literal

from msgspec.structs import replace

from auditor import __version__
from auditor.judge.catalogue.cleanup import LEFT_BEHIND
from auditor.judge.findings import findings_of
from auditor.judge.policy import status_of, worst
from auditor.judge.verdicts import checks_of
from auditor.model.record import FORMAT, Cleanup, OwnedObject, Policy, Record, Replica
from auditor.model.result import AuditorError, Finding, Problem, Status
from auditor.naming import new_run_id
from auditor.privacy import masked
from auditor.record import write_record

_REFUSALS = ("guard", "tool")
_LAST_TRY = " To try the teardown a last time and forget it, add `--run ID`."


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
            "Mend the cause, then run `auditor cleanup`." + (_LAST_TRY if each.kind == "deployment" else ""),
        )
        for each in objects
        if not each.absent
    )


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
            command=("auditor", *map(masked, sys.argv[1:])),
            machine=this_machine(),
            started_at=now(),
            policy=policy,
        )
        return cls(record, evidence / f"{run_id}.json" if evidence else None)

    def update(self, **fields: Any) -> None:
        self.record = replace(self.record, **fields)

    def add_findings(self, findings: Iterable[Finding]) -> None:
        self.update(findings=(*self.record.findings, *findings))

    def judge(self, replicas: Sequence[Replica]) -> None:
        engines = self.record.engines
        checked = [
            replace(each, checks=checks_of(each.observation, engines[each.engine])) for each in replicas
        ]
        self.update(replicas=tuple(checked))
        self.update(findings=(*findings_of(self.record), *self.record.findings))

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
            self.fail(Status.COULD_NOT_CHECK, Problem.of_crash(error))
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
        record = self.record
        statuses = [
            *self._failures,
            status_of(record.findings, fail_on_warning=record.policy.fail_on_warning),
        ]
        if not record.cleanup.verified:
            statuses.append(Status.LEFT_BEHIND)
        interrupted = any(problem.category == "interrupted" for problem in record.errors)
        status = "interrupted" if interrupted else "failed" if record.errors else "complete"
        self.update(status=status, exit_status=worst(statuses))

    def fail(self, status: Status, *problems: Problem) -> None:
        self._failures.append(status)
        self.update(errors=tuple(dict.fromkeys((*self.record.errors, *problems))))
