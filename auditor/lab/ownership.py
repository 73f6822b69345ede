"""Whose is an object? Anybody can copy the run's label, so it takes a line of the journal as well."""

from fnmatch import fnmatchcase

from auditor.lab.entries import RUN_LABEL, Claim, Made, Settled, StandIn, Teardown
from auditor.lab.journal import Journal
from auditor.lab.owner import Found


def is_claimed(claim: Claim, found: Found) -> bool:
    return (
        claim.kind == found.kind
        and fnmatchcase(found.name, claim.name)
        and claim.labels.items() <= found.labels.items()
        and any(claim.mark in text for text in (found.name, *found.labels.values()))
        and (not claim.image or found.runs(claim.image))
    )


class Ownership:
    """What a journal says of the objects in one engine."""

    def __init__(self, journal: Journal, engine: int) -> None:
        self._run_id = journal.run_id
        self.claims = [claim for claim in journal.entries(Claim) if claim.engine == engine]
        settled = [entry.claim for entry in journal.entries(Settled)]
        self.open_claims = [claim for claim in self.claims if claim not in settled]
        self.made = [made for made in journal.entries(Made) if made.engine == engine]
        self._ids = {(made.kind, made.id) for made in self.made}
        # Nobody else can come by a mark, so it never expires. It thus covers what a teardown makes.
        self._marked = [claim for claim in self.claims if claim.mark]
        self._images = [each.image for each in journal.entries(StandIn) if each.engine == engine]
        # A dead run's journal may have lost its end, and the user's commands make what they like.
        self._incomplete = journal.adopted or bool(journal.entries(Teardown))
        shown = {made.mark for made in self.made if made.kind == "container"}
        self._unnamed = any(claim.mark and claim.mark not in shown for claim in self.open_claims)

    def has_label(self, found: Found) -> bool:
        return found.labels.get(RUN_LABEL) == self._run_id

    def mark_on(self, found: Found) -> str:
        return next((claim.mark for claim in self._marked if is_claimed(claim, found)), "")

    def is_proven(self, found: Found) -> bool:
        return self.has_label(found) and (
            (found.kind, found.id) in self._ids
            or any(is_claimed(claim, found) for claim in (*self.open_claims, *self._marked))
        )

    def is_likely(self, found: Found) -> bool:
        """Too little to remove it, and too much to say that the run left nothing."""
        if not self.has_label(found):
            return bool(self.mark_on(found))
        stand_in = any(map(found.runs, self._images))
        if found.kind in ("container", "pod") and self._images and not stand_in:
            return False
        return (self._incomplete and self._run_id in found.name) or (self._unnamed and stand_in)
