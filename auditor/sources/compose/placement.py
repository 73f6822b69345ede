"""One resolved service's replicas, ports and placement rules."""

import re
from collections.abc import Mapping
from typing import Any

from auditor.model.workload import Constraint, PlacementRules, Port
from auditor.sources.compose.layers import Layers
from auditor.sources.compose.resources import lookup

_CONSTRAINT = re.compile(r"\s*([\w./-]+)\s*(==|!=)\s*(.*?)\s*", re.DOTALL)
_ATTRIBUTES = ("node.role", "node.hostname", "node.id", "node.platform.os", "node.platform.arch")
_NOT_MODELLED = (
    "placement.preferences",
    "resources.reservations.generic_resources",
    "resources.reservations.devices",
)
_SWARM_ONLY = ("placement", "endpoint_mode", "update_config", "rollback_config")


def is_for_swarm(project: Mapping[str, Any], layers: Layers) -> bool:
    """Compose prints `mode: ingress` for nearly every port, though only Swarm has a routing mesh."""
    deploys = [service.get("deploy") or {} for service in (project.get("services") or {}).values()]
    networks = [network or {} for network in (project.get("networks") or {}).values()]
    return (
        any(deploy.get("mode") == "global" or any(map(deploy.get, _SWARM_ONLY)) for deploy in deploys)
        or any(network.get("driver") == "overlay" for network in networks)
        or _asks_for_ingress(layers)
    )


def _asks_for_ingress(layers: Layers) -> bool:
    # What `compose config` printed says ingress everywhere, and has a `name`, which a stack may not.
    return not any(document.node.get("name") for document in layers.documents) and any(
        (mode := port.get("mode")) and mode.value == "ingress"
        for service in layers.service_names
        for _, written in layers.written(service, "ports")
        for port in written.items()
    )


def replicas(service: Mapping[str, Any]) -> int:
    counts = (service.get("scale"), lookup(service, "deploy", "replicas"))
    return 1 if _is_global(service) else next((int(count) for count in counts if count is not None), 1)


def ports(service: Mapping[str, Any], swarm: bool) -> tuple[Port, ...]:
    """Raises ValueError for a port that is no number from 0 to 65535, which Compose lets through."""
    return tuple(_port(port, swarm) for port in service.get("ports") or ())


def _port(port: Mapping[str, Any], swarm: bool) -> Port:
    first, _, last = str(port.get("published") or 0).partition("-")
    target = int(port.get("target") or 0)
    if not 0 <= int(first) <= int(last or first) <= 65535 or not 0 < target <= 65535:
        raise ValueError("port out of range")
    host_ip = port.get("host_ip")
    return Port(
        protocol=(port.get("protocol") or "tcp").lower(),
        container=target,
        public=int(first),
        public_last=int(last) if last else None,
        host_ip=None if host_ip in ("", "0.0.0.0") else host_ip,
        ingress=swarm and port.get("mode") != "host",
    )


def rules(service: Mapping[str, Any]) -> PlacementRules:
    placement = lookup(service, "deploy", "placement") or {}
    constraints = [_constraint(text) for text in placement.get("constraints") or ()]
    unread = [f"placement.constraints[{index}]" for index, each in enumerate(constraints) if each is None]
    unread += [field for field in _NOT_MODELLED if lookup(service, "deploy", *field.split("."))]
    return PlacementRules(
        constraints=tuple(filter(None, constraints)),
        max_per_node=placement.get("max_replicas_per_node") or None,
        every_node=_is_global(service),
        not_modelled=tuple(f"deploy.{field}" for field in unread),
    )


def _is_global(service: Mapping[str, Any]) -> bool:
    return lookup(service, "deploy", "mode") in ("global", "global-job")


def _constraint(text: str) -> Constraint | None:
    match = _CONSTRAINT.fullmatch(text)
    if match is None:
        return None
    key = match[1]
    if key.lower().startswith("node.labels."):
        key = key[len("node.labels.") :]
    elif key.lower() in _ATTRIBUTES:
        key = key.lower()
    elif not key.startswith("engine.labels."):
        return None
    return Constraint(key, "in" if match[2] == "==" else "not-in", (match[3],))
