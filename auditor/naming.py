"""How to name a run, a host, a workload's container, and several things at once."""

import os
import time
from collections.abc import Iterable
from fnmatch import fnmatchcase
from typing import Protocol

from auditor.model.host import Host
from auditor.model.record import Replica


class _OfWorkload(Protocol):
    @property
    def workload(self) -> str: ...

    @property
    def container(self) -> str | None: ...


def name_of(item: _OfWorkload) -> str:
    return f"{item.workload}/{item.container}" if item.container else item.workload


def names_of(
    workloads: Iterable[str | None], in_pod: str | None = None, on_engine: str | None = None
) -> frozenset[str]:
    """All that the configuration may call a container: `shop/web` is also `web`."""
    paths = [name.split("/") for name in workloads if name]
    paths += [[*path, in_pod] for path in paths if in_pod]
    ends = {"/".join(path[start:]) for path in paths for start in range(len(path))}
    return frozenset(filter(None, (*ends, on_engine)))


def names_of_replica(replica: Replica) -> frozenset[str]:
    return names_of((replica.workload, replica.full_name), replica.container, replica.container_name)


def is_named(pattern: str, names: Iterable[str]) -> bool:
    return any(name == pattern or fnmatchcase(name, pattern) for name in names)


def host_name(host: Host) -> str:
    return host.name or host.endpoint.url


def listed(words: Iterable[str], most: int = 5, separator: str | None = None, *, total: int = 0) -> str:
    """`a, b and c`, each once, or with `separator` throughout. Past `most`, the last is a count of the rest.

    `total` is how many there are, where `words` has only the first.
    """
    items = list(dict.fromkeys(words))
    if (total := total or len(items)) > most:
        items[most - 1 :] = [f"{total - most + 1:,} more"]
    elif separator:
        return separator.join(items)
    return " and ".join(filter(None, ((separator or ", ").join(items[:-1]), *items[-1:])))


def container_ids(replicas: Iterable[Replica]) -> tuple[str, ...]:
    return tuple(dict.fromkeys(each.container_id for each in replicas if each.container_id))


def only(names: Iterable[str | None]) -> str | None:
    """The name that they all are, if there is one."""
    distinct = set(names)
    return distinct.pop() if len(distinct) == 1 else None


def new_run_id() -> str:
    return f"{time.strftime('%Y%m%d-%H%M%S', time.gmtime())}-{os.urandom(4).hex()}"
