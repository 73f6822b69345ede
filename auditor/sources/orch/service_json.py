"""The JSON that orch's server takes, and the stored services that it prints."""

import json
from collections.abc import Iterator
from typing import Any

from auditor.judge.catalogue.declarations import CPU_READ_AS_MILLICORES, FIELD_IGNORED, KEY_REPEATED
from auditor.sources.documents import Document
from auditor.sources.orch import rules
from auditor.sources.orch.amounts import millicores_of_text
from auditor.sources.orch.fields import Field, Notes, Shape
from auditor.sources.problems import FieldPath, closest, field_name, unknown_field_message
from auditor.units import docker, orch
from auditor.units.errors import INT64_MAX, quoted

MAX_REQUEST_BYTES = 1 << 20

_AMOUNTS = {"cpu": "cpu", "memory": "memory"}
_SPEC: Shape = {
    **dict.fromkeys(("name", "image", "image_pull_secret"), str),
    "replicas": int,
    "stateful": bool,
    "resource_requirements": {"requests": _AMOUNTS, "limits": _AMOUNTS},
    "ports": [{"name": str, "protocol": str, "container_port": int, "published_port": int}],
    "placement_constraints": [{"key": str, "operator": str, "value": str}],
    "env": "env",
    "secret_refs": [{"name": str, "key": str, "env": str}],
    "security_context": {
        "user": str,
        **dict.fromkeys(("read_only_root_filesystem", "privileged", "host_network", "host_pid"), bool),
        "cap_add": [str],
        "cap_drop": [str],
        "host_path_mounts": [{"host_path": str, "container_path": str, "read_only": bool}],
    },
    "autoscaling": {
        "enabled": bool,
        **dict.fromkeys(("min_replicas", "max_replicas", "target_cpu_utilization"), int),
        **dict.fromkeys(("cooldown", "stabilization_window"), int),
    },
    "healthcheck": {
        **dict.fromkeys(("type", "scheme", "path"), str),
        **dict.fromkeys(("port", "interval", "timeout", "healthy_threshold", "unhealthy_threshold"), int),
    },
    "restart_policy": {"condition": str, "max_attempts": int},
    "routes": [{"host": str, "path_prefix": str, "port": int, "tls": bool}],
    "volume_claims": [{"claim": str, "target": str, "read_only": bool}],
    "image_metadata": {
        **dict.fromkeys(("requested_image", "digest", "registry", "name", "tag"), str),
        "pinned": bool,
    },
}
_REQUEST = {"spec": _SPEC}
_STORED = {"id": str, "namespace": str, "status": str, "spec": _SPEC}


class _Number(str):
    """A number's own spelling: to orch, `2.0` is not an integer."""


def services(document: Document) -> Iterator[tuple[Field, Notes]]:
    """Each has a `spec`. A stored one also has an `id`, a `namespace` and a `status`."""
    # Objects become tuples of pairs, since orch matches keys in any case and lets them repeat.
    root = json.loads(document.text, object_pairs_hook=tuple, parse_int=_Number, parse_float=_Number)
    path: FieldPath = ()
    for wrapper in ("service", "services"):
        if isinstance(root, tuple) and len(root) == 1 and root[0][0] == wrapper:
            path, root = (wrapper,), root[0][1]
    listed = isinstance(root, list)
    for index, item in enumerate(root if listed else [root]):
        notes = Notes(document)
        stored = listed or bool(path) or "id" in document.data
        decoder = _Decoder(notes, stored)
        service = decoder.decode(item, _STORED if stored else _REQUEST, (*path, index) if listed else path)
        if not stored and len(document.text) > MAX_REQUEST_BYTES:
            notes.refuse("limit", (), "is over the 1 MiB that orch accepts")
        rules.check_basics(service["spec"], notes)
        rules.check_routes(service["spec"]["routes"], notes)
        rules.check_json_only(service["spec"], notes)
        yield service, notes


