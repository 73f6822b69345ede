"""A pod's scheduling fields as placement rules."""

from collections.abc import Iterator
from typing import Literal

from auditor.kubeapi.objects import NodeRequirement, NodeTerm, PodSpec
from auditor.kubeapi.pod_resources import other_requests
from auditor.model.workload import Constraint, PlacementRules, Toleration

_OPERATORS: dict[str, Literal["in", "not-in", "exists", "absent", "greater", "less"]] = {
    "In": "in",
    "NotIn": "not-in",
    "Exists": "exists",
    "DoesNotExist": "absent",
    "Gt": "greater",
    "Lt": "less",
}
# The DaemonSet controller gives these to each of its pods.
_DAEMON_TOLERATIONS = tuple(
    Toleration(f"node.kubernetes.io/{taint}", effect=effect)
    for effect, taints in (
        ("NoExecute", ("not-ready", "unreachable")),
        ("NoSchedule", ("disk-pressure", "memory-pressure", "pid-pressure", "unschedulable")),
    )
    for taint in taints
)
_NETWORK_TOLERATION = Toleration("node.kubernetes.io/network-unavailable", effect="NoSchedule")


def placement_rules(
    spec: PodSpec, labels: dict[str, str], *, daemon: bool, has_claims: bool
) -> PlacementRules:
    tolerations = tuple(
        Toleration(each.key or None, None if each.operator == "Exists" else each.value, each.effect or None)
        for each in spec.tolerations
    )
    if daemon:
        tolerations += _DAEMON_TOLERATIONS + ((_NETWORK_TOLERATION,) if spec.host_network else ())
    required = spec.affinity.node_affinity.required
    return PlacementRules(
        constraints=tuple(Constraint(key, "in", (value,)) for key, value in spec.node_selector.items()),
        any_of=tuple(map(_term, required.node_selector_terms)) if required else (),
        tolerations=tolerations,
        node_name=spec.node_name or None,
        apart_by=tuple(_apart_by(spec, labels)),
        other_requests=other_requests(spec),
        every_node=daemon,
        not_modelled=tuple(_not_modelled(spec, has_claims)),
    )


def _apart_by(spec: PodSpec, labels: dict[str, str]) -> Iterator[str]:
    for term in spec.affinity.pod_anti_affinity.required:
        own_namespace = not term.namespaces and term.namespace_selector is None
        selects_itself = term.label_selector and term.label_selector.matches(labels)
        if own_namespace and selects_itself and not term.mismatch_label_keys:
            yield term.topology_key


def _term(term: NodeTerm) -> tuple[Constraint, ...]:
    # The only field that a term can match is the node's name.
    constraints = [_constraint(rule.key, rule) for rule in term.match_expressions]
    constraints += [_constraint("node.hostname", rule) for rule in term.match_fields]
    # An empty term matches no node.
    return tuple(constraints) or (Constraint("node.hostname", "in"),)


def _constraint(key: str, rule: NodeRequirement) -> Constraint:
    return Constraint(key, _OPERATORS[rule.operator], rule.values)


def _not_modelled(spec: PodSpec, has_claims: bool) -> Iterator[str]:
    affinity = spec.affinity
    present = {
        "affinity.podAffinity": affinity.pod_affinity.terms,
        "affinity.podAntiAffinity": affinity.pod_anti_affinity.terms,
        "nodeAffinity.preferredDuringSchedulingIgnoredDuringExecution": affinity.node_affinity.preferred,
        "topologySpreadConstraints": spec.topology_spread_constraints,
        "schedulingGates": spec.scheduling_gates,
        "resourceClaims": spec.resource_claims,
        "schedulerName": spec.scheduler_name not in ("", "default-scheduler"),
        "priorityClassName": spec.priority_class_name,
        "runtimeClassName": spec.runtime_class_name,
        "tolerations.operator": any(
            each.operator not in ("", "Equal", "Exists") for each in spec.tolerations
        ),
        "volumeClaimTemplates": has_claims,
        "volumes.persistentVolumeClaim": any(volume.persistent_volume_claim for volume in spec.volumes),
        "volumes.ephemeral": any(volume.ephemeral for volume in spec.volumes),
    }
    yield from (field for field, value in present.items() if value)
