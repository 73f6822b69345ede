"""Findings about what Compose accepts and reads otherwise than its author meant."""

import re
from collections.abc import Callable, Iterator, Mapping
from typing import Any

from auditor.judge.catalogue import Rule
from auditor.judge.catalogue.declarations import (
    CPU_SETTING_IGNORED,
    LIMIT_ERASED,
    LIMIT_REMOVED,
    NUMBER_MISREAD,
    SETTINGS_CONFLICT,
    SHARES_WITHOUT_CAP,
)
from auditor.model.resources import CORE_RESOURCES, Resource, Resources
from auditor.model.result import Finding
from auditor.model.workload import Origin
from auditor.sources.compose.layers import Layers, Written
from auditor.sources.compose.resources import SPELLINGS
from auditor.sources.documents import Node
from auditor.sources.problems import field_name
from auditor.sources.yaml_tree import reads_as_written
from auditor.units.errors import quoted

_NOUNS = {"cpu": "CPU", "memory": "memory", "pids": "pids"}
_EXAMPLES = {"cpu": "`cpus: 0.5`", "memory": "a size with its unit, such as `512m`", "pids": "a whole number"}
# Zero in any spelling, -1 or nothing: each is a way to ask for no limit.
_NO_LIMIT = re.compile(r"(\+?[0.]*\s?[a-z]{0,4}|-1|~)", re.IGNORECASE)


class Slips:
    def __init__(
        self,
        name: str,
        service: Mapping[str, Any],
        resources: Resources,
        layers: Layers,
        interpolate: Callable[[str], str],
    ) -> None:
        self._name = name
        self._service = service
        self._resources = resources
        self._layers = layers
        self._interpolate = interpolate

    def __iter__(self) -> Iterator[Finding]:
        for resource in CORE_RESOURCES:
            if self._resources.amount(resource) is None:
                yield from self._lost(resource)
            else:
                yield from self._octal(resource)
        if self._resources.nano_cpus is None:
            yield from self._uncapped_cpu()
        yield from self._conflicts()

    def _lost(self, resource: Resource) -> Iterator[Finding]:
        noun = _NOUNS[resource]
        for path in SPELLINGS[resource]:
            written = [place for place in self._layers.written(self._name, *path) if _is_scalar(place.node)]
            field = field_name(path)
            if (
                written
                and not self._is_replaced(written[-1], path)
                and self._asks_for_limit(written[-1].node)
            ):
                last = written[-1]
                message = (
                    f"Compose reads {field} {quoted(str(last.node.value))} as 0, which is no {noun} limit."
                )
                yield self._at(last.origin, resource, LIMIT_ERASED, message, f"Write {_EXAMPLES[resource]}.")
            elif dropped := [place for place in written if self._asks_for_limit(place.node)]:
                message = f"A later definition removes this {field}, so there is no {noun} limit."
                fix = "If that is not meant, set it again where it is zeroed, reset or overridden."
                yield self._at(dropped[-1].origin, resource, LIMIT_REMOVED, message, fix)
            elif written and "$" in written[-1].node.value:
                message = f"{field} resolves to 0 with these variables, so there is no {noun} limit."
                fix = "Set the variable, or give it a default that is a limit."
                yield self._at(written[-1].origin, resource, LIMIT_REMOVED, message, fix)
            elif not written:
                yield from self._wiped(resource, path)

    def _wiped(self, resource: Resource, path: tuple[str, ...]) -> Iterator[Finding]:
        for definition in self._layers.definitions(self._name):
            for depth, key in enumerate(path):
                parent = definition.node.get(*path[:depth])
                for lost_key, lost in parent.shadowed if parent else ():
                    limit = lost.get(*path[depth + 1 :]) if lost_key == key else None
                    if limit and _is_scalar(limit) and self._asks_for_limit(limit):
                        winner = definition.node.get(*path[: depth + 1]) or definition.node
                        yield self._at(
                            Origin(definition.file, winner.line),
                            resource,
                            LIMIT_ERASED,
                            f"This `{key}:` replaces the whole `{key}:` that `<<` brings in, "
                            f"and with it the {_NOUNS[resource]} limit on line {limit.line}.",
                            f"Repeat the limit in this `{key}:`, or use `extends`, which merges in depth.",
                        )
                        return

    def _is_replaced(self, place: Written, path: tuple[str, ...]) -> bool:
        """By `!reset` or `!override`, on it or on something that holds it."""
        for definition in reversed(self._layers.definitions(self._name)):
            tags = {
                node.tag for depth in range(len(path) + 1) if (node := definition.node.get(*path[:depth]))
            }
            if definition.node.get(*path) is place.node:
                return "!reset" in tags
            if tags & {"!reset", "!override"} or definition.node.get(*path):
                return True
        return False

    def _asks_for_limit(self, node: Node) -> bool:
        text = str(node.value)
        return not _NO_LIMIT.fullmatch(self._interpolate(text) if "$" in text else text)

    def _octal(self, resource: Resource) -> Iterator[Finding]:
        for path in SPELLINGS[resource]:
            for place in self._layers.written(self._name, *path)[-1:]:
                text, number = str(place.node.value), place.node.data()
                if type(number) is int and not reads_as_written(text, number):
                    message = f"Compose reads {field_name(path)} {quoted(text)} as octal: {number}."
                    yield self._at(
                        place.origin, resource, NUMBER_MISREAD, message, "Remove the leading zero."
                    )

    def _uncapped_cpu(self) -> Iterator[Finding]:
        fix = "Add `cpus: 0.5`, or whatever the cap should be."
        if self._resources.cpu_shares:
            message = "cpu_shares is only a weight under contention, and nothing caps this service's CPU."
            yield self._at(self._origin("cpu_shares"), "cpu", SHARES_WITHOUT_CAP, message, fix)
        for field in ("cpu_count", "cpu_percent"):
            if self._service.get(field):
                message = f"{field} caps nothing on Linux, and nothing else caps this service's CPU."
                yield self._at(self._origin(field), "cpu", CPU_SETTING_IGNORED, message, fix)

    def _conflicts(self) -> Iterator[Finding]:
        def refused(resource: Resource, field: str, what: str, fix: str) -> Finding:
            message = f"Docker refuses a container with {what}."
            return self._at(self._origin(field), resource, SETTINGS_CONFLICT, message, fix)

        resources = self._resources
        memory, swap = resources.memory_bytes, resources.memory_swap_bytes or 0
        for field in ("cpu_quota", "cpu_period"):
            if resources.nano_cpus and resources.cpu_quota is None and int(self._service.get(field) or 0) > 0:
                yield refused("cpu", field, f"both cpus and {field}", "Keep one form of the CPU limit.")
        if swap > 0 and (memory is None or swap < memory):
            what = "a memswap_limit below its memory limit, or without one"
            yield refused("swap", "memswap_limit", what, "Set memswap_limit to memory plus swap.")
        if memory and (resources.memory_reservation_bytes or 0) > memory:
            what = "a memory reservation above its limit, except as a Swarm task"
            field = "mem_reservation" if self._service.get("mem_reservation") else "deploy"
            yield refused("memory", field, what, "Lower the reservation, or raise the limit.")

    def _origin(self, field: str) -> Origin:
        return self._layers.origin(self._name, field)

    def _at(self, origin: Origin, resource: Resource, rule: Rule, message: str, fix: str) -> Finding:
        return rule(message, fix, origin.file, origin.line, self._name, resource=resource)


def _is_scalar(node: Node) -> bool:
    return isinstance(node.value, str)