class _Decoder:
    def __init__(self, notes: Notes, stored: bool) -> None:
        self._notes = notes
        # The server has accepted a stored service, so a field that we do not know is not its author's slip.
        self._stored = stored

    def decode(self, raw: Any, shape: Shape, path: FieldPath) -> Field:
        value: object
        if shape in ("cpu", "memory"):
            value = 0 if raw is None else self._amount(Field(raw, path), shape)
        elif isinstance(shape, type):
            value = shape() if raw is None else self._scalar(raw, shape, path)
        elif isinstance(shape, list):
            items = self._container(raw, list, path)
            value = [self.decode(item, shape[0], (*path, index)) for index, item in enumerate(items)]
        elif shape == "env":
            value = {
                key: self.decode(item, str, (*path, key)) for key, item in self._container(raw, tuple, path)
            }
        else:
            value = self._object(self._container(raw, tuple, path), shape, path)
        return Field(value, path, raw is not None)

    def _container(self, raw: Any, kind: type, path: FieldPath) -> Any:
        if raw is not None and not isinstance(raw, kind):
            self._refuse("type", "a list" if kind is list else "an object", raw, path)
        return raw if isinstance(raw, kind) else ()

    def _object(self, pairs: tuple[tuple[str, Any], ...], shape: Shape, path: FieldPath) -> dict[str, Field]:
        found: dict[str, tuple[str, Any]] = {}
        for key, raw in pairs:
            name = key.casefold()
            if name not in shape:
                self._unknown((*path, key), shape)
                continue
            if name in found:
                self._repeated((*path, key), raw)
            found[name] = (key, raw)
        fields = {}
        for name, member in shape.items():
            key, raw = found.get(name, (name, None))
            fields[name] = self.decode(raw, member, (*path, key))
        return fields

    def _unknown(self, path: FieldPath, shape: Shape) -> None:
        if shape is _AMOUNTS:
            meant = closest(str(path[-1]), shape)
            self._notes.find(
                FIELD_IGNORED,
                path,
                f"orch ignores {field_name(path[-2:])!r}, so the amount written there is never applied.",
                f'Write "{meant}".' if meant else 'Remove it: orch has only "cpu" and "memory".',
                "error" if str(path[-2]).casefold() == "limits" else None,
            )
        elif not self._stored:
            self._notes.refuse_with("unknown-field", path, unknown_field_message(path, list(shape)))

    def _repeated(self, path: FieldPath, raw: Any) -> None:
        if isinstance(raw, str | bool):
            message = f"{field_name(path)} is repeated, and orch keeps the last value."
            self._notes.find(KEY_REPEATED, path, message, "Remove all but one.")
        else:
            self._notes.refuse("duplicate-key", path, "is repeated, and orch would blend the two values")

    def _scalar(self, raw: Any, kind: type, path: FieldPath) -> object:
        if kind is int and (number := _integer(raw)) is not None:
            return number
        if type(raw) is kind:
            return raw
        self._refuse("type", {str: "a string", bool: "true or false", int: "an integer"}[kind], raw, path)
        return kind()

    def _amount(self, field: Field, resource: str) -> int:
        raw, notes = field.value, self._notes
        if type(raw) is str:
            return (
                millicores_of_text(field, notes)
                if resource == "cpu"
                else notes.parse(field, orch.parse_memory)
            )
        amount = _whole_float(raw) if resource == "cpu" else _integer(raw)
        if amount is None or amount <= 0:
            unit, example = ("millicores", '"0.25"') if resource == "cpu" else ("bytes", '"128Mi"')
            wanted = f"a whole number of {unit} above zero, or a string such as {example}"
            self._refuse("quantity", wanted, raw, field.path)
            return 0
        if resource == "cpu" and amount * orch.NANO_CPUS_PER_MILLICORE < docker.MINIMUM_NANO_CPUS:
            message = f"orch reads the number {amount} as {amount}m: only a string counts cores."
            notes.find(CPU_READ_AS_MILLICORES, field.path, message, f'Write "{amount}" if cores are meant.')
        return amount

    def _refuse(self, category: str, wanted: str, raw: Any, path: FieldPath) -> None:
        if isinstance(raw, tuple | list):
            found = "a list" if isinstance(raw, list) else "an object"
        elif any(str(step).casefold() == "env" for step in path):
            found = "a plain value of another type"
        elif isinstance(raw, bool):
            found = json.dumps(raw)
        else:
            found = f"the {'number' if isinstance(raw, _Number) else 'string'} {quoted(raw)}"
        self._notes.refuse(category, path, f"must be {wanted}, not {found}")


def _integer(raw: Any) -> int | None:
    if isinstance(raw, _Number) and raw.lstrip("-").isdigit() and len(raw) <= 20:
        return int(raw) if abs(int(raw)) <= INT64_MAX else None
    return None


def _whole_float(raw: Any) -> int | None:
    """orch passes a CPU number through a binary float."""
    if isinstance(raw, _Number) and float(raw).is_integer() and float(raw) <= INT64_MAX:
        return int(float(raw))
    return None
