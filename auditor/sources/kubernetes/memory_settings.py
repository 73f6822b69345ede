"""Settings of a pod's containers that permit more memory than their limits."""

from collections.abc import Iterator
from typing import Any

import msgspec

from auditor.judge.settings import declared_above
from auditor.kubeapi.memory_settings import StartedContainer, Volume, settings_of
from auditor.kubeapi.objects import Part, decode_quantity
from auditor.model.result import Finding
from auditor.model.workload import Workload


class _Spec(Part, frozen=True):
    containers: tuple[StartedContainer, ...] = ()
    init_containers: tuple[StartedContainer, ...] = ()
    volumes: tuple[Volume, ...] = ()


def memory_settings(spec: Any, workload: Workload) -> Iterator[Finding]:
    if not workload.limits.memory_bytes and not any(
        each.resources.memory_bytes for each in workload.containers
    ):
        return
    try:
        started = msgspec.convert(_without_nulls(spec), _Spec, dec_hook=decode_quantity)
    except msgspec.ValidationError:
        # The API server would refuse it, for a field that bears on no limit.
        return
    declared = {each.name: each for each in workload.containers}
    for each in started.init_containers + started.containers:
        if each.name in declared:
            yield from declared_above(settings_of(each, started.volumes), workload, declared[each.name])


def _without_nulls(data: Any) -> Any:
    """Templates leave `env:` or `args:` blank, which Kubernetes reads as absent."""
    if isinstance(data, dict):
        return {key: _without_nulls(value) for key, value in data.items() if value is not None}
    return [_without_nulls(each) for each in data if each is not None] if isinstance(data, list) else data
