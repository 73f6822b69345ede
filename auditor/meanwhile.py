"""Imports take a third of a short command, and an engine keeps it waiting for as long."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from importlib import import_module
from threading import Thread


@contextmanager
def importing(*modules: str) -> Iterator[None]:
    """Around a wait. Whoever imports one of them later meets any failure again, and reports it."""

    def work() -> None:
        with suppress(Exception):
            for module in modules:
                import_module(module)

    thread = Thread(target=work)
    # A tight limit on processes leaves no room for a thread.
    with suppress(RuntimeError):
        if modules:
            thread.start()
    try:
        yield
    finally:
        if thread.is_alive():
            thread.join()
