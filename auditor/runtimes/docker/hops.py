"""The layers that a limit passes through on its way to a Docker or Podman host's kernel."""

from msgspec.structs import replace

from auditor.model.host import Hop

# Compose, which reads the declaration, holds CPUs as a float. So any hop may have either spelling.
_FLOAT = ("float32",)

OLD_API_FIX = (
    "Deploy with a current docker CLI and without DOCKER_API_VERSION: below 1.41 the pids limit is dropped."
)

HOPS = (
    Hop(
        "envelope",
        "model",
        _FLOAT,
        "Add the resources to the task envelope, and have the agent copy them into the container spec. "
        "This path is a model: try the change first with --contract.",
    ),
    Hop(
        "agent",
        "model",
        _FLOAT,
        "Have the agent copy the resources from the envelope into the container spec. This path is a "
        "model: try the change first with --contract.",
    ),
    Hop(
        "resolved",
        "deployer",
        _FLOAT,
        "Compare `docker compose config` with `docker stack config`: stack reads neither .env nor the "
        "override file, so export the variables and pass each file with -c.",
    ),
    Hop(
        "service",
        "deployer",
        _FLOAT,
        "Write the limit under `deploy.resources.limits`, and run `docker stack deploy` again. If it is lost"
        " even so, look for a proxy or plug-in that rewrites the service's spec.",
    ),
    Hop(
        "task",
        "runtime",
        _FLOAT,
        "The task is older than the service's spec: roll it with `docker service update --force`.",
    ),
    Hop(
        "engine",
        "runtime",
        _FLOAT,
        "Have the deployer send the declared value in HostConfig (NanoCpus in billionths of a CPU, Memory"
        " in bytes, PidsLimit), and create the container again; `docker update` may also have changed it "
        "since.",
    ),
    Hop(
        "kernel",
        "kernel",
        ("whole-microseconds", "systemd-percent"),
        "Restart the container to write its limits again, and find what changed its cgroup, such as "
        "`systemctl set-property` or a write under /sys/fs/cgroup.",
    ),
)
# Podman keeps only the quota, and works NanoCpus out from it.
PODMAN_HOPS = tuple(
    replace(hop, rounding=(*_FLOAT, "whole-microseconds")) if hop.name == "engine" else hop for hop in HOPS
)
