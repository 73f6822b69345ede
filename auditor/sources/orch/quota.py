"""The state of an orch quota review: `orch quota get`, and `orch service ls`, as JSON."""

from collections.abc import Sequence
from typing import Annotated

import msgspec
from msgspec import Meta, Struct, structs

from auditor.model.quota import OrchState
from auditor.model.result import InputError, Problem
from auditor.model.workload import Workload
from auditor.sources.dialects import is_orch_service, recognise
from auditor.sources.documents import Document, SourceFile, convert, documents
from auditor.sources.orch import reader
from auditor.units.errors import INT64_MAX

_Amount = Annotated[int, Meta(ge=0, le=INT64_MAX)]
_EXPECTED = "the JSON of `orch quota get` or of `orch service ls`"


class _Usage(Struct, frozen=True):
    """In the order in which orch checks them."""

    services: _Amount = 0
    replicas: _Amount = 0
    cpu_millicores: _Amount = 0
    memory_bytes: _Amount = 0
    public_ports: _Amount = 0
    secrets: _Amount = 0
    registry_credentials: _Amount = 0


class _Quota(Struct, frozen=True, forbid_unknown_fields=True):
    namespace: str = ""
    max_services: _Amount = 0
    max_replicas: _Amount = 0
    max_cpu_millicores: _Amount = 0
    max_memory_bytes: _Amount = 0
    max_public_ports: _Amount = 0
    max_secrets: _Amount = 0
    max_registry_credentials: _Amount = 0
    created_at: str = ""
    updated_at: str = ""


class _Reply(Struct, frozen=True):
    quota: _Quota
    usage: _Usage | None = None


def read_state(sources: Sequence[SourceFile], namespace: str | None) -> OrchState:
    replies: list[tuple[Document, _Reply]] = []
    listings: list[Document] = []
    for source in sources:
        for document in documents(source):
            keys = document.data.keys() if isinstance(document.data, dict) else ()
            if "quota" in keys:
                replies.append((document, convert(document, _Reply)))
            elif any(key.startswith("max_") for key in keys):
                replies.append((document, _Reply(convert(document, _Quota))))
            elif recognise(document) == "orch":
                listings.append(document)
            else:
                raise InputError(
                    document.problem("type", f"The candidate is for orch, so expected {_EXPECTED}.")
                )
    if not replies:
        raise InputError(Problem("required", "The state has no quota. Add `orch quota get --output json`."))
    if len(replies) > 1:
        raise InputError(
            replies[1][0].problem("value", "The state has a quota already, and a namespace has one.")
        )
    document, reply = replies[0]
    if namespace and reply.quota.namespace not in ("", namespace):
        raise InputError(
            document.problem("value", f"This quota is of {reply.quota.namespace!r}, not {namespace!r}.")
        )
    namespace = reply.quota.namespace or namespace
    services = [service for listing in listings for service in _services(listing)]
    namespace = (
        namespace
        or next((service.name.rpartition("/")[0] for service in services if service.service_id), "")
        or "default"
    )
    return OrchState(
        namespace,
        {key: getattr(reply.quota, f"max_{key}") for key in _Usage.__struct_fields__},
        structs.asdict(reply.usage) if reply.usage else None,
        _within(namespace, services) if listings else None,
    )


def _services(listing: Document) -> tuple[Workload, ...]:
    """A service that is being deleted is no workload any more, but it still counts against the quota."""
    data = listing.data
    stored = data.get("services", [data.get("service", data)]) if isinstance(data, dict) else data
    if is_orch_service(data) and any(item.get("status") == "deleting" for item in stored):
        counted = [item | {"status": "active"} for item in stored if item.get("status") != "deleted"]
        listing = Document(listing.source, counted, text=msgspec.json.encode(counted))
    return reader.read([listing]).workloads


def _within(namespace: str, services: Sequence[Workload]) -> tuple[Workload, ...]:
    """The reader puts a stored service's namespace before its name, unless it is `default`."""
    prefix = "" if namespace == "default" else f"{namespace}/"
    return tuple(
        structs.replace(service, name=service.name.removeprefix(prefix))
        for service in services
        if not service.service_id
        or (service.name.startswith(prefix) and "/" not in service.name[len(prefix) :])
    )
