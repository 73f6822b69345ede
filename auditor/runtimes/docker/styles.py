"""Whose words a fix for a scanned container is given in: those of whatever deployed it."""

from auditor.model.host import Host
from auditor.model.instance import Instance
from auditor.model.workload import Style
from auditor.runtimes.docker import labels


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
