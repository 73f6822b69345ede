"""Remove a run's objects from one engine, and check that each is gone."""

import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor

from auditor.lab.entries import RUN_LABEL, Made, UsesEngine, Watched
from auditor.lab.errors import EngineError, OtherEngineError, RefusedError
from auditor.lab.journal import Journal
from auditor.lab.owner import Found, Owner
from auditor.lab.ownership import Ownership
from auditor.model.record import ObjectKind, OwnedObject

WORKERS = 6
# A create whose reply was lost shows up in listings some 0.3 s later.
_LATE_ARRIVAL = 2.0
# How long to keep trying with no progress. It covers an engine's restart.
_PATIENCE = 15.0
# Removing what a supervisor keeps replacing looks like progress for ever.
_LONGEST = 300.0
_PAUSE = 0.1

Key = tuple[ObjectKind, str]


class Sweep:
    """Removes what is proven to be the run's. What is only likely to be is reported until it is gone."""

    def __init__(
        self, journal: Journal, used: UsesEngine, connect: Callable[[], Owner], *, vouched: bool = False
    ) -> None:
        """With `vouched`, the user has said that what is likely to be the run's, and has its label, is."""
        self._journal = journal
        self._used = used
        self._connect = connect
        self._vouched = vouched
        self._ownership = Ownership(journal, used.engine)
        claims, self._open_claims = self._ownership.claims, self._ownership.open_claims
        # A container takes its image's labels, and `verify` holds against us a pod that the record omits.
        self._claimed = {kind for claim in claims for kind in (claim.kind, "container", "pod")}
        self._names: dict[Key, str] = {(made.kind, made.id): made.name for made in self._ownership.made}
        self._likely: dict[Key, str] = {}
        self._watched: list[Key] = [
            (each.kind, each.id) for each in journal.entries(Watched) if each.engine == used.engine
        ]
        self._absent: dict[Key, bool] = {}
        self._details: dict[Key, str] = {}
        self._failure: str | None = None
        # They carry the run's label, but the journal does not know them.
        self.strangers: list[Found] = []

    def run(self, *, remove: bool = True, patient: bool = True) -> list[OwnedObject]:
        if not (self._claimed or self._watched or self._journal.adopted):
            return []
        started = last_progress = time.monotonic()
        quiet_until = started + (_LATE_ARRIVAL if self._open_claims else 0)
        while True:
            round_started, gone_before = time.monotonic(), sum(self._absent.values())
            try:
                self._round(remove)
                self._failure = None
            except EngineError as error:
                self._failure = str(error)
                patient = patient and not isinstance(error, OtherEngineError)
            if sum(self._absent.values()) > gone_before:
                last_progress = time.monotonic()
            done = self._failure is None and not self._remaining() and round_started >= quiet_until
            if not done and time.monotonic() > started + _LONGEST:
                self._failure = self._failure or "new objects kept appearing as fast as they were removed"
                return self.known()
            if done or not (remove and patient) or time.monotonic() > last_progress + _PATIENCE:
                return self.known()
            time.sleep(_PAUSE)

    def _round(self, remove: bool) -> None:
        owner = self._connect()
        self.strangers = []
        seen_ours = False
        with ThreadPoolExecutor(WORKERS) as pool:
            # A dead run's journal may have lost claims.
            for kind in (each for each in owner.kinds if each in self._claimed or self._journal.adopted):
                listed = self._candidates(owner, kind)
                # Finding an ID of ours proves that it is the same engine, and saves asking.
                if not seen_ours and not any((kind, found.id) in self._names for found in listed):
                    self._confirm_identity(owner)
                seen_ours = True
                ours = [found for found in listed if self._adopt(found)]
                if remove:
                    list(pool.map(lambda found: self._remove(owner, found), ours))
            if not seen_ours:
                self._confirm_identity(owner)
            remaining = self._remaining()
            answers = pool.map(lambda key: owner.is_absent(*key), remaining)
            self._absent.update(zip(remaining, answers, strict=True))

    def _candidates(self, owner: Owner, kind: ObjectKind) -> list[Found]:
        ownership = self._ownership
        if any(claim.mark and claim.kind == kind for claim in ownership.claims):
            # The user's commands may have given the mark and forgotten the label.
            listed = owner.listed(kind)
            return [found for found in listed if ownership.has_label(found) or ownership.mark_on(found)]
        return owner.labelled(kind, f"{RUN_LABEL}={self._journal.run_id}")

    def _confirm_identity(self, owner: Owner) -> None:
        if owner.identity() != self._used.identity:
            raise OtherEngineError(owner.host.endpoint, self._used.endpoint)

    def _adopt(self, found: Found) -> bool:
        ownership = self._ownership
        if not ownership.is_proven(found):
            if not ownership.is_likely(found):
                self.strangers.append(found)
                return False
            if not (self._vouched and ownership.has_label(found)):
                self._doubt(found)
                return False
        parts: dict[Key, str] = {(found.kind, found.id): found.name}
        parts |= {("volume", volume): "" for volume in found.anonymous_volumes}
        for (kind, object_id), name in parts.items():
            self._absent.pop((kind, object_id), None)
            if (kind, object_id) not in self._names:
                self._names[kind, object_id] = name
                self._journal.note(Made(self._used.engine, kind, object_id, name, ownership.mark_on(found)))
        return True

    def _doubt(self, found: Found) -> None:
        key = found.kind, found.id
        self._likely[key] = found.name
        self._absent.pop(key, None)
        self._details[key] = (
            f"{found.name} looks like this run's, but nothing proves it. "
            f"If it is, `auditor cleanup --run {self._journal.run_id}` removes it"
            if self._ownership.has_label(found)
            else f"{found.name} has a deployment's name without the run's label, so only you can remove it"
        )

    def _remove(self, owner: Owner, found: Found) -> None:
        try:
            owner.remove(found.kind, found.id)
        except RefusedError as error:
            self._details[found.kind, found.id] = str(error)

    def _keys(self) -> list[Key]:
        return list(dict.fromkeys([*self._names, *self._watched, *self._likely]))

    def _remaining(self) -> list[Key]:
        return [key for key in self._keys() if not self._absent.get(key)]

    def known(self) -> list[OwnedObject]:
        index = self._used.engine
        report = []
        for key in self._keys():
            absent = self._absent.get(key)
            detail = None if absent else self._details.get(key) or self._failure
            name = self._names.get(key) or self._likely.get(key)
            report.append(OwnedObject(*key, absent, name, index, detail))
        if self._failure is not None:
            # With no listing, nobody can say that nothing came of these.
            names = set(self._names.values())
            report += [
                OwnedObject(claim.kind, claim.mark or claim.name, None, claim.name, index, self._failure)
                for claim in self._open_claims
                if claim.name not in names
            ]
        return report
