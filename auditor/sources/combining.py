"""Many readings as one, so that a bad file does not hide the next one's errors."""

import os
from collections.abc import Callable, Iterable, Sequence
from typing import TypeVar

from auditor.model.result import InputError, Problem
from auditor.model.workload import Declarations

T = TypeVar("T")

_MOST_PROGRAMS = 8


def read_each(readings: Iterable[Callable[[], T]], earlier: Iterable[Problem] = ()) -> list[T]:
    parts, problems = [], list(earlier)
    for reading in readings:
        try:
            parts.append(reading())
        except InputError as error:
            problems += error.problems
    if problems:
        raise InputError(*dict.fromkeys(problems))
    return parts


def read_side_by_side(readings: Sequence[Callable[[], T]]) -> list[T]:
    """For readings that each wait for a program."""
    if len(readings) < 2:
        return read_each(readings)
    from concurrent.futures import ThreadPoolExecutor

    pool = ThreadPoolExecutor(min(2 * (os.cpu_count() or 1), _MOST_PROGRAMS))
    try:
        return read_each([pool.submit(reading).result for reading in readings])
    finally:
        pool.shutdown(cancel_futures=True)


def combined(parts: Sequence[Declarations]) -> Declarations:
    return Declarations(
        tuple(workload for part in parts for workload in part.workloads),
        tuple(finding for part in parts for finding in part.findings),
        tuple(dict.fromkeys(source for part in parts for source in part.inputs)),
        tuple(workload for part in parts for workload in part.overlaid),
    )


def read_all(readings: Iterable[Callable[[], Declarations]]) -> Declarations:
    return combined(read_each(readings))
