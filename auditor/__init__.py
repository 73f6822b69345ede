"""Prove that the limits declared for a service are the limits that the kernel enforces."""

__version__ = "0.1.0"
__all__ = ["AuditorError", "InputError", "Status", "load", "read_record", "run", "scan", "verify"]

# The command starts here, and importing `typing` takes time in which it could not yet handle Ctrl-C.
TYPE_CHECKING = False
if TYPE_CHECKING:
    from auditor.api import load, read_record, run, scan, verify
    from auditor.model.result import AuditorError, InputError, Status
else:

    def __getattr__(name: str) -> object:
        if name not in __all__:
            raise AttributeError(f"module 'auditor' has no attribute {name!r}")
        from importlib import import_module

        return getattr(import_module("auditor.api" if name.islower() else "auditor.model.result"), name)

    def __dir__() -> list[str]:
        return [*globals(), *__all__]
