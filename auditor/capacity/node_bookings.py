"""What is booked on each node while a plan is made, and what one workload needs of it."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from operator import attrgetter

from auditor.capacity.eligibility import attribute, objections
from auditor.capacity.ports import MESH, PortBook, refusal_of
from auditor.model.placement import Booking, Node, NodeUse, Occupant, Refusal
from auditor.model.resources import Requests
from auditor.model.workload import Dialect, PlacementRules, Port, Workload
from auditor.units.display import NANO, bytes_text, cpu_text

TOO_FEW_CPUS = "too few CPUs"
# Of reasons, and of nodes for each. With no bound, a full cluster's plan grows as workloads times nodes.
_MOST_KEPT = 20


class Account:
    """One node's bookings."""

    def __init__(self, index: int, node: Node) -> None:
        # The node's place in ID order.
        self.index = index
        self.node = node
        self.free_cpu = node.nano_cpus
        self.free_memory = node.memory_bytes
        self.cpus = -(-max(node.nano_cpus, node.installed_nano_cpus) // NANO)
        self.others_booked: Counter[str] = Counter()
        self.tenants: list[Occupant | Workload] = []
        for occupant in node.occupants:
            self.book(occupant)

    def book(self, tenant: Occupant | Workload) -> None:
        self.free_cpu -= tenant.requests.nano_cpus or 0
        self.free_memory -= tenant.requests.memory_bytes or 0
        for resource, amount in (tenant if isinstance(tenant, Occupant) else tenant.placement).other_requests:
            self.others_booked[resource] += amount
        self.tenants.append(tenant)

    def reserved(self) -> Requests:
        return Requests(self.node.nano_cpus - self.free_cpu, self.node.memory_bytes - self.free_memory)

    def use(self) -> NodeUse:
        node = self.node
        limits = [tenant.limits for tenant in self.tenants]
        return NodeUse(
            node.name,
            node.status,
            running=len(node.occupants),
            planned=len(self.tenants) - len(node.occupants),
            nano_cpus=_booking(node.nano_cpus, self.free_cpu, [limit.nano_cpus for limit in limits]),
            memory_bytes=_booking(
                node.memory_bytes, self.free_memory, [limit.memory_bytes for limit in limits]
            ),
        )


class Ledger:
    def __init__(self, nodes: Sequence[Node]) -> None:
        self.accounts = [Account(*numbered) for numbered in enumerate(sorted(nodes, key=attrgetter("id")))]
        self.ports = PortBook()
        # For each workload, how many of its replicas each node has.
        self.replicas: defaultdict[str | None, dict[int, int]] = defaultdict(dict)
        # For each workload, the values of its `apart_by` labels that a planned replica has.
        self.domains_taken: defaultdict[str, set[tuple[str, str]]] = defaultdict(set)
        self._objections: dict[tuple[PlacementRules, Dialect], list[str | None]] = {}
        for account in self.accounts:
            self.ports.hold(account.index, account.node.taken_ports)
            for occupant in account.node.occupants:
                self.ports.hold(account.index, occupant.ports)
                counts = self.replicas[occupant.workload]
                counts[account.index] = counts.get(account.index, 0) + 1

    def objections(self, workload: Workload) -> list[str | None]:
        """One for each node, by its index. Workloads with the same rules share the answer."""
        key = (workload.placement, workload.dialect)
        if key not in self._objections:
            self._objections[key] = objections([account.node for account in self.accounts], *key)
        return self._objections[key]

    def refusals(self, refused: dict[int, str]) -> tuple[Refusal, ...]:
        """Groups the nodes, which are given by index, by their reasons."""
        groups: dict[str, list[str]] = {}
        for index in sorted(refused):
            reason = refused[index]
            if reason not in groups and len(groups) >= _MOST_KEPT:
                reason = "other reasons"
            groups.setdefault(reason, []).append(self.accounts[index].node.name)
        return tuple(
            Refusal(reason, tuple(names[:_MOST_KEPT]), len(names)) for reason, names in groups.items()
        )


class Demand:
    """One workload's turn. Making it claims the workload's ingress ports, which belong to no replica."""

    def __init__(self, workload: Workload, ledger: Ledger) -> None:
        self.workload = workload
        self.objections = ledger.objections(workload)
        self.counts = ledger.replicas[workload.name]
        self._domains_taken = ledger.domains_taken[workload.name]
        self._ports = ledger.ports
        self._cpu = workload.requests.nano_cpus or 0
        self._memory = workload.requests.memory_bytes or 0
        self._needs_cpu = f"not enough CPU for a request of {cpu_text(self._cpu)}"
        self._needs_memory = f"not enough memory for a request of {bytes_text(self._memory)}"
        self._cpu_limit = _docker_cpu_limit(workload)
        self._needs_cpus = f"{TOO_FEW_CPUS} for Docker to take a limit of {cpu_text(self._cpu_limit)}"
        self._host_ports = [port for port in workload.ports if not port.ingress]
        self._first_rivals = self._ports.rivals(self._host_ports[0]) if self._host_ports else ()
        self._first_refusal = refusal_of(self._host_ports[0]) if self._host_ports else None
        self._shared_ports, refused = self._ports.offer(
            MESH, [port for port in workload.ports if port.ingress]
        )
        self._ingress_refusal = refusal_of(refused) if refused else None
        if refused is None:
            self._ports.hold(MESH, self._shared_ports)

    def rule_broken(self, account: Account) -> str | None:
        most = self.workload.placement.max_per_node
        if most and not self.objections[account.index] and self.counts.get(account.index, 0) >= most:
            return f"is at max_replicas_per_node ({most})"
        if self._domains_taken and not self.objections[account.index]:
            for domain in self._domains(account):
                if domain in self._domains_taken:
                    return f"podAntiAffinity allows one replica for each {domain[0]}"
        return self.objections[account.index]

    def _domains(self, account: Account) -> list[tuple[str, str]]:
        """A node that lacks the label is in no domain, and takes any number."""
        return [
            (key, value)
            for key in self.workload.placement.apart_by
            if (value := attribute(account.node, key, self.workload.dialect)) is not None
        ]

    def shortage(self, account: Account) -> str | None:
        # A request of nothing fits even on a node that is overbooked.
        lacks_memory = self._memory and self._memory > account.free_memory
        if self._cpu and self._cpu > account.free_cpu:
            return f"{self._needs_cpu} and {self._needs_memory}" if lacks_memory else self._needs_cpu
        if lacks_memory:
            return self._needs_memory
        if self._cpu_limit > account.cpus * NANO:
            return self._needs_cpus
        if (offered := account.node.other_resources) is not None:
            for resource, amount in self.workload.placement.other_requests:
                if account.others_booked[resource] + amount > offered.get(resource, 0):
                    return f"not enough {resource} for a request of {amount:,}"
        most = account.node.max_replicas
        return "has no pod slot left" if most is not None and len(account.tenants) >= most else None

    def first_port_taken(self, account: Account) -> str | None:
        """A quick answer to the commonest refusal, which `offer_ports` would also give."""
        return self._first_refusal if account.index in self._first_rivals else None

    def offer_ports(self, account: Account) -> tuple[tuple[Port, ...], str | None]:
        if not self._host_ports:
            return self._shared_ports, self._ingress_refusal
        ports, refused = self._ports.offer(account.index, self._host_ports)
        return ports + self._shared_ports, refusal_of(refused) if refused else self._ingress_refusal

    def book(self, account: Account, ports: tuple[Port, ...]) -> None:
        account.book(self.workload)
        self._domains_taken.update(self._domains(account))
        self.counts[account.index] = self.counts.get(account.index, 0) + 1
        if self._host_ports:
            self._ports.hold(account.index, ports[: len(self._host_ports)])


def _docker_cpu_limit(workload: Workload) -> int:
    """Docker refuses `--cpus` above the host's count. It takes any CFS quota, which a kubelet sets."""
    if workload.dialect == "kubernetes":
        return 0
    limits = (
        each.resources.nano_cpus or 0 for each in workload.containers if each.resources.cpu_quota is None
    )
    return max(limits, default=0)


def _booking(capacity: int, free: int, limits: list[int | None]) -> Booking:
    total = sum(filter(None, limits))
    overcommit = round(total / capacity, 4) if capacity else None
    return Booking(capacity, capacity - free, free, total, overcommit, limits.count(None))
