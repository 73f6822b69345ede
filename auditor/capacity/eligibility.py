"""The rules that do not depend on what else is placed: readiness, labels, taints."""

from collections.abc import Sequence

from auditor.model.placement import Node, Taint
from auditor.model.workload import Constraint, Dialect, PlacementRules

_OPERATOR_SIGNS = {"in": "=", "not-in": "!=", "greater": ">", "less": "<"}


def objections(nodes: Sequence[Node], rules: PlacementRules, dialect: Dialect) -> list[str | None]:
    """For each node, why it may not have the workload, however much room it has."""
    not_named = f"is not the named node {rules.node_name}"
    mismatches = [(each, f"does not match {_constraint_text(each)}") for each in rules.constraints]
    terms = " or ".join(" and ".join(map(_constraint_text, term)) for term in rules.any_of)
    no_term = f"does not match the node affinity {terms}"

    def objection(node: Node) -> str | None:
        if node.status != "ready":
            return f"not ready ({node.status})"
        if rules.node_name is not None and rules.node_name != node.name:
            return not_named
        for constraint, mismatch in mismatches:
            if not _holds(constraint, node, dialect):
                return mismatch
        if rules.any_of and not any(
            all(_holds(each, node, dialect) for each in term) for term in rules.any_of
        ):
            return no_term
        for taint in node.taints:
            if _repels(taint, rules):
                return f"has the taint {taint}"
        return None

    return list(map(objection, nodes))


def _holds(constraint: Constraint, node: Node, dialect: Dialect) -> bool:
    value = attribute(node, constraint.key, dialect)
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
        # Swarm ignores the case of values, and takes a missing label as an empty one.
        matches = any((value or "").lower() == wanted.lower() for wanted in constraint.values)
    else:
        matches = value in constraint.values
    return matches == (constraint.operator == "in")


def attribute(node: Node, key: str, dialect: Dialect) -> str | None:
    if key in node.labels:
        return node.labels[key]
    match dialect, key:
        case ("compose" | "kubernetes", "node.hostname") | ("kubernetes", "kubernetes.io/hostname"):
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
        for toleration in rules.tolerations
    )


def _constraint_text(constraint: Constraint) -> str:
    if constraint.operator in ("exists", "absent"):
        return f"{constraint.key} ({constraint.operator})"
    return f"{constraint.key}{_OPERATOR_SIGNS[constraint.operator]}{'|'.join(constraint.values)}"
