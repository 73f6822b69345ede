"""A run's hold on what it makes. Nothing is made except through here, so nothing escapes the journal."""

import os
import re
import tempfile
from collections.abc import Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager, suppress
from functools import cached_property
from itertools import count
from pathlib import Path

from auditor.lab.cleanup import Cleaned, clean_up
from auditor.lab.entries import RUN_LABEL, Claim, Folder, Made, Settled, UsesEngine, owned_name
from auditor.lab.errors import RefusedError, TimedOutError
from auditor.lab.journal import Journal, journal_path
from auditor.lab.owner import Found, Owner
from auditor.lab.ownership import is_claimed
from auditor.lab.reaper import Reaper
from auditor.lab.sweep import WORKERS
from auditor.model.record import ObjectKind, OwnedObject
from auditor.model.result import AuditorError, Problem


class Session:
    """Call `clean_up` and then `close`, whatever happens."""

    def __init__(
        self,
        run_id: str,
        record: Path | None = None,
        *,
        timeout: float,
        journals: Path | None = None,
    ) -> None:
        self.run_id = run_id
        self.name = owned_name(run_id)
        self.timeout = timeout
        # Work that is given to these is over before the clean-up starts.
        self.workers = ThreadPoolExecutor(WORKERS)
        # Closed after the clean-up, which needs them.
        self.connections = ExitStack()
        self.labs: dict[int, Lab] = {}
        self._closing = False
        path = journal_path(run_id, journals)
        self._reaper = Reaper(path)
        try:
            self.journal = Journal.create(path, record)
        except AuditorError:
            self._reaper.dismiss()
            raise

    @cached_property
    def folder(self) -> Path:
        """For the run's temporary files."""
        try:
            path = Path(tempfile.gettempdir()) / self.name
            self.journal.write(Folder(str(path)))
            path.mkdir(mode=0o700)
        except OSError as error:
            raise AuditorError(
                Problem("temporary-folder", f"Cannot make a temporary folder: {error}")
            ) from error
        return path

    def claim(self, claim: Claim) -> None:
        if self._closing:
            raise AuditorError(Problem("interrupted", "The run is over, so nothing more is made."))
        self.journal.write(claim)

    def clean_up(self) -> Cleaned:
        self._closing = True
        self.workers.shutdown(cancel_futures=True)
        cleaned = clean_up(self.journal, lambda used: self.labs[used.engine].owner)
        seen = {(each.engine, each.name) for each in cleaned.objects}
        for lab in self.labs.values():
            detail = "its create was never answered, and the engine may yet act on it"
            cleaned.objects.extend(
                OwnedObject(claim.kind, claim.name, None, claim.name, lab.index, detail)
                for claim in lab.unanswered
                if (lab.index, claim.name) not in seen and not lab.owner.host.private
            )
        return cleaned

    def close(self, *, finished: bool) -> None:
        """An unfinished run keeps its journal for `auditor cleanup`."""
        self.connections.close()
        with suppress(OSError):
            self.journal.close(discard=finished)
        self._reaper.dismiss()


class Lab:
    """A session's part of one engine."""

    def __init__(self, session: Session, owner: Owner, index: int = 0) -> None:
        """`index` is the engine's place in the record."""
        self.session = session
        self.owner = owner
        self.index = index
        self.labels = {RUN_LABEL: session.run_id}
        # Creates that timed out.
        self.unanswered: list[Claim] = []
        self._owned: set[str] = set()
        self._numbers = count(1)
        session.labs[index] = self
        session.journal.write(
            UsesEngine(index, owner.host.endpoint, owner.host.owner_identity, owner.host.private)
        )

    def owns(self, object_id: str) -> bool:
        return object_id in self._owned

    def unique_name(self, role: str) -> str:
        plain = re.sub("[^a-z0-9]+", "-", role.lower())[:20].strip("-")
        return f"{self.session.name}-{plain}-{next(self._numbers)}"

    def unguessable_name(self) -> str:
        """Fit to be a claim's mark."""
        return f"{self.session.name}-{os.urandom(5).hex()}"

    def claim(
        self,
        kind: ObjectKind,
        name: str,
        labels: Mapping[str, str] | None = None,
        *,
        mark: str = "",
        image: str = "",
    ) -> Claim:
        """Journal objects before they are made. They must get `self.labels`. Follow with `settle`."""
        claim = Claim(self.index, kind, name, dict(labels or {}), mark, image)
        self.session.claim(claim)
        return claim

    def settle(self, claim: Claim, *made: tuple[str, str]) -> None:
        """Close a claim under which nothing more can appear, with the ID and name of all that did."""
        self._owned.update(object_id for object_id, _ in made)
        # One write, so that no crash can close the claim and lose the IDs.
        self.session.journal.note(*(Made(self.index, claim.kind, *each) for each in made), Settled(claim))

    def adopt(self, found: Found) -> None:
        """Take a labelled object that the program which made it has named by its ID."""
        self._owned.add(found.id)
        self.session.journal.note(Made(self.index, found.kind, found.id, found.name))

    def labelled(self, kind: ObjectKind) -> list[Found]:
        return self.owner.labelled(kind, f"{RUN_LABEL}={self.session.run_id}")

    def collect(self, claim: Claim, *, settle: bool = True, among: list[Found] | None = None) -> list[Found]:
        """Find what another program has made under a claim. Leave it open if more may come."""
        listed = self.labelled(claim.kind) if among is None else among
        found = [each for each in listed if is_claimed(claim, each)]
        self._owned.update(each.id for each in found)
        made = [Made(self.index, each.kind, each.id, each.name, claim.mark) for each in found]
        self.session.journal.note(*made, *([Settled(claim)] if settle else []))
        return found

    @contextmanager
    def creating(self, kind: ObjectKind, name: str) -> Iterator[Claim]:
        """A claim for one create call, which goes inside. Once that has succeeded, `settle` it."""
        claim = self.claim(kind, name)
        try:
            yield claim
        except TimedOutError:
            self.unanswered.append(claim)
            raise
        except RefusedError as error:
            if error.http_status < 500:
                self.settle(claim)
            raise
