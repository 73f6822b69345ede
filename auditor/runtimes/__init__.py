"""The table of runtimes. Nothing else outside a runtime's own package may import it.

Each is a package here with these modules, which are imported only when asked for:

- `runtime`: `open_runtime(query) -> Runtime`, for `scan` and `doctor`
- `owner`: `connect(endpoint, timeout) -> Owner`, if it ever makes anything
- `testbed`: `prepare(workloads_by_path, options) -> Testbed`, if it has paths for `run`
"""

from collections.abc import Mapping, Sequence
from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from auditor.lab.owner import Owner
    from auditor.model.host import Endpoint
    from auditor.model.record import HostConfig
    from auditor.model.resources import Resources
    from auditor.model.workload import Dialect, Workload
    from auditor.runtimes.deployment import PathOptions, Testbed
    from auditor.runtimes.interface import Runtime, ScanQuery
    from auditor.sources.documents import Item
    from auditor.sources.nodes.inventory import Inventory

# Each runtime, with its paths.
RUNTIMES: dict[str, tuple[str, ...]] = {
    "docker": ("envelope", "compose", "swarm", "command", "direct"),
    "kubernetes": ("kubernetes",),
    "nomad": (),
}
DEFAULT = "docker"
DEFAULT_PATHS: "dict[Dialect, tuple[str, ...]]" = {
    "orch": ("envelope", "direct"),
    "compose": ("compose", "direct"),
    "kubernetes": ("direct",),
    "nomad": ("direct",),
}
PATHS = tuple(path for paths in RUNTIMES.values() for path in paths)


def _module(runtime: str, name: str) -> Any:
    return import_module(f"auditor.runtimes.{runtime}.{name}")


def open_runtime(name: str, query: "ScanQuery") -> "Runtime":
    runtime: Runtime = _module(name, "runtime").open_runtime(query)
    return runtime


def testbed_module(paths: Sequence[str]) -> str:
    """What `prepare` will import for a run that names these paths, or none."""
    runtime = next((name for name, own in RUNTIMES.items() if set(paths) & set(own)), DEFAULT)
    return f"auditor.runtimes.{runtime}.testbed"


def prepare(name: str, by_path: "Mapping[str, list[Workload]]", options: "PathOptions") -> "Testbed":
    """Makes nothing. What is wrong with the options is an `InputError` here, before any engine is touched."""
    testbed: Testbed = _module(name, "testbed").prepare(by_path, options)
    return testbed


def connect(endpoint: "Endpoint", timeout: float) -> "Owner":
    if endpoint.runtime not in RUNTIMES:
        from auditor.lab.errors import EngineError

        raise EngineError(f"This auditor does not know the runtime {endpoint.runtime!r}. Upgrade it.")
    owner: Owner = _module(endpoint.runtime, "owner").connect(endpoint, timeout)
    return owner


def named_endpoint(host: str | None, context: str | None) -> "Endpoint | None":
    """The engine that `--host`, `--context` or the environment names, if any does."""
    endpoint: Endpoint | None = _module(DEFAULT, "endpoint").named_endpoint(host, context)
    return endpoint


def default_endpoint() -> "Endpoint":
    endpoint: Endpoint = _module(DEFAULT, "endpoint").DEFAULT_ENDPOINT
    return endpoint


def limits_in(host_config: "HostConfig") -> "Resources | None":
    """What a record's HostConfig amounts to, if it is one."""
    limits: Resources | None = _module(DEFAULT, "replies").limits_in(host_config)
    return limits


def read_node_item(item: "Item", inventory: "Inventory") -> bool:
    """For `--nodes`. False if no runtime knows the item."""
    known: bool = _module(DEFAULT, "swarm.inventory").read(item, inventory)
    return known
