"""Kubernetes manifests to workloads."""

from collections import Counter
from collections.abc import Iterator
from functools import reduce
from operator import getitem
from typing import Any

import msgspec
from msgspec.structs import replace

from auditor.judge.catalogue.declarations import KUBERNETES_LIMIT_RANGE
from auditor.kubeapi.autoscaling import Autoscalers
from auditor.kubeapi.kinds import (
    Controller,
    LimitRange,
    PodMaker,
    ResourceQuota,
    RuntimeClass,
    controller_spec,
    owners_of,
    pod_spec,
    pod_spec_path,
    replicas,
)
from auditor.kubeapi.objects import Pod, PodSpec
from auditor.kubeapi.pod_resources import booked, caps, host_ports, memory_bytes, nano_cpus, with_defaults
from auditor.kubeapi.validation import CONTAINER_RESOURCES, violations
from auditor.model.resources import CORE_RESOURCES, Limits, Resources
from auditor.model.result import Finding, InputError, Problem
from auditor.model.workload import WHOLE_POD, Container, Declarations, Manifest, Workload
from auditor.sources.documents import Document
from auditor.sources.kubernetes.lint import lint, stray_autoscalers, unread_kinds
from auditor.sources.kubernetes.objects import Located, Manifests
from auditor.sources.kubernetes.placement import placement_rules
from auditor.sources.problems import FieldPath, closest, field_name
from auditor.units.errors import QuantityRangeError


def read(documents: list[Document], *, as_meant: bool = False) -> Declarations:
    """Raises `InputError` with every mistake in all the documents."""
    manifests = Manifests(documents, as_meant=as_meant)
    problems, findings = manifests.problems, manifests.findings
    makers = _outermost(manifests.objects, problems)
    scalers = Autoscalers(located.item for located in manifests.objects)
    rules = tuple(
        _as_json(each.item)
        for each in manifests.objects
        if isinstance(each.item, LimitRange | ResourceQuota | RuntimeClass)
    )
    workloads = []
    for (located, maker), name in zip(makers, _names([maker for _, maker in makers]), strict=True):
        try:
            spec = with_defaults(pod_spec(maker), rounded=not isinstance(maker, Pod))
            problems += _invalid(located, maker, spec)
            manifest = Manifest(_as_json(pod_spec(maker)), rules)
            workloads.append(replace(_workload(located, maker, spec, name, scalers), manifest=manifest))
            findings += _memory_settings(reduce(getitem, pod_spec_path(maker), located.data), workloads[-1])
        except QuantityRangeError as error:
            problems.append(located.problem("range", f"The containers of {name}: {error}"))
        findings += lint(located, maker, name)
    if problems:
        raise InputError(*sorted(problems, key=lambda problem: (problem.file or "", problem.line or 0)))
    objects = manifests.objects
    findings += (*unread_kinds(objects), *stray_autoscalers(objects, scalers), *_unapplied(objects))
    return Declarations(tuple(workloads), tuple(findings))


def _memory_settings(spec: Any, workload: Workload) -> Iterator[Finding]:
    containers = (each for group in ("containers", "initContainers") for each in spec.get(group) or ())
    if any(each and each.keys() & {"command", "args", "env", "volumeMounts"} for each in containers):
        from auditor.sources.kubernetes.memory_settings import memory_settings

        yield from memory_settings(spec, workload)


def _as_json(part: object) -> bytes:
    return msgspec.json.encode(part, enc_hook=str)


def _outermost(objects: list[Located], problems: list[Problem]) -> list[tuple[Located, PodMaker]]:
    """`kubectl get all` lists a Deployment with its ReplicaSets and pods, which are all one workload."""
    makers: dict[tuple[object, ...], tuple[Located, PodMaker]] = {}
    for index, located in enumerate(objects):
        if isinstance(maker := located.item, PodMaker):
            identity = (maker.metadata.namespace, maker.kind, maker.metadata.name or index)
            if identity in makers:
                first = makers[identity][0].origin()
                message = f"The {maker.kind} {maker.name!r} is already declared at {first.file}:{first.line}."
                problems.append(located.problem("duplicate-name", message, "metadata", "name"))
            makers.setdefault(identity, (located, maker))
    return [
        (located, maker)
        for located, maker in makers.values()
        if not any((maker.metadata.namespace, *owner) in makers for owner in owners_of(maker))
    ]


