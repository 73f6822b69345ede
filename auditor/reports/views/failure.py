"""A command that failed before it had a result."""

from auditor.model.result import Result
from auditor.reports.view import View


def view(result: Result) -> View:
    return View("The command could not do its job.")
