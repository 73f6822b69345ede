"""A container as a listing shows it, and what its deployer's labels say that it is."""

import re
import time
from typing import Literal, NamedTuple

from msgspec import Struct

from auditor.runtimes.docker.api import Query
from auditor.runtimes.docker.client import Engine
from auditor.runtimes.docker.replies import ListedContainer
from auditor.runtimes.docker.swarm.api import STACK_LABEL

COMPOSE = "com.docker.compose."
SWARM = "com.docker.swarm."
ORCH_SERVICE = "orch.service_id"
_PODMAN_COMPOSE = "io.podman.compose."

_LIVE = ("running", "paused", "restarting")
# A container that was created longer ago than this, and never started, is not starting.
_SECONDS_TO_START = 60


class Service(NamedTuple):
    deployer: Literal["compose", "swarm", "orch"]
    # A Compose project or a stack. Empty where there is none.
    project: str
    name: str

    def __str__(self) -> str:
        if self.deployer == "swarm":
            return f"{self.project}_{self.name}" if self.project else self.name
        return f"{self.project or self.deployer}/{self.name}"


class Sighting(Struct, frozen=True, kw_only=True):
    """Its labels are for matching and filtering. None of them reaches the record."""

    name: str
    labels: dict[str, str]
    container_id: str | None = None
    created: int = 0
    # It runs, or is about to.
    live: bool = True
    # It exited with status 0.
    succeeded: bool = False
    service: Service | None = None
    # Compose's container number or Swarm's slot, which outlast the container.
    number: int | None = None


class _Listed(ListedContainer, frozen=True):
    created: int = 0
    status: str = ""


def list_containers(engine: Engine, *, stopped_too: bool) -> list[Sighting]:
    query: Query = {"all": 1}
    # Podman refuses a filter with a state that it does not have.
    if not stopped_too and engine.host.product == "docker":
        query = {"all": 1, "filters": {"status": [*_LIVE, "created"]}}
    recently = time.time() - _SECONDS_TO_START
    return [
        sighting_of(
            each.name,
            each.labels or {},
            each.id,
            each.created,
            live=each.state in _LIVE or (each.state == "created" and each.created > recently),
            succeeded=each.status.startswith("Exited (0)"),
        )
        for each in engine.api.get("/containers/json", list[_Listed], query)
    ]


def sighting_of(
    name: str,
    labels: dict[str, str],
    container_id: str | None = None,
    created: int = 0,
    *,
    live: bool = True,
    succeeded: bool = False,
) -> Sighting:
    service, digits = _service_and_number(name, labels)
    number = int(digits) if digits.isdecimal() and len(digits) < 10 else 0
    return Sighting(
        name=name,
        labels=labels,
        container_id=container_id,
        # A global service's tasks then go by name, which has the node's ID, and so keep their order.
        created=0 if service and service.deployer == "swarm" else created,
        live=live,
        succeeded=succeeded,
        service=service,
        number=number or None,
    )


def _service_and_number(container: str, labels: dict[str, str]) -> tuple[Service | None, str]:
    if name := labels.get(f"{SWARM}service.name"):
        stack = labels.get(STACK_LABEL, "")
        slot = labels.get(f"{SWARM}task.name", "").removeprefix(f"{name}.").partition(".")[0]
        if stack and name.startswith(f"{stack}_"):
            return Service("swarm", stack, name.removeprefix(f"{stack}_")), slot
        return Service("swarm", "", name), slot
    if service_id := labels.get(ORCH_SERVICE):
        return Service("orch", "", service_id), ""
    project, name = labels.get(f"{COMPOSE}project"), labels.get(f"{COMPOSE}service")
    number = labels.get(f"{COMPOSE}container-number", "")
    if podman_project := labels.get(f"{_PODMAN_COMPOSE}project"):
        named = re.fullmatch(rf"{re.escape(podman_project)}[-_](.+)[-_](\d+)", container)
        project = project or podman_project
        name = name or labels.get(f"{_PODMAN_COMPOSE}service") or (named[1] if named else None)
        number = number or (named[2] if named else "")
    # Compose puts its project, service and version on images that it builds, whoever then runs them.
    inherited = f"{COMPOSE}version" in labels and not number
    if project and name and not inherited and labels.get(f"{COMPOSE}oneoff", "").lower() != "true":
        return Service("compose", project, name), number
    return None, ""
