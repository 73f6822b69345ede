"""One object's data as its type, with every mistake in it and not only the first."""

from functools import cache
from types import NoneType, UnionType
from typing import Annotated, Any, Literal, Union, get_args, get_origin

import msgspec

from auditor.judge.catalogue.declarations import (
    KUBERNETES_SIZE_IN_DOUBT,
    KUBERNETES_UNKNOWN_FIELD,
    NUMBER_MISREAD,
)
from auditor.kubeapi.kinds import ControllerSpec
from auditor.kubeapi.objects import Object, Part, PodContainer, Requirements, decode_quantity
from auditor.model.resources import CORE_RESOURCES
from auditor.model.result import Finding, Problem
from auditor.sources.documents import Document
from auditor.sources.kubernetes.fields import CONTROLLER_FIELDS, SIZING_FIELDS, UNREAD_FIELDS
from auditor.sources.problems import FieldPath, closest, field_name, unknown_field_message
from auditor.sources.yaml_tree import BOOLEAN_WORDS, reads_as_written
from auditor.units.errors import QuantityError, QuantityRangeError, quoted
from auditor.units.kubernetes import Quantity

# How alike a name must be to a known one to be a slip. `restartPolicyRules` was once new, and is just under.
_TYPO_LIKENESS = 0.85
_TYPE_NAMES = {
    dict: "a mapping",
    list: "a list",
    str: "text",
    int: "a whole number",
    float: "a number",
    bool: "true or false",
}


@cache
def fields_of(shape: type[Part]) -> dict[str, tuple[str, Any]]:
    """By written name: the attribute and its type."""
    types = {
        name: hint
        for base in reversed(shape.__mro__)
        for name, hint in getattr(base, "__annotations__", {}).items()
    }
    names = zip(shape.__struct_encode_fields__, shape.__struct_fields__, strict=True)
    return {written: (name, types[name]) for written, name in names}


@cache
def _required_names(shape: type[Part]) -> list[str]:
    first = len(shape.__struct_fields__) - len(shape.__struct_defaults__)
    defaults = (msgspec.NODEFAULT,) * first + shape.__struct_defaults__
    pairs = zip(shape.__struct_encode_fields__, defaults, strict=True)
    return [written for written, default in pairs if default is msgspec.NODEFAULT]


@cache
def _taken_apart(hint: Any) -> tuple[Any, Any, Any, Any]:
    """The type without `| None`; that without its constraints; and a collection's own type and its items'."""
    if get_origin(hint) in (Union, UnionType) and get_args(hint)[1:] == (NoneType,):
        hint = get_args(hint)[0]
    bare = get_args(hint)[0] if get_origin(hint) is Annotated else hint
    collection = get_origin(bare)
    return hint, bare, collection, get_args(bare)[collection is dict] if collection else None


@cache
def _known_names(shape: type[Part], kind: str) -> dict[str, None]:
    if shape is ControllerSpec:
        return dict.fromkeys(CONTROLLER_FIELDS[kind].split())
    return dict.fromkeys([*fields_of(shape), *UNREAD_FIELDS[shape].split()] if shape in UNREAD_FIELDS else [])


