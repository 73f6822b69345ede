"""Give a record of an earlier format what today's judge needs. Nothing that it holds is changed."""

from msgspec.structs import replace

from auditor.model.host import Hop, Host
from auditor.model.record import Record


def migrated(record: Record) -> Record:
    if record.format == 1:
        return replace(record, engines=tuple(map(_with_hops, record.engines)))
    return record


def _with_hops(host: Host) -> Host:
    """Format 1 knew only Docker and Podman, and took their hops for granted."""
    rounding = ("float32", "whole-microseconds") if host.product == "podman" else ("float32",)
    hops = (
        *(Hop(name, "model", rounding) for name in ("envelope", "agent")),
        *(Hop(name, "deployer", rounding) for name in ("resolved", "service")),
        *(Hop(name, "runtime", rounding) for name in ("task", "engine")),
        Hop("kernel", "kernel", ("whole-microseconds", "systemd-percent")),
    )
    return replace(host, hops=hops)
