"""The options of `run` and `scan` that turn verdicts into an exit status."""

from collections.abc import Sequence
from typing import Annotated, TypeVar, get_args

import typer

from auditor.model.observation import Verdict
from auditor.model.record import Policy
from auditor.model.resources import CORE_RESOURCES
from auditor.model.result import UsageError

T = TypeVar("T", bound=str)

Require = Annotated[
    list[str] | None,
    typer.Option("--require", metavar="RESOURCES", help="Fail where these have no limit: cpu,memory,pids."),
]
AllowUnverified = Annotated[
    bool, typer.Option("--allow-unverified", help="Take the engine's word where the kernel cannot be read.")
]


def chosen(option: str, given: str, choices: Sequence[T]) -> list[T]:
    """The choices that a comma-separated value names."""
    known = {str(choice): choice for choice in choices}
    names = [name.strip() for name in given.split(",")]
    for name in names:
        if name not in known:
            raise UsageError(f"{option} does not know {name!r}. Choose from {', '.join(choices)}.")
    return [known[name] for name in names]


def expected(given: Sequence[str] | None, paths: Sequence[str]) -> dict[str, Verdict]:
    verdicts: dict[str, Verdict] = {}
    for expectation in given or ():
        path, equals, name = expectation.partition("=")
        if not equals or "," in expectation:
            raise UsageError(
                f"--expect takes one PATH=VERDICT, such as envelope=missing, not {expectation!r}."
            )
        verdict = chosen("--expect", name, get_args(Verdict))[0]
        if verdicts.setdefault(chosen("--expect", path, paths)[0], verdict) != verdict:
            raise UsageError(f"--expect gives two verdicts for {path}.")
    return verdicts


def policy_of(
    require: Sequence[str] | None,
    allow_unverified: bool,
    fail_on: str,
    expect: dict[str, Verdict] | None = None,
    prove: bool = False,
) -> Policy:
    required = {
        resource for given in require or () for resource in chosen("--require", given, CORE_RESOURCES)
    }
    return Policy(tuple(sorted(required)), expect or {}, allow_unverified, fail_on == "warning", prove)
