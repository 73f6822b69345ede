"""Where a running container first departs from its declaration."""

from collections.abc import Sequence

from msgspec.structs import replace

from auditor.judge.policy import LOST
from auditor.judge.verdicts import arrived, checks_of
from auditor.model.host import Host
from auditor.model.instance import Instance
from auditor.model.observation import Check
from auditor.model.resources import Resource

# By hop.
Differences = dict[str, tuple[Resource, ...]]


def checks_now(instance: Instance, host: Host) -> tuple[Check, ...]:
    return instance.checks or checks_of(replace(instance.observation, declared=instance.declared), host)


def differences(instance: Instance, host: Host, checks: Sequence[Check] = ()) -> Differences:
    """A limit that nothing declares is one too."""
    found: Differences = {}
    seen = instance.observation
    for check in checks or checks_now(instance, host) if instance.is_running else ():
        resource, wanted = check.resource, check.values["declared"]
        hop = check.lost_at if check.verdict in LOST else "engine" if resource in seen.adopted else None
        for name in seen.hops:
            if check.values[name] != wanted and not arrived(
                resource, wanted, check.values[name], host.hop(name)
            ):
                hop = name
                break
        if hop:
            found[hop] = (*found.get(hop, ()), resource)
    return found
