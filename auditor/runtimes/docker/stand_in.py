"""The harmless container that stands in for a workload: its resource settings, and nothing else of it."""

from collections.abc import Sequence
from typing import Any

from auditor.lab.stand_in import COMMAND, USER
from auditor.model.resources import Resources
from auditor.model.workload import Port


def container_body(
    image_id: str, resources: Resources, ports: Sequence[Port] = (), address: str = ""
) -> dict[str, Any]:
    """A create request. `ports` are published on `address`; with none, it has no network."""
    settings = {
        "Memory": resources.memory_bytes,
        # The engine refuses both forms of the CPU cap at once.
        "NanoCpus": None if resources.cpu_quota else resources.nano_cpus,
        "CpuQuota": resources.cpu_quota,
        "CpuPeriod": resources.cpu_period,
        "PidsLimit": resources.pids,
        "MemorySwap": resources.memory_swap_bytes,
        "MemoryReservation": resources.memory_reservation_bytes,
        "CpuShares": resources.cpu_shares,
        "CpusetCpus": resources.cpuset,
    }
    bindings: dict[str, list[dict[str, str]]] = {}
    for port in ports:
        binding = {"HostIp": address, "HostPort": str(port.public or "")}
        bindings.setdefault(f"{port.container}/{port.protocol}", []).append(binding)
    return {
        "Image": image_id,
        "Entrypoint": COMMAND[:1],
        "Cmd": COMMAND[1:],
        "User": USER,
        "StopSignal": "SIGKILL",
        "Healthcheck": {"Test": ["NONE"]},
        "ExposedPorts": {key: {} for key in bindings},
        # Beside the mode, which is all that Podman heeds, this halves the cost of a start.
        "NetworkDisabled": not bindings,
        "HostConfig": {
            **{name: value for name, value in settings.items() if value is not None},
            "NetworkMode": "bridge" if bindings else "none",
            "PortBindings": bindings,
            "CapDrop": ["ALL"],
            "ReadonlyRootfs": True,
            "LogConfig": {"Type": "none"},
        },
    }
