"""Resolve a project where its secrets are missing, as they are in a fresh checkout."""

import re
from collections.abc import Iterator
from typing import Any

from auditor.judge.catalogue.declarations import SECRETS_MISSING
from auditor.model.result import Finding
from auditor.naming import listed
from auditor.sources.compose import discovery
from auditor.sources.compose.config import RefusedError, resolve
from auditor.sources.compose.layers import Layers
from auditor.sources.compose.variables import may_stand_in, uses_in
from auditor.sources.documents import Node

_UNSET = re.compile(r'required variable (\w+) is missing|The \\?"(\w+)\\?" variable is not set')
_NO_ENV_FILE = re.compile(r"env file .* not found")
_VARIABLE = re.compile(r"\$\{?(\w+)")
# A service's fields that decide its amounts, its replicas or whether it runs.
_SIZING = ("cpu", "mem", "pids", "scale", "deploy", "profiles", "extends", "provider")
# What a field accepts, where that is not any word.
_STAND_INS = {"ports": "1", "expose": "1", "volumes": "/unset"}


def resolve_without_secrets(
    layers: Layers, refusal: RefusedError, *, needs_ports: bool
) -> tuple[Any, list[Finding]]:
    """Ask again while that mends what Compose refused. A variable that an amount depends on stays unset."""
    spare = _spare(layers, needs_ports)
    stand_ins: dict[str, str] = {}
    options: tuple[str, ...] = ()
    while True:
        unset = {"".join(match) for match in _UNSET.findall(refusal.words)} - stand_ins.keys()
        if unset & spare.keys():
            stand_ins |= {name: spare[name] for name in unset & spare.keys()}
        elif _NO_ENV_FILE.search(refusal.words) and not options:
            options = ("--no-env-resolution",)
        else:
            raise refusal
        try:
            resolved = resolve(layers.project, layers=layers, variables=stand_ins, options=options)
        except RefusedError as error:
            # An older Compose lacks the option, and its first words were the useful ones.
            refusal = refusal if "unknown flag" in error.words else error
        else:
            return resolved, list(_said(layers, sorted(stand_ins), bool(options)))


def _spare(layers: Layers, needs_ports: bool) -> dict[str, str]:
    """A stand-in for each variable that is written, and that nothing which we report depends on."""
    used: dict[str, set[str]] = {}
    for field, node in _fields(layers):
        for use in uses_in(node):
            used.setdefault(use.name, set()).add(field)
    deciding = (*_SIZING, "name", "include", *(("ports", "network_mode") if needs_ports else ()))
    needed = {name for name, fields in used.items() if any(each.startswith(deciding) for each in fields)}
    # An env file may make one variable of others, and of those above it only.
    for name, value in reversed(list(discovery.assignments(layers.env_files))):
        if name in needed or name.startswith("COMPOSE_"):
            needed.update(_VARIABLE.findall(value))
    return {
        name: next((text for field, text in _STAND_INS.items() if field in fields), "unset")
        for name, fields in used.items()
        if name not in needed and may_stand_in(name)
    }


def _fields(layers: Layers) -> Iterator[tuple[str, Node]]:
    """Those of every service, and each file's own, such as `name`. Labels bear on no amount."""
    for service in layers.service_names:
        for definition in layers.definitions(service):
            for field, node in _entries(definition.node):
                parts = _entries(node) if field == "deploy" else [(field, node)]
                yield from ((part if part == "labels" else field, inner) for part, inner in parts)
    for document in layers.all_documents:
        yield from ((field, node) for field, node in _entries(document.node) if field != "services")


def _entries(node: Node) -> list[tuple[str, Node]]:
    return list(node.value.items()) if isinstance(node.value, dict) else []


def _said(layers: Layers, variables: list[str], env_file: bool) -> Iterator[Finding]:
    if missing := [*variables, *(["an env_file"] if env_file else [])]:
        message = f"Missing here, and no limit depends on it: {listed(missing)}."
        yield SECRETS_MISSING(message, "Provide it where the project is deployed.", layers.first_file)
