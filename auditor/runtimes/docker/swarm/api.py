"""Calls on a Swarm manager: its services, tasks and nodes."""

from collections.abc import Mapping, Sequence
from typing import Any

from msgspec import field, structs

from auditor.runtimes.docker.api import Query
from auditor.runtimes.docker.client import Engine
from auditor.runtimes.docker.identity import describe
from auditor.runtimes.docker.replies import Reply
from auditor.runtimes.docker.swarm.objects import Node, Service, Task


class _CreatedService(Reply, frozen=True):
    id: str = field(name="ID")


def become_manager(engine: Engine) -> None:
    """Make a Swarm of this one engine, listening on loopback. Only ever for a throwaway engine."""
    engine.api.send(
        "POST", "/swarm/init", body={"ListenAddr": "127.0.0.1:2377", "AdvertiseAddr": "127.0.0.1"}
    )
    engine.host = structs.replace(describe(engine.api), private=engine.host.private)


def nodes(engine: Engine) -> list[Node]:
    return engine.api.get("/nodes", list[Node])


def services(engine: Engine, labels: Sequence[str] = ()) -> list[Service]:
    return engine.api.get("/services", list[Service], _filter("label", labels))


def tasks(engine: Engine, service_ids: Sequence[str] = ()) -> list[Task]:
    """Those of every service, where none is named."""
    return engine.api.get("/tasks", list[Task], _filter("service", service_ids))


def create_service(engine: Engine, spec: Mapping[str, Any]) -> str:
    return engine.api.post("/services/create", _CreatedService, spec).id


def _filter(name: str, values: Sequence[str]) -> Query:
    return {"filters": {name: list(values)}} if values else {}
