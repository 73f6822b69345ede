"""The options of `run` and `scan` that turn verdicts into an exit status."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Annotated, TypeVar, get_args

from auditor.model.result import UsageError
from auditor.options import Flag, Texts, many

if TYPE_CHECKING:
    from auditor.model.observation import Verdict
    from auditor.model.record import Policy

T = TypeVar("T", bound=str)

Require = Annotated[Texts, Flag("Fail where these have no limit: cpu,memory,pids.", "RESOURCES")]
AllowUnverified = Annotated[bool, Flag("Take the engine's word where the kernel cannot be read.")]


def chosen(option: str, given: Texts, choices: Sequence[T]) -> list[T]:
    """The choices that comma-separated values name."""
    known = {str(choice): choice for choice in choices}
    names = [name.strip() for value in many(given) for name in value.split(",")]
    for name in names:
        if name not in known:
            raise UsageError(f"{option} does not know {name!r}. Choose from {', '.join(choices)}.")
    return [known[name] for name in names]


def expected(given: Texts, paths: Sequence[str]) -> "dict[str, Verdict]":
    from auditor.model.observation import Verdict

    verdicts: dict[str, Verdict] = {}
    for expectation in many(given):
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
    require: Texts,
    allow_unverified: bool,
    fail_on: str,
    expect: "dict[str, Verdict] | None" = None,
    prove: bool = False,
) -> "Policy":
    from auditor.model.record import Policy
    from auditor.model.resources import CORE_RESOURCES

    required = set(chosen("--require", require, CORE_RESOURCES))
    return Policy(tuple(sorted(required)), expect or {}, allow_unverified, fail_on == "warning", prove)
