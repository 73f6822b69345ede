"""Find, remove and look for the kinds of object that a run can leave in an engine."""

from collections.abc import Sequence
from contextlib import suppress
from typing import Literal, NamedTuple
from urllib.parse import quote

from msgspec import field

from auditor.lab.errors import NotFoundError
from auditor.runtimes.docker.api import Query
from auditor.runtimes.docker.client import Engine
from auditor.runtimes.docker.replies import Image, Reply

ListedKind = Literal["service", "container", "volume", "network", "image"]
# A Swarm task goes with its service. It can only be looked for.
Kind = Literal[ListedKind, "task"]
# In the order of removal: Swarm replaces a service's containers, and a container holds the rest.
KINDS: tuple[ListedKind, ...] = ("service", "container", "volume", "network", "image")

_REMOVAL_OPTIONS: dict[Kind, Query] = {"container": {"force": 1, "v": 1}}
_ANONYMOUS_NAME_LENGTH = 64


class Found(NamedTuple):
    kind: ListedKind
    id: str
    name: str
    labels: dict[str, str]
    # These have no labels, and go with their container.
    anonymous_volumes: tuple[str, ...] = ()
    # The ID of a container's image.
    image: str = ""

    def runs(self, image_id: str) -> bool:
        # Podman leaves out the algorithm in some replies.
        return bool(self.image) and self.image.removeprefix("sha256:") == image_id.removeprefix("sha256:")


class _Named(Reply, frozen=True):
    name: str = ""
    id: str = ""
    labels: dict[str, str] | None = None


class _Service(Reply, frozen=True):
    spec: _Named
    id: str = field(name="ID")


class _ImageDetails(Reply, frozen=True):
    config: _Named | None = None


class _Volumes(Reply, frozen=True):
    volumes: list[_Named] | None = None


def labelled(engine: Engine, kind: ListedKind, label: str) -> list[Found]:
    """The objects that have `label`, which is `KEY` or `KEY=VALUE`."""
    key, has_value, value = label.partition("=")
    # Removals follow from this list, so it does not rest on the engine, or a proxy, heeding the filter.
    return [
        found
        for found in listed(engine, kind, [label])
        if key in found.labels and (not has_value or found.labels[key] == value)
    ]


def listed(engine: Engine, kind: ListedKind, labels: Sequence[str] = ()) -> list[Found]:
    get = engine.api.get
    query: Query = {"filters": {"label": list(labels)} if labels else {}}
    match kind:
        case "container":
            return [
                Found(
                    kind,
                    container.id,
                    container.name,
                    container.labels or {},
                    tuple(
                        mount.name
                        for mount in container.mounts or ()
                        if mount.type == "volume" and len(mount.name) == _ANONYMOUS_NAME_LENGTH
                    ),
                    container.image_id,
                )
                for container in engine.containers(stopped_too=True, labels=labels)
            ]
        case "service":
            services = get("/services", list[_Service], query) if engine.host.swarm_manager else []
            return [Found(kind, each.id, each.spec.name, each.spec.labels or {}) for each in services]
        case "network":
            networks = get("/networks", list[_Named], query)
            return [Found(kind, each.id, each.name, each.labels or {}) for each in networks]
        case "volume":
            volumes = get("/volumes", _Volumes, query).volumes or []
            return [Found(kind, each.name, each.name, each.labels or {}) for each in volumes]
        case "image":
            images = get("/images/json", list[Image], query)
            return [
                Found(kind, each.id, (each.repo_tags or [""])[0], _labels_of(engine, each)) for each in images
            ]


def _labels_of(engine: Engine, image: Image) -> dict[str, str]:
    """Early releases of the containerd image store list no labels."""
    if image.labels:
        return image.labels
    try:
        config = engine.api.get(f"{_path('image', image.id)}/json", _ImageDetails).config
    except NotFoundError:
        return {}
    return (config and config.labels) or {}


def remove(engine: Engine, kind: Kind, object_id: str) -> None:
    with suppress(NotFoundError):
        engine.api.send("DELETE", _path(kind, object_id), _REMOVAL_OPTIONS.get(kind))


def is_absent(engine: Engine, kind: Kind, object_id: str) -> bool:
    """True only on the engine's own "not found". Any other failure is raised."""
    try:
        engine.api.send("GET", _path(kind, object_id) + ("/json" if kind in ("container", "image") else ""))
    except NotFoundError:
        return True
    return False


def _path(kind: Kind, object_id: str) -> str:
    return f"/{kind}s/{quote(object_id, safe=':')}"
