"""Find, remove and look for the kinds of object that a run can leave in an engine."""

from collections.abc import Sequence
from contextlib import suppress
from urllib.parse import quote

from msgspec import field

from auditor.lab.errors import NotFoundError
from auditor.lab.owner import Found, Owner
from auditor.model.host import Endpoint, Host
from auditor.model.record import ObjectKind
from auditor.runtimes.docker.api import Query
from auditor.runtimes.docker.client import Engine
from auditor.runtimes.docker.identity import describe
from auditor.runtimes.docker.replies import Image, Reply

# In the order of removal: Swarm replaces a service's containers, and a container holds the rest.
_KINDS: tuple[ObjectKind, ...] = ("service", "container", "volume", "network", "image")

_REMOVAL_OPTIONS: dict[ObjectKind, Query] = {"container": {"force": 1, "v": 1}}
_ANONYMOUS_NAME_LENGTH = 64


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


def connect(endpoint: Endpoint, timeout: float) -> "DockerOwner":
    return DockerOwner(Engine(endpoint, timeout))


class DockerOwner(Owner):
    kinds = _KINDS
    watched_kinds = ("task",)

    def __init__(self, engine: Engine) -> None:
        self.engine = engine

    @property
    def host(self) -> Host:
        return self.engine.host

    def identity(self) -> str | None:
        return describe(self.engine.api).identity

    def close(self) -> None:
        self.engine.api.close()

    def listed(self, kind: ObjectKind, labels: Sequence[str] = ()) -> list[Found]:
        get = self.engine.api.get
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
                    for container in self.engine.containers(stopped_too=True, labels=labels)
                ]
            case "service":
                services = get("/services", list[_Service], query) if self.host.swarm_manager else []
                return [Found(kind, each.id, each.spec.name, each.spec.labels or {}) for each in services]
            case "network":
                networks = get("/networks", list[_Named], query)
                return [Found(kind, each.id, each.name, each.labels or {}) for each in networks]
            case "volume":
                volumes = get("/volumes", _Volumes, query).volumes or []
                return [Found(kind, each.name, each.name, each.labels or {}) for each in volumes]
            case _:
                images = get("/images/json", list[Image], query)
                return [
                    Found(kind, each.id, (each.repo_tags or [""])[0], _labels_of(self.engine, each))
                    for each in images
                ]

    def remove(self, kind: ObjectKind, object_id: str) -> None:
        with suppress(NotFoundError):
            self.engine.api.send("DELETE", _path(kind, object_id), _REMOVAL_OPTIONS.get(kind))

    def is_absent(self, kind: ObjectKind, object_id: str) -> bool:
        try:
            self.engine.api.send(
                "GET", _path(kind, object_id) + ("/json" if kind in ("container", "image") else "")
            )
        except NotFoundError:
            return True
        return False


def _labels_of(engine: Engine, image: Image) -> dict[str, str]:
    """Early releases of the containerd image store list no labels."""
    if image.labels:
        return image.labels
    try:
        config = engine.api.get(f"{_path('image', image.id)}/json", _ImageDetails).config
    except NotFoundError:
        return {}
    return (config and config.labels) or {}


def _path(kind: ObjectKind, object_id: str) -> str:
    return f"/{kind}s/{quote(object_id, safe=':')}"
