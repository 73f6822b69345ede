"""The harmless container that stands in for a workload: its resource settings, and nothing else of it."""

from collections.abc import Sequence
from typing import Any

from auditor.model.resources import Resources
from auditor.model.workload import Port

# PID 1 ignores a signal that it has no handler for. Reading a terminal that nobody writes to waits without
# a fork, which a pids limit of 1 would refuse; `sleep` is for a shell that cannot do that. Both end by
# themselves should every clean-up fail. It has no `$`, which Compose would interpolate.
SCRIPT = "trap 'exit 0' TERM; read -t 3600 _ <>/dev/ptmx; sleep 3600 & wait"
COMMAND = ("sh", "-c", SCRIPT)
USER = "65534:65534"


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
            "SecurityOpt": ["no-new-privileges"],
            "ReadonlyRootfs": True,
            "LogConfig": {"Type": "none"},
        },
    }
