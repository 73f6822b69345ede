"""Read a large cluster's nodes while its pods, which come one page after another, are still being listed."""

from collections.abc import Sequence
from threading import Event, Thread

from auditor.kernel.cadvisor import NodeCgroups
from auditor.runtimes.kubernetes.client import Client
from auditor.runtimes.kubernetes.hosts import node_host
from auditor.runtimes.kubernetes.listing import CALLS_AT_ONCE
from auditor.runtimes.kubernetes.node_pages import NodePages
from auditor.runtimes.kubernetes.replies import Node

_THREADS = 4


class EarlyPages:
    """Such a page may be older than a pod's spec, so it can confirm a limit and cannot show a loss."""

    def __init__(self, client: Client) -> None:
        self._client = client
        self._pages: dict[str, NodeCgroups] = {}
        self._stopped = Event()

    def start(self, nodes: Sequence[Node]) -> None:
        if len(nodes) <= CALLS_AT_ONCE:
            return
        waiting = iter(nodes)

        def work() -> None:
            while not self._stopped.is_set() and (node := next(waiting, None)):
                page = NodePages(self._client, node, node_host(self._client.context, node)).page()
                if isinstance(page, NodeCgroups):
                    self._pages[node.metadata.name] = page

        # Nothing waits for them, so a silent node costs its time-out only once.
        for _ in range(_THREADS):
            Thread(target=work, daemon=True).start()

    def stop(self) -> None:
        self._stopped.set()

    def take(self, node: Node) -> NodeCgroups | None:
        return self._pages.pop(node.metadata.name, None)
