"""Calls on an engine's images."""

from urllib.parse import quote

import msgspec

from auditor.lab.errors import EngineError, NotFoundError
from auditor.privacy import without_credentials
from auditor.runtimes.docker.api import Query
from auditor.runtimes.docker.client import Engine
from auditor.runtimes.docker.replies import Image

_PULL_TIMEOUT = 300.0


class _Failure(msgspec.Struct):
    message: str = "it gave no reason"


class _Progress(msgspec.Struct, rename="camel"):
    # The plain `error` beside it is deprecated, and new engines may leave it out.
    error_detail: _Failure | None = None


def find(engine: Engine, reference: str) -> Image | None:
    try:
        return engine.api.get(f"/images/{quote(reference, safe=':/@')}/json", Image)
    except NotFoundError:
        return None


def tagged(engine: Engine, repository: str) -> list[Image]:
    return engine.api.get("/images/json", list[Image], {"filters": {"reference": [repository]}})


def import_archive(engine: Engine, archive: bytes, reference: str, label: str) -> Image:
    query = {"fromSrc": "-", "repo": reference, "changes": f"LABEL {label}"}
    return _create(engine, reference, query, archive, None)


def pull(engine: Engine, reference: str) -> Image:
    # Without a tag, the engine pulls every tag.
    versioned = reference if ":" in reference.rpartition("/")[2] else f"{reference}:latest"
    return _create(engine, versioned, {"fromImage": versioned}, None, _PULL_TIMEOUT)


def _create(engine: Engine, reference: str, query: Query, body: bytes | None, timeout: float | None) -> Image:
    # A failure after the first byte comes inside a reply of status 200.
    for line in engine.api.send("POST", "/images/create", query, body, timeout).splitlines():
        if line.strip() and (error := engine.api.decode(line, _Progress).error_detail):
            message = f"The engine could not get the image {reference}: {error.message}"
            raise EngineError(without_credentials(message))
    image = find(engine, reference)
    if image is None:
        raise EngineError(f"The engine accepted the image {reference}, but does not have it.")
    return image
