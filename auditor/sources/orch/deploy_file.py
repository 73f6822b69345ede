"""The YAML that `orch deploy` reads."""

import re

from auditor.judge.catalogue.declarations import FIELD_IGNORED, NUMBER_MISREAD
from auditor.sources.orch import rules
from auditor.sources.orch.amounts import millicores_of_text
from auditor.sources.orch.fields import Field, Notes, Shape
from auditor.sources.problems import FieldPath, field_name, unknown_field_message
from auditor.sources.yaml_tree import BOOLEAN_WORDS, Node, reads_as_written
from auditor.units import orch
from auditor.units.errors import INT64_MAX, quoted

_ENV_ENTRY = {"value": str, "secretRef": str}
_SHAPE: Shape = {
    "name": str,
    "image": str,
    "imagePullSecret": str,
    "stateful": bool,
    "replicas": int,
    "ports": [{"container": int, "public": int}],
    "env": "env",
    "resources": {"cpu": str, "memory": str},
    "securityContext": {
        "user": str,
        **dict.fromkeys(("readOnlyRootFilesystem", "privileged", "hostNetwork", "hostPID"), bool),
        "capAdd": [str],
        "capDrop": [str],
        "hostPathMounts": [{"hostPath": str, "containerPath": str, "readOnly": bool}],
    },
    "autoscaling": {
        "enabled": bool,
        **dict.fromkeys(("minReplicas", "maxReplicas", "targetCPUUtilization"), int),
        **dict.fromkeys(("cooldown", "stabilizationWindow"), str),
    },
    "healthcheck": {
        **dict.fromkeys(("type", "scheme", "path", "interval", "timeout"), str),
        **dict.fromkeys(("healthyThreshold", "unhealthyThreshold"), int),
    },
    "restart": {"policy": str},
    "placement": {"labels": "labels"},
    "routes": [{"host": str, "pathPrefix": str, "port": int, "tls": bool}],
}
# A field's name in the service JSON is its name here in snake case, but for these.
_RENAMED = {
    "container": "container_port",
    "public": "published_port",
    "restart": "restart_policy",
    "policy": "condition",
}
_WORD_START = re.compile("(?<=[a-z])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z])")


def decode(notes: Notes) -> Field:
    """The service spec that orch's CLI makes of the file. Problems come in orch's order."""
    spec = _decode(notes.document.node, _SHAPE, (), notes)
    for name in ("name", "image"):
        spec[name].value = orch.trim(spec[name].value)
    for port in spec["ports"]:
        port.value["protocol"] = Field("tcp", port.path)
    rules.check_basics(spec, notes)
    _check_env(spec["env"], notes)
    spec.value["placement_constraints"] = _constraints(spec["placement"]["labels"], notes)
    rules.check_routes(spec["routes"], notes)

    resources = spec["resources"]
    resources["cpu"].value = millicores_of_text(resources["cpu"], notes)
    resources["memory"].value = notes.parse(resources["memory"], orch.parse_memory)
    spec.value["resource_requirements"] = Field({"requests": resources, "limits": resources}, resources.path)

    health, autoscaling = spec["healthcheck"], spec["autoscaling"]
    durations = [autoscaling["cooldown"], autoscaling["stabilization_window"]]
    health["type"].value = orch.trim(health["type"].value)
    if health["type"].value:
        durations += [health["interval"], health["timeout"]]
    for duration in durations:
        duration.value = notes.parse(duration, orch.parse_duration, "value")
    if health["type"].value in ("http", "tcp") and not spec["ports"].value:
        notes.refuse("range", health.path, "uses the first container port, and `ports` has none")

    condition = spec["restart_policy"]["condition"]
    condition.value = orch.trim(condition.value).replace("on-failure", "on_failure")
    return spec


def _check_env(env: Field, notes: Notes) -> None:
    for name, entry in env.value.items():
        if not orch.trim(name):
            notes.refuse("required", entry.path, "needs a name")
        elif isinstance(entry.value, dict) and all(orch.trim(part.value) for part in entry.value.values()):
            notes.refuse("value", entry.path, "may have `value` or `secretRef`, not both")


