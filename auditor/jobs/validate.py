"""Read declarations and add up their budgets. No engine is involved."""

import os
from collections.abc import Iterator, Sequence
from pathlib import Path

from msgspec.structs import replace

from auditor.judge.acceptance import declared_subjects
from auditor.judge.budgets import budget_of, total_of
from auditor.judge.catalogue.declarations import AUTOSCALER_TARGET_MISSING, SETTING_NOT_CHECKED
from auditor.judge.catalogue.limits import LIMIT_REQUIRED
from auditor.judge.policy import judged, required_but_unset
from auditor.judge.wording import has_setting, unset_text
from auditor.model.record import Policy
from auditor.model.result import Finding, InputError, Problem
from auditor.model.validation import Validation, WorkloadBudget
from auditor.model.workload import Declarations, Workload
from auditor.naming import listed
from auditor.sources import ReadOptions, lint, load
from auditor.sources.files import absolute


def validate(
    files: Sequence[str], options: ReadOptions, policy: Policy, *, changed: bool = False
) -> Validation:
    """With `changed`, this folder is read as far as `files` bear on it."""
    options = replace(options, needed="limits", required=policy.require, excluded=policy.exclude)
    if changed:
        options, files = replace(options, changed=_changed(files, policy)), ()
    declared = load(files or ["."], options)
    # A commit need not touch any declaration.
    is_whole = options.changed is None
    nothing = lint.nothing_declared(declared.workloads) if is_whole else ()
    # Nor need it touch both an autoscaler and its target.
    found = (each for each in declared.findings if is_whole or each.code != AUTOSCALER_TARGET_MISSING.code)
    rows = tuple(map(_row, declared.workloads))
    findings = (*_required(declared, policy), *found, *nothing)
    result = Validation(findings=findings, workloads=rows, total=total_of(rows))
    subjects = declared_subjects((*declared.workloads, *declared.overlaid))
    return judged(result, policy, subjects, "validate" if is_whole else None)


def _changed(files: Sequence[str], policy: Policy) -> frozenset[Path] | None:
    """None where that bears on everything, as the configuration does."""
    here = Path.cwd()
    for file in files:
        if not (os.path.lexists(file) and absolute(file).is_relative_to(here)):
            raise InputError(Problem("file", "--changed takes files that are in the working folder.", file))
    paths = frozenset(map(absolute, files))
    return paths if paths and paths.isdisjoint((here, absolute(policy.config or here))) else None


def _required(declared: Declarations, policy: Policy) -> Iterator[Finding]:
    """One for each limit, so that mending or accepting one leaves the others as they were."""
    unset = [finding for workload in declared.workloads for finding in _unset(workload, policy)]
    yield from unset
    known = {(each.workload, each.resource) for each in unset}
    for workload in declared.overlaid:
        in_profile = workload.project is not None and "*" in workload.project.profiles
        found = _unset(workload, policy, " with its profile" if in_profile else " with this overlay")
        yield from (each for each in found if (each.workload, each.resource) not in known)
    others = [each.name for each in declared.workloads if not has_setting("pids", each.dialect)]
    if others and "pids" in policy.require:
        message = (
            f"The pids limit of {listed(others)} was not checked: only Compose and Nomad have a field for it."
        )
        yield SETTING_NOT_CHECKED(message, "`auditor scan --require pids` checks it where they run.")


def _unset(workload: Workload, policy: Policy, where: str = "") -> Iterator[Finding]:
    for container in workload.containers:
        for resource in required_but_unset(workload, container, policy):
            origin = dict(container.origins).get(resource) or container.origin or workload.origin
            message, fix = unset_text([resource], container.style or workload.dialect)
            name = "/".join(filter(None, (workload.name, container.name)))
            place = origin.file, origin.line, workload.name, None, resource
            yield LIMIT_REQUIRED(f"{name}{where}: {message}", fix, *place, container=container.name)


def _row(workload: Workload) -> WorkloadBudget:
    return WorkloadBudget(
        name=workload.name,
        dialect=workload.dialect,
        file=workload.origin.file,
        line=workload.origin.line,
        replicas=workload.replicas,
        every_node=workload.placement.every_node,
        requests=workload.requests,
        limits=workload.limits,
        budget=budget_of(workload.requests, workload.limits, workload.replicas),
    )
