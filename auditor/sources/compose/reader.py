"""Compose files to workloads."""

import json
from collections.abc import Callable, Iterator, Mapping, Sequence
from copy import copy
from functools import cache, partial
from itertools import chain
from pathlib import Path
from typing import Any

from msgspec import structs

from auditor.judge.catalogue.declarations import OVERRIDE_NOT_READ, SERVICE_LEFT_OUT
from auditor.model.result import Finding, InputError, Problem, Severity
from auditor.model.workload import ComposeProject, Container, Declarations, Input, Style, Workload
from auditor.sources.combining import read_all
from auditor.sources.compose import discovery, placement
from auditor.sources.compose.config import RefusedError, resolve
from auditor.sources.compose.layers import Layers
from auditor.sources.compose.left_out import left_out
from auditor.sources.compose.lint import Slips
from auditor.sources.compose.memory_settings import memory_settings
from auditor.sources.compose.resources import (
    SPELLINGS,
    lookup,
    resource_settings,
    service_requests,
    service_resources,
    service_style,
)
from auditor.sources.documents import Document
from auditor.sources.files import STANDARD_INPUT, absolute, require_utf8
from auditor.sources.options import ReadOptions
from auditor.sources.problems import field_name
from auditor.units.errors import QuantityError

# These bear on resources, and no stand-in gets them.
_NOT_TRIED = (
    "cgroup_parent",
    "oom_kill_disable",
    "mem_swappiness",
    "cpu_rt_runtime",
    "cpu_rt_period",
    "blkio_config",
    "runtime",
)


def layers_of_folder(folder: Path, options: ReadOptions) -> Layers:
    return Layers(_project(folder, (), options))


def layers_of_files(documents: list[Document], options: ReadOptions) -> Layers:
    """As one project, like Compose's `-f`."""
    sources = {document.file: document.source for document in documents}.values()
    # Standard input and `<(...)` can be read only once, so Compose is handed the bytes.
    streams = [
        source for source in sources if source.name == STANDARD_INPUT or not _is_plain_file(source.name)
    ]
    if len(streams) > 1:
        raise InputError(Problem("usage", "Only one Compose file can come from a pipe.", streams[1].name))
    files = ["-" if source in streams else str(absolute(source.name)) for source in sources]
    folder = next((Path(file).parent for file in files if file != "-"), Path())
    project = _project(folder, files, options, streams[0].data if streams else None)
    return Layers(project, documents)


def read_named(layers: Layers, options: ReadOptions) -> Declarations:
    declared = read(layers, options)
    unread = _unread_override(layers.first_file) if len(layers.project.files) == 1 else ()
    return structs.replace(declared, findings=(*declared.findings, *unread))


def _is_plain_file(name: str) -> bool:
    return Path(name).is_file() and not name.startswith(("/dev/stdin", "/dev/fd/"))


def _project(
    folder: Path, files: Sequence[str], options: ReadOptions, piped: bytes | None = None
) -> ComposeProject:
    project = ComposeProject(
        name=options.project_name or "",
        directory=str(absolute(folder)),
        files=tuple(files),
        env_files=tuple(str(Path(file).absolute()) for file in options.env_files),
        profiles=tuple(options.profiles),
        piped=piped,
    )
    require_utf8(project.name, project.directory, *project.files, *project.env_files, *project.profiles)
    return project


def _unread_override(file: str) -> Iterator[Finding]:
    if override := discovery.override_beside(Path(file)):
        yield OVERRIDE_NOT_READ(
            f"{override.name} was not read, as with `-f`, but a plain `docker compose up` reads it.",
            "Name the folder, or both files.",
            file,
        )


def read(layers: Layers, options: ReadOptions) -> Declarations:
    try:
        resolved, missing = resolve(layers.project, layers=layers), list[Finding]()
    except RefusedError as refusal:
        if options.needed == "all":
            raise
        from auditor.sources.compose.secrets import resolve_without_secrets

        resolved, missing = resolve_without_secrets(layers, refusal, needs_ports=not options.is_gate)
    declared = declarations_of(resolved, layers, _interpolate)
    declared = structs.replace(declared, findings=(*declared.findings, *missing))
    if options.required and not layers.project.profiles:
        return _with_every_profile(declared, layers, options)
    return declared


def _with_every_profile(declared: Declarations, layers: Layers, options: ReadOptions) -> Declarations:
    """A service needs its limits whenever it runs, though the amounts are still added up without it."""
    dormant = {
        each.workload: each
        for each in declared.findings
        if each.code == SERVICE_LEFT_OUT.code and layers.written(each.workload or "", "profiles")
    }
    if not dormant:
        return declared
    every = copy(layers)
    every.project = structs.replace(layers.project, profiles=("*",))
    severity: Severity
    try:
        others = tuple(each for each in read(every, options).workloads if each.service in dormant)
    except InputError:
        others, severity = (), "unchecked"
        why = "it was not checked, since Compose refuses the project with all of its profiles active."
    else:
        severity, why = "info", "none of its profiles is active, so only the required limits were checked."
    findings = (
        structs.replace(each, message=f"{each.workload}: {why}", severity=severity)
        if each in dormant.values()
        else each
        for each in declared.findings
    )
    return structs.replace(declared, findings=tuple(findings), overlaid=others)


