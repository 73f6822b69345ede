"""Host ports, keyed by node, protocol and number."""

from collections.abc import Container, Iterable, Sequence

from msgspec import structs

from auditor.model.workload import Port

DYNAMIC_PORTS = range(30000, 32768)
# Stands in for a node's index: Swarm's routing mesh listens on every node.
MESH = -1

_Key = tuple[str, int]
_Addresses = list[str | None]


class PortBook:
    def __init__(self) -> None:
        self._holders: dict[_Key, dict[int, _Addresses]] = {}
        # Nothing is ever released, so a search need not pass the same taken numbers twice.
        self._search_from: dict[tuple[int, str, str | None], int] = {}

    def hold(self, node: int, ports: Iterable[Port]) -> None:
        for port in ports:
            if port.public:
                holders = self._holders.setdefault((port.protocol, port.public), {})
                addresses = holders.setdefault(MESH if port.ingress else node, [])
                if port.host_ip not in addresses:
                    addresses.append(port.host_ip)

    def rivals(self, port: Port) -> Container[int]:
        """Nodes that are sure to refuse the port. Others may too."""
        if port.public_last or port.host_ip:
            return ()
        return self._holders.get((port.protocol, port.public), ())

    def offer(self, node: int, ports: Sequence[Port]) -> tuple[tuple[Port, ...], Port | None]:
        """Number the ports in their order, holding none, and name the first that is not to be had.

        Such a port keeps the number that it asked for. As in orch, a dynamic port does not look ahead
        to a fixed one later in the list.
        """
        offered = []
        refused = None
        own: dict[_Key, _Addresses] = {}
        for port in ports:
            for number in self._choices(node, port):
                key = (port.protocol, number)
                if self._is_free(node, key, port.host_ip) and not _overlap(port.host_ip, own.get(key)):
                    own.setdefault(key, []).append(port.host_ip)
                    offered.append(structs.replace(port, public=number, public_last=None))
                    break
            else:
                refused = refused or port
                own.setdefault((port.protocol, port.public), []).append(port.host_ip)
                offered.append(port)
        return tuple(offered), refused

    def _choices(self, node: int, port: Port) -> range:
        if port.public:
            return range(port.public, (port.public_last or port.public) + 1)
        search = (node, port.protocol, port.host_ip)
        lowest = self._search_from.get(search, DYNAMIC_PORTS.start)
        while lowest < DYNAMIC_PORTS.stop and not self._is_free(node, (port.protocol, lowest), port.host_ip):
            lowest += 1
        self._search_from[search] = lowest
        return range(lowest, DYNAMIC_PORTS.stop)

    def _is_free(self, node: int, key: _Key, address: str | None) -> bool:
        holders = self._holders.get(key)
        if holders is None:
            return True
        return node != MESH and MESH not in holders and not _overlap(address, holders.get(node))


def refusal_of(port: Port) -> str:
    name = f"{'ingress' if port.ingress else 'host'} port {port.protocol.upper()}"
    if not port.public:
        return f"no {name} is left in {DYNAMIC_PORTS[0]}-{DYNAMIC_PORTS[-1]}"
    if port.public_last and port.public_last != port.public:
        return f"no {name} is left in {port.public}-{port.public_last}"
    return f"{name} {port.public} is taken"


def _overlap(address: str | None, others: _Addresses | None) -> bool:
    if not others:
        return False
    if address is None:
        return True
    wildcard = _wildcard_of(address)
    return any(
        other in (None, address, wildcard) or (address == wildcard == _wildcard_of(other or ""))
        for other in others
    )


def _wildcard_of(address: str) -> str:
    return "::" if ":" in address else "0.0.0.0"