class Decoder:
    """Decodes the object at `root` in a document. Whatever returns None has added to `problems`."""

    def __init__(
        self, document: Document, root: FieldPath, kind: str, *, check_names: bool, as_meant: bool = False
    ) -> None:
        self.problems: list[Problem] = []
        self.findings: list[Finding] = []
        # By a container's path: the key that was read as it was meant.
        self.misspelt: dict[FieldPath, str] = {}
        self._as_meant = as_meant
        self._document = document
        self._root = root
        self._kind = kind
        self._check_names = check_names

    def decode(self, data: Any, shape: type[Object]) -> Object | None:
        decoded: Object | None = self._part(data, shape, self._root)
        return decoded

    def _value(self, data: Any, hint: Any, path: FieldPath) -> Any:
        if hint is str and type(data) is str and data not in BOOLEAN_WORDS:
            return data
        if type(data) is int:
            self._check_octal(data, path)
        if hint is Quantity:
            return self._quantity(data, path)
        hint, bare, collection, item_hint = _taken_apart(hint)
        if collection is tuple:
            if not isinstance(data, list):
                return self._wrong_type(data, list, path)
            if not data and bare is not hint:
                self._refuse("required", "needs at least one entry.", path)
            items = enumerate(data)
            return tuple(self._value(item, item_hint, (*path, at)) for at, item in items if item is not None)
        if collection is dict:
            if not isinstance(data, dict):
                return self._wrong_type(data, dict, path)
            # `kubectl apply` drops an entry that has no value.
            entries = data.items()
            return {at: self._value(item, item_hint, (*path, at)) for at, item in entries if item is not None}
        if isinstance(bare, type) and issubclass(bare, Part):
            return self._part(data, bare, path)
        return self._scalar(data, hint, bare, path)

    def _part(self, data: Any, shape: type[Part], path: FieldPath) -> Any:
        if not isinstance(data, dict):
            return self._wrong_type(data, dict, path)
        if self._as_meant and shape is PodContainer:
            data = self._respelt(data, "resources", path, path)
            if isinstance(inner := data.get("resources"), dict):
                data = data | {"resources": self._respelt(inner, "limits", (*path, "resources"), path)}
        before = len(self.problems)
        fields, values, meant = fields_of(shape), {}, []
        known = _known_names(shape, self._kind) if self._check_names else None
        for written, value in data.items():
            if known and written not in known:
                meant.append(self._unknown(shape, data, list(known), (*path, written)))
            if value is not None and written in fields:
                name, hint = fields[written]
                values[name] = self._value(value, hint, (*path, written))
        for written in _required_names(shape):
            if data.get(written) is None and written not in meant:
                self._refuse("required", "is required.", (*path, written))
        return shape(**values) if len(self.problems) == before else None

    def _respelt(
        self, data: dict[str, Any], meant: str, path: FieldPath, container: FieldPath
    ) -> dict[str, Any]:
        key = None if meant in data else closest(meant, map(str, data), _TYPO_LIKENESS)
        if key is None:
            return data
        self.misspelt[container] = key
        self.findings.append(
            KUBERNETES_SIZE_IN_DOUBT(
                f"{field_name((*path, key))} is not a field, and was read here as {meant!r}. Kubernetes"
                " refuses it, or drops it where validation is off.",
                f"Write {meant!r}.",
                self._document.file,
                self._document.line(*path, key),
            )
        )
        return {meant if name == key else name: value for name, value in data.items()}

    def _unknown(
        self, shape: type[Part], data: dict[str, Any], known: list[str], path: FieldPath
    ) -> str | None:
        """Returns the field that was meant, so that it is not reported as missing too."""
        key = str(path[-1])
        meant = closest(key, known)
        if key in SIZING_FIELDS:
            message = f"Unknown field {field_name(path)!r}. A {self._kind} has no {key!r} at this level."
            self.problems.append(
                self._document.problem("unknown-field", f"{message} Check its indentation.", *path)
            )
        elif closest(key, known, _TYPO_LIKENESS) or (shape is Requirements and _holds_amounts(data[key])):
            self.problems.append(
                self._document.problem("unknown-field", unknown_field_message(path, known), *path)
            )
        else:
            # A later Kubernetes may have it, so the audit goes on. It cannot pass if a size may be lost.
            message = (
                f"{field_name(path)} is not a field in Kubernetes 1.34, which refuses this {self._kind}."
            )
            place = self._document.file, self._document.line(*path)
            fix = "Remove or move it, unless your cluster is newer and has that field."
            if meant:
                fix = f"Did you mean {meant!r}? {fix}"
            if meant in SIZING_FIELDS and meant not in data:
                self.findings.append(KUBERNETES_SIZE_IN_DOUBT(message, fix, *place))
            else:
                self.findings.append(KUBERNETES_UNKNOWN_FIELD(message, fix, *place))
            return None
        return meant

    def _check_octal(self, number: int, path: FieldPath) -> None:
        node = None if self._document.is_json else self._document.node.get(*path)
        if node and not reads_as_written(str(node.value), number):
            self.findings.append(
                NUMBER_MISREAD(
                    f"kubectl reads {field_name(path)} {quoted(str(node.value))} as octal: {number}.",
                    "Remove the leading zero.",
                    self._document.file,
                    node.line,
                    resource=str(path[-1]) if path[-1] in CORE_RESOURCES else None,
                )
            )

    def _quantity(self, data: Any, path: FieldPath) -> Quantity | None:
        if isinstance(data, dict | list | bool):
            self._refuse("type", f"must be a quantity, such as 500m or 128Mi, and is {_shown(data)}.", path)
            return None
        try:
            return decode_quantity(Quantity, data)
        except QuantityError as error:
            category = "range" if isinstance(error, QuantityRangeError) else "quantity"
            self.problems.append(self._document.problem(category, f"{field_name(path)}: {error}", *path))
            return None

    def _scalar(self, data: Any, hint: Any, bare: Any, path: FieldPath) -> Any:
        if isinstance(data, str) and data in BOOLEAN_WORDS and self._is_unquoted(path):
            if bare is not bool:
                return self._refuse("type", f"is {data}, which kubectl reads as a boolean. Quote it.", path)
            data = BOOLEAN_WORDS[data]
        if isinstance(data, float) and data.is_integer() and bare is not str:
            data = int(data)
        if bare in _TYPE_NAMES and type(data) is not bare:
            return self._wrong_type(data, bare, path)
        if bare is hint and bare in _TYPE_NAMES:
            return data
        try:
            return msgspec.convert(data, hint)
        except msgspec.ValidationError as error:
            if get_origin(hint) is Literal:
                choices = ", ".join(filter(None, get_args(hint)))
                return self._refuse("value", f"is {_shown(data)}, and must be one of {choices}.", path)
            if bare is int:
                bounds = get_args(hint)[1]
                return self._refuse("range", f"is {data}, and must be from {bounds.ge} to {bounds.le}.", path)
            return self._refuse("type", f"is {_shown(data)}. {error}.", path)

    def _is_unquoted(self, path: FieldPath) -> bool:
        node = None if self._document.is_json else self._document.node.get(*path)
        return node is not None and node.plain

    def _wrong_type(self, data: Any, wanted: type, path: FieldPath) -> Any:
        advice = " Quote it." if wanted is str and not isinstance(data, dict | list) else ""
        return self._refuse("type", f"must be {_TYPE_NAMES[wanted]}, and is {_shown(data)}.{advice}", path)

    def _refuse(self, category: str, predicate: str, path: FieldPath) -> Any:
        self.problems.append(self._document.problem(category, f"{field_name(path)} {predicate}", *path))


def _holds_amounts(data: Any) -> bool:
    if isinstance(data, dict):
        return not data.keys().isdisjoint(CORE_RESOURCES)
    return not isinstance(data, list)


def _shown(data: Any) -> str:
    if isinstance(data, dict | list):
        return _TYPE_NAMES[type(data)]
    return msgspec.json.encode(data).decode()[:60]
