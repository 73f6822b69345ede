"""Only fetch the replies that `scan --kube` reads, by the same route and as many at a time."""

from concurrent.futures import ThreadPoolExecutor

import msgspec

from auditor.runtimes.kubernetes.client import Kubelet, connect
from auditor.runtimes.kubernetes.listing import CALLS_AT_ONCE, CONTROLLERS, path_of


class Name(msgspec.Struct):
    name: str


class Item(msgspec.Struct):
    metadata: Name


def names(kind: str) -> list[str]:
    return [each.metadata.name for page in client.pages(path_of(kind), Item) for each in page]


with connect() as client, ThreadPoolExecutor(CALLS_AT_ONCE) as pool:
    nodes = list(pool.map(names, ("Pod", "Node", *CONTROLLERS)))[1]
    print(sum(pool.map(lambda node: len(client.node_page(Kubelet(node), "metrics/cadvisor")), nodes)))
