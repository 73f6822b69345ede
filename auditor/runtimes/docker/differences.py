"""Where a running container first departs from its declaration."""

from msgspec.structs import replace

from auditor.judge.policy import LOST
from auditor.judge.verdicts import arrived, checks_of
from auditor.model.host import Host
from auditor.model.instance import Instance
from auditor.model.resources import Resource


def differences(instance: Instance, host: Host) -> dict[str, tuple[Resource, ...]]:
    """By hop. A limit that nothing declares is one too."""
    found: dict[str, tuple[Resource, ...]] = {}
    seen = replace(instance.observation, declared=instance.declared)
    for check in checks_of(seen, host) if instance.is_running else ():
        resource, wanted = check.resource, check.values["declared"]
        hops = (
            name for name in seen.hops if not arrived(resource, wanted, check.values[name], host.hop(name))
        )
        hop = next(hops, check.lost_at if check.verdict in LOST else None)
        if hop := hop or ("engine" if resource in seen.adopted else None):
            found[hop] = (*found.get(hop, ()), resource)
    return found