def _constraints(labels: Field, notes: Notes) -> Field:
    constraints = []
    for key, label in labels.value.items():
        if not orch.trim(key):
            notes.refuse("required", label.path, "needs a name")
        parts = {"key": Field(key, label.path), "operator": Field("equals", label.path), "value": label}
        constraints.append(Field(parts, label.path))
    return Field(constraints, labels.path)


def _is_null(node: Node) -> bool:
    return node.plain and node.data() is None


def _decode(node: Node | None, shape: Shape, path: FieldPath, notes: Notes) -> Field:
    if node is not None and _is_null(node):
        node = None
    value: object
    if isinstance(shape, type):
        value = shape() if node is None else _scalar(node, shape, path, notes)
    elif isinstance(shape, list):
        items = node.value if node and _is_a(list, "a list", node, path, notes) else []
        value = [
            _decode(item, shape[0], (*path, index), notes)
            for index, item in enumerate(items)
            if isinstance(item, Node) and not _is_null(item)
        ]
    else:
        entries = node.value if node and _is_a(dict, "a mapping", node, path, notes) else {}
        assert isinstance(entries, dict)
        value = _mapping(entries, shape, path, notes)
    return Field(value, path, node is not None)


def _mapping(entries: dict[str, Node], shape: Shape, path: FieldPath, notes: Notes) -> dict[str, Field]:
    if isinstance(shape, str):
        return {
            key: _decode(
                node,
                _ENV_ENTRY if shape == "env" and isinstance(node.value, dict) else str,
                (*path, key),
                notes,
            )
            for key, node in entries.items()
        }
    for key in entries:
        if key not in shape:
            message = unknown_field_message((*path, key), list(shape))
            if shape is _ENV_ENTRY:
                # The key stays out: in `{user:password}` it is the value.
                complaint = f"orch ignores an unknown key in {field_name(path)!r}."
                notes.find(FIELD_IGNORED, (*path, key), complaint, "Write `value` or `secretRef`.")
            else:
                notes.refuse_with("unknown-field", (*path, key), message)
    return {
        _RENAMED.get(key) or _WORD_START.sub("_", key).lower(): _decode(
            entries.get(key), member, (*path, key), notes
        )
        for key, member in shape.items()
    }


def _is_a(kind: type, wanted: str, node: Node, path: FieldPath, notes: Notes) -> bool:
    if not isinstance(node.value, kind):
        _refuse_type(wanted, node, path, notes)
    return isinstance(node.value, kind)


def _refuse_type(wanted: str, node: Node, path: FieldPath, notes: Notes) -> None:
    if not isinstance(node.value, str):
        found = "a list" if isinstance(node.value, list) else "a mapping"
    elif path[:1] == ("env",) or not path:
        found = "text"
    else:
        found = quoted(node.value) if node.plain else f"the quoted text {quoted(node.value)}"
    notes.refuse("type", path, f"must be {wanted}, not {found}")


def _scalar(node: Node, kind: type, path: FieldPath, notes: Notes) -> object:
    text = node.value
    if isinstance(text, str):
        value = node.data()
        if kind is str:
            return text
        if kind is bool and (isinstance(value, bool) or text in BOOLEAN_WORDS):
            return BOOLEAN_WORDS.get(text, value)
        if kind is int and type(value) in (int, float) and abs(value) <= INT64_MAX:
            if not reads_as_written(text, int(value)):
                message = f"orch reads {field_name(path)} {quoted(text)} as {int(value)}."
                notes.find(NUMBER_MISREAD, path, message, "Write a whole number with no leading zero.")
            return int(value)
    wanted = {str: "text", bool: "true or false", int: "a whole number that fits in 64 bits"}[kind]
    _refuse_type(wanted, node, path, notes)
    return kind()
