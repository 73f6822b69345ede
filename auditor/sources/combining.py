"""Many readings as one, so that a bad file does not hide the next one's errors."""

from collections.abc import Callable, Iterable

from auditor.model.result import InputError, Problem
from auditor.model.workload import Declarations


def read_all(readings: Iterable[Callable[[], Declarations]], earlier: Iterable[Problem] = ()) -> Declarations:
    parts, problems = [], list(earlier)
    for reading in readings:
        try:
            parts.append(reading())
        except InputError as error:
            problems += error.problems
    if problems:
        raise InputError(*problems)
    return Declarations(
        tuple(workload for part in parts for workload in part.workloads),
        tuple(finding for part in parts for finding in part.findings),
        tuple(dict.fromkeys(source for part in parts for source in part.inputs)),
    )
