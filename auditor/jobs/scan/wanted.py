"""The configuration's `limits`, for containers whose declaration is somewhere that is not read."""

from collections.abc import Iterator, Sequence

from msgspec.structs import replace

from auditor.judge.catalogue.configuration import ENTRY_UNUSED
from auditor.model.instance import Instance
from auditor.model.record import Policy
from auditor.model.result import Finding
from auditor.naming import is_named, names_of


def with_wanted_limits(instances: Sequence[Instance], policy: Policy) -> Sequence[Instance]:
    """A key that is a whole name wins. Of the globs, the first in the file does."""
    if not policy.limits:
        return instances

    def stated(instance: Instance) -> Instance:
        names = _names(instance)
        matching = (each for each in policy.limits if is_named(each.pattern, names))
        wanted = min(matching, key=lambda each: each.pattern not in names, default=None)
        return replace(instance, wanted=wanted)

    return list(map(stated, instances))


def idle_keys(instances: Sequence[Instance], policy: Policy) -> Iterator[Finding]:
    names = {name for each in instances if each.wanted and each.phase == "live" for name in _names(each)}
    for wanted in policy.limits:
        if not is_named(wanted.pattern, names):
            yield ENTRY_UNUSED(
                f"No running container is named {wanted.pattern}, so its limits were not checked.",
                "Start it, or correct or remove this key of `limits`.",
                policy.config,
                wanted.line,
            )


def _names(instance: Instance) -> frozenset[str]:
    return names_of((instance.workload, instance.full_name), instance.container, instance.name)
