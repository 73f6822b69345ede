"""Which dialect a document is in."""

import re
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

from auditor.model.workload import Dialect
from auditor.sources.documents import Document, SourceFile
from auditor.sources.files import start_of
from auditor.sources.folders import HCL_SUFFIXES, SUFFIXES
from auditor.sources.problems import closest
from auditor.sources.rendering import is_kustomization

_ORCH_KEYS = {"name", "image", "replicas", "resources", "ports", "env", "healthcheck", "restart", "placement"}
_ORCH_KEYS |= {"imagePullSecret", "stateful", "securityContext", "autoscaling", "routes"}
_COMPOSE_KEYS = {"name", "version", "services", "include", "networks", "volumes", "secrets", "configs"}
_SERVICE_KEYS = (
    "image",
    "build",
    "extends",
    "provider",
    "deploy",
    "scale",
    "environment",
    "ports",
    "volumes",
)
_LIMIT_PREFIXES = ("cpu", "mem", "pids_")
_JOB_BLOCK = re.compile(rb'^[ \t]*job[ \t]+("[^\n]*"|[\w-]+)[ \t]*\{', re.MULTILINE)


def _has(data: Any, *keys: str) -> bool:
    return isinstance(data, dict) and not data.keys().isdisjoint(keys)


def is_orch_service(data: Any) -> bool:
    """A request to create a service, or stored services as orch's CLI and server print them."""
    if isinstance(data, list):
        return all(_has(item, "spec") for item in data)
    return isinstance(data, dict) and (
        any(key.lower() == "spec" for key in data)
        or _has(data.get("service"), "spec")
        or (isinstance(data.get("services"), list) and all(_has(item, "spec") for item in data["services"]))
    )


def _is_kubernetes(data: Any) -> bool:
    return _has(data, "kind") or (_has(data, "apiVersion", "metadata") and _has(data, "spec", "items"))


def _is_nomad(data: Any) -> bool:
    """Bare, as the API gives a job, or wrapped, as it takes one. Go takes a key in any case."""
    keys = {key.lower(): value for key, value in data.items()} if isinstance(data, dict) else {}
    return "taskgroups" in keys or ("job" in keys and _is_nomad(keys["job"]))


def is_hcl(source: SourceFile, forced: Dialect | None) -> bool:
    """Whether it is for Nomad to parse. YAML and scripts may hold a job as text."""
    name, start = source.name.lower(), start_of(source.data)
    if forced not in (None, "nomad") or name.endswith(SUFFIXES) or start.lstrip().startswith((b"{", b"#!")):
        return False
    if not source.listed and (forced or name.endswith(HCL_SUFFIXES)):
        return True
    if name.endswith(HCL_SUFFIXES):
        return any(_JOB_BLOCK.search(text) and b"task" in text for text in (start, source.data))
    return any(block[0].startswith(b"job") for block in _JOB_BLOCK.finditer(start))


def _is_compose(data: Any) -> bool:
    if is_orch_service(data) or _has(data, "image", "containerDefinitions"):
        return False
    return _has(data, "services", "include", "networks", "volumes", "secrets", "configs")


def _is_orch(data: Any) -> bool:
    return is_orch_service(data) or (
        _has(data, "name", "image", "replicas", "resources") and not _has(data, "apiVersion")
    )


def _is_surely_kubernetes(document: Document) -> bool:
    return _has(document.data, "apiVersion", "metadata", "spec", "items")


def _is_surely_compose(document: Document) -> bool:
    data, services = document.data, document.data.get("services")
    if Path(document.file).name.lower().startswith(("compose.", "compose-", "docker-compose")):
        return True
    if isinstance(services, dict):
        keys = (key for service in services.values() if isinstance(service, dict) for key in service)
        if document.is_json:
            # Compose is seldom written so, and other JSON often has services with ports or memory.
            return not {"image", "build", "extends"}.isdisjoint(keys)
        return any(key in _SERVICE_KEYS or key.startswith(_LIMIT_PREFIXES) for key in keys)
    return "include" in data and not document.is_json and data.keys() <= _COMPOSE_KEYS


def _is_surely_orch(document: Document) -> bool:
    data = document.data
    if is_orch_service(data):
        return True
    marks = ("name" in data) + isinstance(data.get("image"), str)
    mostly = not document.is_json and 2 * len(data.keys() & _ORCH_KEYS) > len(data)
    if marks < 2:
        return marks == 1 and mostly
    # A site's settings may have a name and an image too, among keys that are nothing like orch's.
    others = data.keys() - {"name", "image"}
    return not others or any(closest(key, _ORCH_KEYS - {"name", "image"}, 0.8) for key in others)


def _is_surely_nomad(document: Document) -> bool:
    """Other schedulers have task groups too, and no drivers."""
    return document.is_json and re.search(rb'(?i)"driver"\s*:', document.text) is not None


class _Marks(NamedTuple):
    of_any_file: Callable[[Any], bool]
    # A folder also holds other tools' files, such as package.json or a chart's values, with the same keys.
    of_a_listed_file: Callable[[Document], bool]


# The first that recognises a document takes it.
_MARKS: dict[Dialect, _Marks] = {
    "kubernetes": _Marks(_is_kubernetes, _is_surely_kubernetes),
    "nomad": _Marks(_is_nomad, _is_surely_nomad),
    "compose": _Marks(_is_compose, _is_surely_compose),
    "orch": _Marks(_is_orch, _is_surely_orch),
}


def recognise(document: Document) -> Dialect | None:
    if document.source.listed and is_kustomization(document):
        return "kubernetes" if "kind" in document.data else None
    for dialect, marks in _MARKS.items():
        if marks.of_any_file(document.data):
            return dialect if not document.source.listed or marks.of_a_listed_file(document) else None
    return None
