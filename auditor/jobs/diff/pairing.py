"""Find each replica of one record in another. IDs change, and a scheduler moves replicas between nodes."""

from collections import deque
from collections.abc import Callable, Hashable

from auditor.model.record import Record, Replica

Pair = tuple[Replica | None, Replica | None]

# From the surest sign to the weakest. Each is tried on the replicas that are still alone.
_SIGNS: tuple[Callable[[Replica, Record], Hashable | None], ...] = (
    lambda replica, record: replica.container_id,
    lambda replica, record: (
        replica.replica,
        replica.placement.node,
        record.engines[replica.engine].identity,
    ),
    lambda replica, record: (replica.replica, record.engines[replica.engine].endpoint.url),
    lambda replica, record: (replica.replica, replica.placement.node),
    lambda replica, record: (replica.placement.node, record.engines[replica.engine].identity),
    lambda replica, record: replica.replica,
    lambda replica, record: True,
)


def workload_of(replica: Replica) -> tuple[str, str | None, str]:
    return replica.workload, replica.container, replica.path


def pairs_of(old: Record, new: Record) -> list[Pair]:
    """In the new record's order, and then the replicas that only the old one has."""
    alone = dict(enumerate(old.replicas))
    partners: dict[int, Replica] = {}
    for sign_of in _SIGNS:
        waiting: dict[Hashable, deque[int]] = {}
        for index, replica in alone.items():
            if (sign := sign_of(replica, old)) is not None:
                waiting.setdefault((workload_of(replica), sign), deque()).append(index)
        for index, replica in enumerate(new.replicas if alone else ()):
            if index not in partners and (
                found := waiting.get((workload_of(replica), sign_of(replica, new)))
            ):
                partners[index] = alone.pop(found.popleft())
    pairs: list[Pair] = [(partners.get(index), replica) for index, replica in enumerate(new.replicas)]
    return pairs + [(replica, None) for replica in alone.values()]
