"""The commands as functions. Bad input raises `InputError`, and any other outcome is in the result."""

import os
from collections.abc import Callable
from functools import wraps
from importlib import import_module
from typing import TYPE_CHECKING, Annotated, Any, Literal, ParamSpec, Protocol, overload

from auditor import options
from auditor.model.result import InputError, Status
from auditor.model.timeouts import DEFAULT_TIMEOUT
from auditor.options import policy
from auditor.options.run import run_options
from auditor.options.scan import scan_options

if TYPE_CHECKING:
    from auditor.model.record import CleanupResult, DryRun, Record
    from auditor.model.validation import Validation

P = ParamSpec("P")


class _Run(Protocol[P]):
    @overload
    def __call__(  # type: ignore[overload-overlap]
        self, files: options.Files, *, dry_run: Literal[True], **others: Any
    ) -> "DryRun": ...
    @overload
    def __call__(  # type: ignore[overload-overlap]
        self, files: options.Files, *, dry_run: bool, **others: Any
    ) -> "DryRun | Record": ...
    @overload
    def __call__(self, *args: P.args, **kwargs: P.kwargs) -> "Record": ...


def _job(name: str, options_of: Callable[P, object]) -> "Callable[P, Record]":
    """The function `name` of `auditor.jobs.name`, with the parameters of `options_of`."""

    @wraps(options_of)
    def call(*args: P.args, **kwargs: P.kwargs) -> "Record":
        from auditor.jobs.recording import Caller

        job = getattr(import_module(f"auditor.jobs.{name}"), name)
        record: Record = job(options_of(*args, **kwargs), Caller())
        if record.exit_status == Status.BAD_INPUT:
            raise InputError(*record.errors)
        return record

    call.__name__ = call.__qualname__ = name
    return call


def _or_dry_run(job: "Callable[P, Record]") -> _Run[P]:
    return job  # type: ignore[return-value]


run = _or_dry_run(_job("run", run_options))
scan = _job("scan", scan_options)


@options.checked
def load(
    files: Annotated[
        options.Files,
        options.Flag(
            "orch, Compose, Kubernetes or Nomad files, a folder, or -. By default, this folder.", "[FILE]..."
        ),
    ] = None,
    *,
    require: policy.Require = None,
    changed: Annotated[
        bool, options.Flag("Check only what, in this folder, the FILEs are a part of.")
    ] = False,
    dialect: options.Dialect = None,
    env_file: options.EnvFile = None,
    profile: options.Profile = None,
    project_name: options.ProjectName = None,
    fail_on: options.FailOn = None,
    config: options.Config = None,
) -> "Validation":
    """Read declarations as their deployer will, and show budgets and findings.

    Touches no engine, so it says nothing about what is enforced.
    """
    from auditor.jobs.validate import validate

    reading = options.reading(dialect, env_file, profile, project_name)
    return validate(options.many(files), reading, policy.policy_of(config, fail_on, require), changed=changed)


@options.checked
def verify(
    record: "options.File | Record",
    *,
    host: options.Host = None,
    context: options.Context = None,
    kube_context: options.KubeContext = None,
    timeout: options.Timeout = DEFAULT_TIMEOUT,
    config: policy.UnusedConfig = None,
) -> "CleanupResult":
    """Check that a record's objects are gone, and that its verdicts follow from its observations.

    Reads only. If nothing names an engine, it asks the one that the record names.
    """
    from auditor.jobs.verify import verify

    policy.check_named(config)
    named = options.named_engine(host, context, kube_context)
    if isinstance(record, str | os.PathLike):
        return verify(read_record(record), os.fspath(record), named, timeout)
    return verify(record, None, named, timeout)


def read_record(file: options.File) -> "Record":
    """The saved record of a run or a scan."""
    from auditor.record import read_record

    return read_record(os.fspath(file))
