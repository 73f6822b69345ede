"""What to ask of Swarm for one service: its resources, and as much of its placement as can be tried."""

import re
from collections.abc import Mapping
from typing import Any, NamedTuple

from auditor.lab.stand_in import COMMAND, USER
from auditor.model.host import Host
from auditor.model.resources import Requests, Resources
from auditor.model.workload import Constraint
from auditor.runtimes.docker.lab import DockerLab
from auditor.runtimes.docker.paths.compose_file import Settings
from auditor.runtimes.docker.paths.services import ReplicaGroup
from auditor.runtimes.docker.swarm.objects import STACK_LABEL
from auditor.sources.compose.resources import lookup, resource_settings, service_requests, service_resources

_KUBERNETES_KEYS = {"kubernetes.io/hostname": "node.hostname", "kubernetes.io/os": "node.platform.os"}
_OPERATORS = {"in": "==", "not-in": "!="}
# What Swarm's own parser of constraints takes.
_EXPRESSIBLE = re.compile(r"[a-z_][\w.-]+[=!]=[\w:\s.*()?+\[\]\\^$|/-]+", re.IGNORECASE | re.ASCII)


class Spec(NamedTuple):
    service: ReplicaGroup
    resources: Resources
    requests: Requests
    # Unset for a global service.
    replicas: int | None
    constraints: tuple[str, ...] = ()
    spread_over: tuple[str, ...] = ()
    max_per_node: int | None = None
    # Some of its placement rules were left out, as though the node met them.
    assumed: bool = False
    # `deploy.resources`, as `docker stack config` printed it. Unset for a service made through the API.
    printed: Settings | None = None

    def stack_settings(self, lab: DockerLab) -> Settings:
        """Its `deploy` block in a stack file."""
        return {
            **({"mode": "global"} if self.replicas is None else {"replicas": self.replicas}),
            "resources": self.printed,
            "labels": lab.labels,
            # A task that fails must stay in sight, and none may follow it.
            "restart_policy": {"condition": "none"},
            "placement": {
                "constraints": self.constraints,
                "preferences": [{"spread": label} for label in self.spread_over],
                "max_replicas_per_node": self.max_per_node or 0,
            },
        }

    def api_body(self, lab: DockerLab, stack: str, name: str) -> dict[str, Any]:
        labels, limits, requests = lab.labels | {STACK_LABEL: stack}, self.resources, self.requests
        return {
            "Name": name,
            "Labels": labels,
            "Mode": {"Global": {}} if self.replicas is None else {"Replicated": {"Replicas": self.replicas}},
            "TaskTemplate": {
                "ContainerSpec": {
                    "Image": lab.image_id,
                    "Command": COMMAND,
                    "User": USER,
                    "Labels": labels,
                    "CapabilityDrop": ["ALL"],
                    "ReadOnly": True,
                    "StopSignal": "SIGKILL",
                    "Healthcheck": {"Test": ["NONE"]},
                },
                "Resources": {
                    "Limits": {
                        "NanoCPUs": limits.nano_cpus,
                        "MemoryBytes": limits.memory_bytes,
                        "Pids": limits.pids,
                    },
                    "Reservations": {"NanoCPUs": requests.nano_cpus, "MemoryBytes": requests.memory_bytes},
                    # An engine before API 1.52 ignores it.
                    "SwapBytes": swap_alone(limits),
                },
                "RestartPolicy": {"Condition": "none"},
                "Placement": {"Constraints": self.constraints, "MaxReplicas": self.max_per_node},
                "LogDriver": {"Name": "none"},
            },
        }


def swap_alone(limits: Resources) -> int | None:
    memory, total = limits.memory_bytes, limits.memory_swap_bytes
    if not (memory and total):
        return None
    return -1 if total < 0 else max(total - memory, 0)


def from_stack(service: ReplicaGroup, resolved: Mapping[str, Any], host: Host) -> Spec:
    settings, placement = resource_settings(resolved), lookup(resolved, "deploy", "placement") or {}
    count = lookup(resolved, "deploy", "replicas")
    everywhere = lookup(resolved, "deploy", "mode") in ("global", "global-job")
    spec = Spec(
        service,
        service_resources(settings),
        service_requests(settings),
        # Never more than the guard has counted.
        _replicas(service, everywhere, min(1 if count is None else count, len(service.planned))),
        tuple(placement.get("constraints") or ()),
        tuple(each["spread"] for each in placement.get("preferences") or () if each.get("spread")),
        placement.get("max_replicas_per_node"),
        printed=settings["deploy"].get("resources", {}),
    )
    return _fitted(spec, host, everywhere)


def from_workload(service: ReplicaGroup, host: Host) -> Spec:
    workload, rules = service.workload, service.workload.placement
    constraints = [_constraint(each) for each in rules.constraints]
    if rules.node_name:
        constraints.append(_constraint(Constraint("kubernetes.io/hostname", "in", (rules.node_name,))))
    spec = Spec(
        service,
        service.resources,
        # Swarm has no pods, so the first container books for all.
        workload.requests
        if service.planned[0].instance.container == workload.containers[0].name
        else Requests(),
        _replicas(service, rules.every_node, len(service.planned)),
        tuple(filter(None, constraints)),
        max_per_node=rules.max_per_node,
        assumed=None in constraints or bool(rules.any_of),
    )
    return _fitted(spec, host, rules.every_node)


def _replicas(service: ReplicaGroup, everywhere: bool, count: int) -> int | None:
    if not everywhere:
        return count
    # With --nodes there is a one for each of those nodes, which this Swarm does not have.
    return None if len(service.planned) == 1 else len(service.planned)


def _fitted(spec: Spec, host: Host, everywhere: bool) -> Spec:
    """A throwaway node has none of production's roles and labels, and is the only one."""
    if everywhere and spec.replicas is not None:
        spec = spec._replace(assumed=True)
    if not host.private:
        return spec
    crowded = bool(spec.max_per_node and (spec.replicas or 1) > spec.max_per_node)
    assumed = spec.assumed or crowded or bool(spec.constraints)
    return spec._replace(constraints=(), max_per_node=None, assumed=assumed)


def _constraint(rule: Constraint) -> str | None:
    """None for a rule that Swarm has no way to say."""
    if rule.operator not in _OPERATORS or len(rule.values) != 1:
        return None
    key = _KUBERNETES_KEYS.get(rule.key, f"node.labels.{rule.key}")
    text = f"{key}{_OPERATORS[rule.operator]}{rule.values[0]}"
    return text if _EXPRESSIBLE.fullmatch(text) else None
