"""How findings and reports name a host, a workload's container, and several things at once."""

from collections.abc import Iterable
from typing import Protocol

from auditor.model.host import Host


class _OfWorkload(Protocol):
    @property
    def workload(self) -> str: ...

    @property
    def container(self) -> str | None: ...


def name_of(item: _OfWorkload) -> str:
    return f"{item.workload}/{item.container}" if item.container else item.workload


def host_name(host: Host) -> str:
    return host.name or host.endpoint.url


def listed(words: Iterable[str], most: int = 5) -> str:
    """`a, b and c`, each once. Past `most`, the last is a count of the rest."""
    items = list(dict.fromkeys(words))
    if len(items) > most:
        items[most - 1 :] = [f"{len(items) - most + 1:,} more"]
    return " and ".join(filter(None, (", ".join(items[:-1]), *items[-1:])))
