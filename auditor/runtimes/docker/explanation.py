"""Give each scanned container its user's style, and its causes. A healthy host pays for neither."""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING

from msgspec.structs import replace

from auditor.model.host import Host
from auditor.model.instance import Instance
from auditor.model.workload import Style
from auditor.runtimes.docker import labels
from auditor.runtimes.docker.differences import checks_now, differences
from auditor.runtimes.docker.fleet import Member

if TYPE_CHECKING:
    from auditor.sources.compose.untrusted import FoundProject


def explain(
    instances: Sequence[Instance],
    members: Sequence[Member],
    found: "Mapping[str | None, FoundProject]",
    timeout: float,
) -> list[Instance]:
    explained, differing = [], {}
    for index, each in enumerate(instances):
        host = members[each.engine].host
        checks = checks_now(each, host)
        explained.append(replace(each.seen(style=style_of(each, host)), checks=checks))
        if lost := differences(each, host, checks):
            differing[index] = explained[index], lost
    if differing:
        from auditor.runtimes.docker.causes import Causes

        causes = Causes(list(differing.values()), members, found, timeout)
        for index, (each, lost) in differing.items():
            explained[index] = each.seen(causes=(*each.observation.causes, *causes.of(each, lost)))
    return explained


def style_of(instance: Instance, host: Host) -> Style | None:
    if instance.service and instance.service.deployer == "swarm":
        return "stack" if instance.service.project else "service"
    if instance.declaration:
        return instance.declaration.container.style
    if instance.service:
        styles: dict[str, Style] = {"compose": "compose-unread", "orch": "orch", "nomad": "nomad"}
        return styles.get(instance.service.deployer, "kubernetes")
    if labels.NOMAD_ALLOCATION in instance.labels:
        return "nomad"
    if labels.is_orchestrated(instance):
        return "kubernetes"
    return "podman" if host.product == "podman" else None
