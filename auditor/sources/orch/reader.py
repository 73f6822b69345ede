"""orch documents to workloads."""

from functools import partial
from itertools import groupby

from msgspec import structs

from auditor.judge.catalogue.declarations import DOCUMENT_IGNORED, REPLICAS_ABSENT, SERVICE_DELETED
from auditor.model.resources import Requests, Resource, Resources
from auditor.model.result import InputError
from auditor.model.workload import Constraint, Container, Declarations, Origin, PlacementRules, Port, Workload
from auditor.sources.combining import read_all
from auditor.sources.dialects import is_orch_service
from auditor.sources.documents import Document
from auditor.sources.orch import deploy_file, rules, service_json
from auditor.sources.orch.fields import Field, Notes
from auditor.units.orch import NANO_CPUS_PER_MILLICORE

_RESOURCES: tuple[Resource, ...] = ("cpu", "memory")


def read(documents: list[Document]) -> Declarations:
    files = groupby(documents, lambda document: document.file)
    return read_all(partial(_read_file, *in_file) for _, in_file in files)


def _read_file(first: Document, *ignored: Document) -> Declarations:
    if is_orch_service(first.data):
        return read_services([first, *ignored])
    notes = Notes(first)
    spec = deploy_file.decode(notes)
    for document in ignored[:1]:
        message = "orch reads only a file's first document, and ignores the rest from here on."
        fix = "Give each service a file of its own."
        notes.findings.append(DOCUMENT_IGNORED(message, fix, first.file, document.line()))
    return _declared(spec, notes, spec["name"].value)


def read_services(documents: list[Document]) -> Declarations:
    """Of one file, in which listings may follow one another."""
    if not documents[0].is_json:
        message = "orch takes a service with a `spec` only as strict JSON, and this is not valid JSON."
        raise InputError(documents[0].problem("syntax", message))
    services = [service for document in documents for service in service_json.services(document)]
    if len(documents) > 1 and any("id" not in service.value for service, _ in services):
        raise InputError(documents[1].problem("syntax", "orch takes one JSON value, and this is a second."))
    return read_all(partial(_service, *decoded) for decoded in services)


def _service(service: Field, notes: Notes) -> Declarations:
    spec = service["spec"]
    name = spec["name"].value
    if "id" not in service.value:
        return _declared(spec, notes, name)
    if (status := service["status"].value) in ("deleting", "deleted"):
        message = f"The service {name!r} is {status}, so it was left out."
        fix = "Nothing to do: orch keeps deleted services in its listings."
        line = notes.document.line(*service.path)
        return Declarations((), (SERVICE_DELETED(message, fix, notes.document.file, line),))
    if (namespace := service["namespace"].value) not in ("", "default"):
        name = f"{namespace}/{name}"
    return _declared(spec, notes, name, service["id"].value or None)


def _declared(spec: Field, notes: Notes, name: str, service_id: str | None = None) -> Declarations:
    rules.check_domain(spec, notes)
    if notes.problems:
        raise InputError(*notes.problems)
    if not spec["replicas"].present:
        message = "There is no `replicas`, so orch starts none."
        notes.find(REPLICAS_ABSENT, spec["replicas"].path, message, "Set `replicas`, to 0 if none are meant.")

    def origin(field: Field) -> Origin:
        return Origin(notes.document.file, notes.document.line(*field.path))

    limits = spec["resource_requirements"]["limits"]
    resources = Resources(*_amounts(limits))
    origins = tuple(
        (resource, origin(limits[resource])) for resource in _RESOURCES if limits[resource].present
    )
    scaling = spec["autoscaling"]
    workload = Workload(
        name=name,
        dialect="orch",
        origin=origin(spec["name"]),
        replicas=spec["replicas"].value,
        max_replicas=scaling["max_replicas"].value if scaling["enabled"].value else None,
        requests=Requests(*_amounts(spec["resource_requirements"]["requests"])),
        limits=resources.limits,
        containers=(Container(resources, origins=origins),),
        ports=tuple(
            Port(port["protocol"].value, port["container_port"].value, port["published_port"].value)
            for port in spec["ports"]
        ),
        placement=PlacementRules(tuple(map(_constraint, spec["placement_constraints"]))),
        service_id=service_id,
    )
    return Declarations((workload,), tuple(structs.replace(found, workload=name) for found in notes.findings))


def _amounts(side: Field) -> tuple[int, int]:
    millicores, memory_bytes = (side[resource].value or rules.DEFAULTS[resource] for resource in _RESOURCES)
    return millicores * NANO_CPUS_PER_MILLICORE, memory_bytes


def _constraint(rule: Field) -> Constraint:
    equals = rule["operator"].value == "equals"
    return Constraint(rule["key"].value, "in" if equals else "not-in", (rule["value"].value,))