def declarations_of(
    resolved: Mapping[str, Any], layers: Layers, interpolator: Callable[[ComposeProject, str], str]
) -> Declarations:
    project = structs.replace(layers.project, name=resolved.get("name") or layers.project.name)
    services = resolved.get("services") or {}
    swarm, interpolate = placement.is_for_swarm(resolved, layers), cache(partial(interpolator, project))
    # Compose sorts its services, and the files' own order is the one that the user knows.
    names = [name for name in dict.fromkeys([*layers.service_names, *services]) if name in services]
    awaited = _awaited(services)
    # A service with no limits yet should get them as its neighbours have theirs.
    written = (each.node.data() for name in names for each in layers.definitions(name))
    usual = None if swarm else next(filter(None, map(service_style, chain(services.values(), written))), None)
    declared = read_all(
        partial(_service, name, services[name], project, layers, swarm, name in awaited, usual, interpolate)
        for name in names
        if not services[name].get("provider")
    )
    return Declarations(
        declared.workloads,
        (*declared.findings, *left_out(services, layers)),
        tuple(Input(source.name, source.sha256) for source in layers.sources),
    )


def _awaited(services: Mapping[str, Any]) -> set[str]:
    """The services that others wait to see finished."""
    return {
        name
        for service in services.values()
        for name, dependency in (service.get("depends_on") or {}).items()
        if lookup(dependency, "condition") == "service_completed_successfully"
    }


def _is_never_restarted(service: Mapping[str, Any]) -> bool:
    return (
        service.get("restart") == "no"
        or lookup(service, "deploy", "restart_policy", "condition") == "none"
        or lookup(service, "deploy", "mode") in ("replicated-job", "global-job")
    )


def _interpolate(project: ComposeProject, text: str) -> str:
    """What Compose makes of `text`, which tells `${MEM}` set to 0 from `${MEM}` set to 0.5."""
    probe = json.dumps({"services": {"probe": {"image": "probe", "hostname": text}}}).encode()
    try:
        resolved = resolve(structs.replace(project, files=("-",), piped=probe))
    except InputError:
        return ""
    return str(lookup(resolved, "services", "probe", "hostname") or "")


def _service(
    name: str,
    service: Mapping[str, Any],
    project: ComposeProject,
    layers: Layers,
    swarm: bool,
    awaited: bool,
    usual_style: Style | None,
    interpolate: Callable[[str], str],
) -> Declarations:
    def refusal(complaint: str, *path: str) -> Problem:
        origin, field = layers.origin(name, *path), field_name(("services", name, *path))
        return Problem("range", f"{field} {complaint}.", origin.file, origin.line, field)

    try:
        resources, requests = service_resources(service), service_requests(service)
    except QuantityError as error:
        raise InputError(refusal("has an amount that would overflow a 64-bit integer")) from error
    problems = [
        refusal("is negative or overflows, and Docker refuses that. Remove it for no limit", *path)
        for path in _negative_fields(service)
    ]
    try:
        ports, stack_ports = placement.ports(service, swarm), placement.ports(service, swarm=True)
    except ValueError:
        problems.append(refusal("has a port that is not a number from 1 to 65535", "ports"))
    if problems:
        raise InputError(*problems)

    origins = tuple(
        (resource, layers.origin(name, *path))
        for resource, paths in SPELLINGS.items()
        # One that is written and came to nothing has a place too.
        for path in (
            [p for p in paths if lookup(service, *p)] or [p for p in paths if layers.written(name, *p)]
        )[:1]
    )
    style, not_tried = service_style(service) or usual_style, tuple(filter(service.get, _NOT_TRIED))
    workload = Workload(
        name=name,
        dialect="compose",
        origin=layers.origin(name),
        replicas=placement.replicas(service),
        requests=requests,
        limits=resources.limits,
        containers=(Container(resources, None, not_tried, origins, style=style),),
        ports=ports,
        stack_ports=stack_ports,
        placement=placement.rules(service),
        project=project,
        settings=json.dumps(resource_settings(service)).encode(),
        service=name,
        full_name=f"{project.name}/{name}",
        container_name=service.get("container_name"),
        may_finish=awaited or _is_never_restarted(service),
    )
    return Declarations(
        (workload,),
        (*Slips(name, service, resources, layers, interpolate), *memory_settings(service, workload)),
    )


def _negative_fields(service: Mapping[str, Any]) -> Iterator[tuple[str, ...]]:
    open_ended = (*SPELLINGS["pids"], *SPELLINGS["swap"], ("cpu_quota",))
    others = (("scale",), ("deploy", "replicas"), ("deploy", "resources", "reservations", "cpus"))
    for path in (*(path for paths in SPELLINGS.values() for path in paths), *others):
        text = str(lookup(service, *path))
        if text.startswith("-") and not (path in open_ended and text == "-1"):
            yield path
