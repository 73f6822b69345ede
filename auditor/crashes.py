"""What to tell the user of an exception that nothing expected."""

from pathlib import Path

from auditor import log
from auditor.model.result import Problem

_OUT_OF_MEMORY = Problem("memory", "Out of memory. Give auditor more, or give it less to read at once.")


def crash_problem(error: BaseException) -> Problem:
    """Names the place and not the error's text, which might quote a secret."""
    if isinstance(error, MemoryError):
        return _OUT_OF_MEMORY
    log.crash(error)
    if isinstance(error, FileNotFoundError) and _working_folder_is_gone():
        return Problem("file", "The working folder has been deleted. Change to one that exists.")
    trace = error.__traceback__
    while trace is not None and trace.tb_next is not None:
        trace = trace.tb_next
    place = f"{trace.tb_frame.f_globals['__name__']}, line {trace.tb_lineno}" if trace else "auditor"
    return Problem(
        "internal", f"{type(error).__name__} in {place}. This is a bug in auditor: please report it."
    )


def _working_folder_is_gone() -> bool:
    try:
        Path.cwd()
    except FileNotFoundError:
        return True
    return False
