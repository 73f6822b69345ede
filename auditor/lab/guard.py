"""Refuse a run, before it has made anything, where it might disturb somebody."""

from auditor.model.result import AuditorError, Problem


class GuardError(AuditorError):
    def __init__(self, message: str) -> None:
        super().__init__(Problem("guard", message))


def check_count(containers: int, allowed: int) -> None:
    if containers > allowed:
        raise GuardError(
            f"This run would make {containers:,} containers, and the cap is {allowed:,}. "
            f"Allow it with --max-containers {containers}."
        )
