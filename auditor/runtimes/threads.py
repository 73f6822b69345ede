"""Ask several hosts at once, so that one that is down holds up no other."""

from collections.abc import Callable, Iterator, Sequence
from typing import TypeVar

T = TypeVar("T")
R = TypeVar("R")


def as_they_finish(work: Callable[[T], R], hosts: Sequence[T], at_once: int = 64) -> Iterator[R]:
    if len(hosts) <= 1:
        yield from map(work, hosts)
        return
    # Unlike an executor's, its threads do not keep an interrupted scan waiting for a silent host.
    from multiprocessing.pool import ThreadPool

    with ThreadPool(min(len(hosts), at_once)) as pool:
        yield from pool.imap_unordered(work, hosts)