def _names(makers: list[PodMaker]) -> list[str]:
    """Each name is qualified by as much as it takes to tell it from the others."""
    by_name = Counter(maker.name for maker in makers)
    by_kind = Counter((maker.name, maker.kind) for maker in makers)
    by_namespace = Counter((maker.name, maker.metadata.namespace) for maker in makers)
    names = []
    seen: Counter[str] = Counter()
    for maker in makers:
        namespace, clashes = maker.metadata.namespace, by_name[maker.name]
        parts = (
            namespace if by_namespace[maker.name, namespace] < clashes else "",
            maker.kind.lower()
            if by_namespace[maker.name, namespace] > 1 and by_kind[maker.name, maker.kind] < clashes
            else "",
            maker.name,
        )
        name = "/".join(filter(None, parts))
        seen[name] += 1
        # Objects with only a generateName may be alike in everything.
        names.append(name if seen[name] == 1 else f"{name}#{seen[name]}")
    return names


def _invalid(located: Located, maker: PodMaker, spec: PodSpec) -> Iterator[Problem]:
    root = pod_spec_path(maker)
    # A mistake in a limit would show again in the request that is copied from it.
    found = list(violations(pod_spec(maker)))
    # Defaults add a mistake only to a pod with amounts of its own.
    if not found and (spec.resources.requests or spec.resources.limits):
        found = list(violations(spec))
    for violation in found:
        path = (*root, *violation.path)
        message = f"{field_name(path)}: {violation.detail}."
        if violation.category == "unknown-field" and (meant := closest(str(path[-1]), CONTAINER_RESOURCES)):
            message += f" Did you mean {meant!r}?"
        yield located.problem(violation.category, message, *path)


def _workload(located: Located, maker: PodMaker, spec: PodSpec, name: str, scalers: Autoscalers) -> Workload:
    count, most = scalers.scale(maker) if isinstance(maker, Controller) else (replicas(maker), None)
    limits = caps(spec)
    labels = {} if isinstance(maker, Pod) else controller_spec(maker).template.metadata.labels
    has_claims = not isinstance(maker, Pod) and bool(controller_spec(maker).volume_claim_templates)
    return Workload(
        name=name,
        dialect="kubernetes",
        origin=located.origin(),
        replicas=count,
        max_replicas=most,
        requests=booked(spec),
        limits=Limits(nano_cpus(limits), memory_bytes(limits)),
        containers=tuple(_containers(located, pod_spec_path(maker), spec)),
        service=maker.name,
        kind=maker.kind if maker.metadata.name else "",
        namespace=maker.metadata.namespace,
        whole=_whole(located, pod_spec_path(maker), spec),
        ports=host_ports(spec),
        placement=placement_rules(spec, labels, daemon=maker.kind == "DaemonSet", has_claims=has_claims),
        full_name=f"{maker.metadata.namespace or 'default'}/{maker.name}",
        is_test=_is_test_hook(located.data),
    )


def _is_test_hook(data: Any) -> bool:
    """One that also runs at an install or an upgrade is no mere test."""
    match data:
        case {"metadata": {"annotations": {"helm.sh/hook": str(hooks)}}}:
            return all(hook.strip() in ("test", "test-success", "test-failure") for hook in hooks.split(","))
    return False


def _containers(located: Located, root: tuple[str, ...], spec: PodSpec) -> Iterator[Container]:
    pod_level = tuple(f"spec.resources.limits.{name}" for name in spec.resources.limits)
    for group, containers in (("initContainers", spec.init_containers), ("containers", spec.containers)):
        for index, container in enumerate(containers):
            limits = container.resources.limits
            path: FieldPath = (*root, group, index, "resources", "limits")
            yield Container(
                Resources(nano_cpus(limits), memory_bytes(limits)),
                container.name,
                tuple(f"resources.limits.{name}" for name in limits if name not in CORE_RESOURCES)
                + pod_level,
                tuple((name, located.origin(*path, name)) for name in CORE_RESOURCES if name in limits),
                located.origin(*root, group, index),
                is_init=group == "initContainers",
                misspelt=located.misspelt.get((*located.path, *root, group, index)),
            )


def _whole(located: Located, root: tuple[str, ...], spec: PodSpec) -> Container | None:
    limits = spec.resources.limits
    origins = tuple(
        (n, located.origin(*root, "resources", "limits", n)) for n in CORE_RESOURCES if n in limits
    )
    return (
        Container(Resources(nano_cpus(limits), memory_bytes(limits)), WHOLE_POD, (), origins)
        if origins
        else None
    )


def _unapplied(objects: list[Located]) -> Iterator[Finding]:
    for located in objects:
        if isinstance(located.item, LimitRange):
            origin = located.origin()
            yield KUBERNETES_LIMIT_RANGE(
                f"The LimitRange {located.item.name!r} may add defaults, which these figures leave out.",
                "Run `auditor quota` with it as state to see them applied.",
                origin.file,
                origin.line,
            )
