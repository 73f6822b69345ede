"""The rules that do not depend on what else is placed: readiness, labels, taints."""

from ipaddress import ip_address, ip_network

from auditor.model.placement import Node, Taint
from auditor.model.workload import Constraint, Dialect, PlacementRules, Toleration

# The DaemonSet controller gives these to every pod that it makes.
_DAEMON_TOLERATIONS = (
    *(Toleration(f"node.kubernetes.io/{name}", None, "NoExecute") for name in ("not-ready", "unreachable")),
    *(
        Toleration(f"node.kubernetes.io/{name}", None, "NoSchedule")
        for name in ("disk-pressure", "memory-pressure", "pid-pressure", "unschedulable")
    ),
)
_OPERATOR_SIGNS = {"in": "=", "not-in": "!=", "greater": ">", "less": "<"}


def objection(node: Node, rules: PlacementRules, dialect: Dialect) -> str | None:
    """Why the node may not have the workload, however much room it has."""
    if node.status != "ready":
        return f"not ready ({node.status})"
    if rules.node_name is not None and rules.node_name != node.name:
        return f"is not the named node {rules.node_name}"
    for constraint in rules.constraints:
        if not _holds(constraint, node, dialect):
            return f"does not match {_constraint_text(constraint)}"
    # An empty term matches no node.
    if rules.any_of and not any(
        term and all(_holds(constraint, node, dialect) for constraint in term) for term in rules.any_of
    ):
        terms = " or ".join(
            " and ".join(map(_constraint_text, term)) or "an empty term" for term in rules.any_of
        )
        return f"does not match the node affinity {terms}"
    for taint in node.taints:
        if _repels(taint, rules):
            return f"has the taint {taint}"
    return None


def _holds(constraint: Constraint, node: Node, dialect: Dialect) -> bool:
    value = _attribute(node, constraint.key, dialect)
    match constraint.operator:
        case "exists":
            return value is not None
        case "absent":
            return value is None
        case "greater" | "less":
            try:
                difference = int(value or "") - int(constraint.values[0])
            except (ValueError, IndexError):
                return False
            return difference > 0 if constraint.operator == "greater" else difference < 0
    if dialect == "compose":
        return _holds_in_swarm(constraint, value or "")
    return (value in constraint.values) == (constraint.operator == "in")


def _holds_in_swarm(constraint: Constraint, value: str) -> bool:
    """Swarm ignores the case of values, and takes a subnet for `node.ip`."""
    if constraint.key == "node.ip":
        try:
            subnets = [ip_network(wanted, strict=False) for wanted in constraint.values]
            matches = bool(value) and any(ip_address(value) in subnet for subnet in subnets)
        except ValueError:
            return False
    else:
        matches = any(value.lower() == wanted.lower() for wanted in constraint.values)
    return matches == (constraint.operator == "in")


def _attribute(node: Node, key: str, dialect: Dialect) -> str | None:
    if key in node.labels:
        return node.labels[key]
    match dialect, key:
        case ("compose", "node.hostname") | ("kubernetes", "metadata.name" | "kubernetes.io/hostname"):
            return node.name
        case "compose", "node.id":
            return node.id
    return None


def _repels(taint: Taint, rules: PlacementRules) -> bool:
    # A pod that names its node bypasses the scheduler, which is what honours NoSchedule.
    if taint.effect == "PreferNoSchedule" or (taint.effect == "NoSchedule" and rules.node_name):
        return False
    return not any(
        toleration.key in (None, taint.key)
        and toleration.value in (None, taint.value)
        and toleration.effect in (None, taint.effect)
        for toleration in rules.tolerations + (_DAEMON_TOLERATIONS if rules.every_node else ())
    )


def _constraint_text(constraint: Constraint) -> str:
    if constraint.operator in ("exists", "absent"):
        return f"{constraint.key} ({constraint.operator})"
    return f"{constraint.key}{_OPERATOR_SIGNS[constraint.operator]}{'|'.join(constraint.values)}"
