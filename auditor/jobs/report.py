"""Read saved records as one review."""

from auditor.model.record import Record
from auditor.model.result import InputError, Problem
from auditor.record import read_record
from auditor.reports.review import Review, merge


def review(paths: list[str]) -> Record | Review:
    records: list[Record] = []
    problems: list[Problem] = []
    for path in paths:
        try:
            records.append(read_record(path))
        except InputError as error:
            problems += error.problems
    if problems:
        raise InputError(*problems)
    return merge(records)
