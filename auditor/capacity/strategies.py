"""orch's two ways to choose a node."""

from bisect import bisect_left, insort
from collections.abc import Iterable
from heapq import heappop, heappush
from itertools import cycle, islice
from typing import NamedTuple

from auditor.capacity.node_bookings import Account, Demand, Ledger
from auditor.model.placement import Assignment, Placement, Strategy
from auditor.model.workload import Port, Workload

# A node's index, to why it takes no more replicas.
Refused = dict[int, str]
# What was broken (`rule`, `capacity` or `port`), to each way of breaking it, to the replicas that do.
Faults = dict[str, dict[str, list[Assignment]]]


class Outcome(NamedTuple):
    """What became of one workload."""

    workload: Workload
    placed: list[Assignment]
    unplaced: int
    refused: Refused
    faults: Faults


class Planner:
    """Most free memory wins; then fewest replicas of the workload, fewest of any, and lowest ID."""

    def __init__(self, ledger: Ledger) -> None:
        self._ledger = ledger
        # This is the order of preference among nodes that have none of a workload's replicas. It is kept
        # from one workload to the next, so that a small workload looks only at the top of it.
        self._ranks = [_rank(account, 0) for account in ledger.accounts]
        self._ranking = sorted(self._ranks)

    def place(self, workload: Workload) -> Outcome:
        demand = Demand(workload, self._ledger)
        outcome = (
            self._on_every_node(demand) if workload.placement.every_node else self._on_best_nodes(demand)
        )
        for index in demand.counts:
            del self._ranking[bisect_left(self._ranking, self._ranks[index])]
            self._ranks[index] = _rank(self._ledger.accounts[index], 0)
            insort(self._ranking, self._ranks[index])
        return outcome

    def _on_every_node(self, demand: Demand) -> Outcome:
        placed: list[Assignment] = []
        refused: Refused = {}
        qualified = _qualified(demand, self._ledger)
        for account in qualified:
            self._try(demand, account, placed, refused)
        return Outcome(demand.workload, placed, len(qualified) - len(placed), refused, {})

    def _on_best_nodes(self, demand: Demand) -> Outcome:
        accounts, counts, objections = self._ledger.accounts, demand.counts, demand.objections
        placed: list[Assignment] = []
        refused: Refused = {}
        # A node changes only when it is given a replica, so one that refuses is never asked again.
        used = sorted(_rank(accounts[index], count) for index, count in counts.items())
        unused = (rank for rank in self._ranking if not objections[rank[-1]] and rank[-1] not in counts)
        best_unused = next(unused, None)
        while len(placed) < demand.workload.replicas:
            if best_unused and (not used or best_unused < used[0]):
                index, best_unused = best_unused[-1], next(unused, None)
            elif used:
                index = heappop(used)[-1]
            else:
                break
            if self._try(demand, accounts[index], placed, refused):
                heappush(used, _rank(accounts[index], counts[index]))
        unplaced = demand.workload.replicas - len(placed)
        return Outcome(demand.workload, placed, unplaced, _objected(demand) | refused if unplaced else {}, {})

    @staticmethod
    def _try(demand: Demand, account: Account, placed: list[Assignment], refused: Refused) -> bool:
        reason = demand.rule_broken(account) or demand.shortage(account) or demand.first_port_taken(account)
        if reason is None:
            ports, reason = demand.offer_ports(account)
        if reason is not None:
            refused[account.index] = reason
            return False
        placed.append(_assign(demand, account, len(placed) + 1, "planner", ports))
        return True


class RoundRobin:
    """Replica n goes to ready node n modulo their number, whatever that breaks."""

    def __init__(self, ledger: Ledger) -> None:
        self._ledger = ledger
        self._ready = [account for account in ledger.accounts if account.node.status == "ready"]

    def place(self, workload: Workload) -> Outcome:
        demand = Demand(workload, self._ledger)
        if workload.placement.every_node:
            return self._on(_qualified(demand, self._ledger), demand)
        if not self._ready:
            return Outcome(workload, [], workload.replicas, _objected(demand), {})
        # No cursor is shared: every workload starts on the first node.
        return self._on(islice(cycle(self._ready), workload.replicas), demand)

    @staticmethod
    def _on(accounts: Iterable[Account], demand: Demand) -> Outcome:
        placed = []
        faults: Faults = {}
        for replica, account in enumerate(accounts, 1):
            ports, clash = demand.offer_ports(account)
            checks = (
                ("rule", demand.rule_broken(account)),
                ("capacity", demand.shortage(account)),
                ("port", clash),
            )
            broken = {kind: reason for kind, reason in checks if reason}
            assignment = _assign(demand, account, replica, "round-robin", ports, tuple(broken.values()))
            placed.append(assignment)
            for kind, reason in broken.items():
                faults.setdefault(kind, {}).setdefault(reason, []).append(assignment)
        return Outcome(demand.workload, placed, 0, {}, faults)


def scheduler_for(strategy: Strategy, ledger: Ledger) -> Planner | RoundRobin:
    return Planner(ledger) if strategy == "planner" else RoundRobin(ledger)


def _rank(account: Account, own_replicas: int) -> tuple[int, int, int, int]:
    return (-account.free_memory, own_replicas, len(account.tenants), account.index)


def _qualified(demand: Demand, ledger: Ledger) -> list[Account]:
    return [account for account in ledger.accounts if not demand.objections[account.index]]


def _objected(demand: Demand) -> Refused:
    return {index: reason for index, reason in enumerate(demand.objections) if reason}


def _assign(
    demand: Demand,
    account: Account,
    replica: int,
    strategy: Strategy,
    ports: tuple[Port, ...],
    faults: tuple[str, ...] = (),
) -> Assignment:
    placement = Placement(strategy=strategy, node=account.node.name, reserved=account.reserved(), ports=ports)
    demand.book(account, ports)
    return Assignment(demand.workload.name, replica, placement, faults)
