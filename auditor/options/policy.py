"""The options and the configuration that turn findings into an exit status."""

import os
from collections.abc import Sequence
from typing import TYPE_CHECKING, Annotated, Any, TypeVar, get_args

from auditor.model.result import UsageError
from auditor.options import File, Flag, Texts, many

if TYPE_CHECKING:
    from auditor.model.observation import Verdict
    from auditor.model.record import Policy

T = TypeVar("T", bound=str)

CONFIG = ".auditor.yaml"

UnusedConfig = Annotated[File | None, Flag("Only checked: a record keeps the policy of its time.", "FILE")]
Require = Annotated[Texts, Flag("Fail where these have no limit: cpu,memory,pids, or none.", "RESOURCES")]
AllowUnverified = Annotated[bool, Flag("Trust the engine's value where the kernel cannot be read.")]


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
    config: File | None, fail_on: str | None = None, require: Texts = None, **rest: Any
) -> "Policy":
    """The configuration, with the options that were given laid over it."""
    from msgspec.structs import replace

    from auditor.model.record import Policy
    from auditor.model.resources import CORE_RESOURCES

    if require:
        rest["require"] = tuple(
            sorted(set(chosen("--require", require, (*CORE_RESOURCES, "none"))) - {"none"})
        )
    if fail_on:
        rest["fail_on_warning"] = fail_on == "warning"
    if config is None and not os.path.lexists(CONFIG):
        return Policy(**rest)
    from auditor.sources.config import read_config

    return replace(read_config(CONFIG if config is None else os.fspath(config)), **rest)


def check_named(config: File | None) -> None:
    """For a command that follows no policy of its own, and that a broken `.auditor.yaml` must not stop."""
    if config is not None:
        policy_of(config)
