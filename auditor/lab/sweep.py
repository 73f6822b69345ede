"""Remove a run's objects from one engine, and check that each is gone."""

import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from fnmatch import fnmatchcase

from auditor.engine import objects
from auditor.engine.client import Engine
from auditor.engine.errors import EngineError, RefusedError
from auditor.engine.identity import describe
from auditor.engine.objects import KINDS, Found, Kind
from auditor.lab.entries import RUN_LABEL, Claim, Made, Settled, UsesEngine, Watched
from auditor.lab.journal import Journal
from auditor.model.record import OwnedObject

WORKERS = 6
# A create whose reply was lost shows up in listings some 0.3 s later.
_LATE_ARRIVAL = 2.0
# How long to keep trying with no progress. It covers an engine's restart.
_PATIENCE = 15.0
# Removing what a supervisor keeps replacing looks like progress for ever.
_LONGEST = 300.0
_PAUSE = 0.1

Key = tuple[Kind, str]


class OtherEngineError(EngineError):
    def __init__(self, asked: str, used: str) -> None:
        hint = "" if asked == used else f" That one was at {used}: name it with --host."
        super().__init__(f"The engine at {asked} is not the one that the run used.{hint}")


def is_claimed(claim: Claim, found: Found) -> bool:
    return (
        claim.kind == found.kind
        and fnmatchcase(found.name, claim.name)
        and claim.labels.items() <= found.labels.items()
    )


class Sweep:
    """Removes an object only if it has the run's label, and the journal has its ID or an open claim."""

    def __init__(self, journal: Journal, used: UsesEngine, connect: Callable[[], Engine]) -> None:
        self._journal = journal
        self._used = used
        self._connect = connect
        claims = [claim for claim in journal.entries(Claim) if claim.engine == used.engine]
        settled = [entry.claim for entry in journal.entries(Settled)]
        self._open_claims = [claim for claim in claims if claim not in settled]
        # A container takes its image's labels, so any claim can lead to a labelled container.
        self._kinds = [kind for kind in KINDS if any(kind in (claim.kind, "container") for claim in claims)]
        self._names: dict[Key, str] = {
            (made.kind, made.id): made.name for made in journal.entries(Made) if made.engine == used.engine
        }
        self._watched: list[Key] = [
            (each.kind, each.id) for each in journal.entries(Watched) if each.engine == used.engine
        ]
        self._absent: dict[Key, bool] = {}
        self._refusals: dict[Key, str] = {}
        self._failure: str | None = None
        # They carry the run's label, but the journal does not know them.
        self.strangers: list[Found] = []

    def run(self, *, remove: bool = True, patient: bool = True) -> list[OwnedObject]:
        if not self._kinds and not self._watched:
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
        engine = self._connect()
        self.strangers = []
        seen_ours = False
        with ThreadPoolExecutor(WORKERS) as pool:
            for kind in self._kinds:
                listed = objects.labelled(engine, kind, f"{RUN_LABEL}={self._journal.run_id}")
                # Finding an ID of ours proves that it is the same engine, and saves asking.
                if not seen_ours and not any((kind, found.id) in self._names for found in listed):
                    self._confirm_identity(engine)
                seen_ours = True
                ours = [found for found in listed if self._adopt(found)]
                if remove:
                    list(pool.map(lambda found: self._remove(engine, found), ours))
            if not seen_ours:
                self._confirm_identity(engine)
            remaining = self._remaining()
            answers = pool.map(lambda key: objects.is_absent(engine, *key), remaining)
            self._absent.update(zip(remaining, answers, strict=True))

    def _confirm_identity(self, engine: Engine) -> None:
        if describe(engine.api).identity != self._used.identity:
            raise OtherEngineError(engine.host.endpoint.url, self._used.endpoint.url)

    def _adopt(self, found: Found) -> bool:
        known = (found.kind, found.id) in self._names
        if not known and not any(is_claimed(claim, found) for claim in self._open_claims):
            self.strangers.append(found)
            return False
        parts: dict[Key, str] = {(found.kind, found.id): found.name}
        parts |= {("volume", volume): "" for volume in found.anonymous_volumes}
        for (kind, object_id), name in parts.items():
            self._absent.pop((kind, object_id), None)
            if (kind, object_id) not in self._names:
                self._names[kind, object_id] = name
                self._journal.note(Made(self._used.engine, kind, object_id, name))
        return True

    def _remove(self, engine: Engine, found: Found) -> None:
        try:
            objects.remove(engine, found.kind, found.id)
        except RefusedError as error:
            self._refusals[found.kind, found.id] = str(error)

    def _keys(self) -> list[Key]:
        return list(dict.fromkeys([*self._names, *self._watched]))

    def _remaining(self) -> list[Key]:
        return [key for key in self._keys() if not self._absent.get(key)]

    def known(self) -> list[OwnedObject]:
        index = self._used.engine
        report = []
        for key in self._keys():
            absent = self._absent.get(key)
            detail = None if absent else self._refusals.get(key) or self._failure
            report.append(OwnedObject(*key, absent, self._names.get(key) or None, index, detail))
        if self._failure is not None:
            # With no listing, nobody can say that nothing came of these.
            names = set(self._names.values())
            report += [
                OwnedObject(claim.kind, claim.name, None, claim.name, index, self._failure)
                for claim in self._open_claims
                if claim.name not in names
            ]
        return report
