"""Workload to owned containers, with one module for each way of deploying."""

from importlib import import_module

from auditor.model.workload import Dialect
from auditor.runtimes.deployment import Deployment, Order

# Each is a module here with `prepare(order) -> Deployment`.
PATHS = ("envelope", "compose", "swarm", "command", "direct")

DEFAULT_PATHS: dict[Dialect, tuple[str, ...]] = {
    "orch": ("envelope", "direct"),
    "compose": ("compose", "direct"),
    "kubernetes": ("direct",),
}


def prepare(path: str, order: Order) -> Deployment:
    """Makes nothing. What is wrong with the order is an `InputError` here, before any engine is touched."""
    deployment: Deployment = import_module(f"auditor.runtimes.docker.paths.{path}").prepare(order)
    return deployment
