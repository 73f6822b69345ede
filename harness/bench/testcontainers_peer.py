"""The same job as `auditor run examples/atlas.yaml`, with testcontainers."""

import os
from contextlib import ExitStack
from importlib import import_module

LIMITS = {"nano_cpus": 250_000_000, "mem_limit": 128 << 20}

if __name__ == "__main__":
    # Installed only beside the benchmark.
    container_type = import_module("testcontainers.core.container").DockerContainer
    with ExitStack() as stack:
        for limits in ({},) * 3 + (LIMITS,) * 3:
            planned = (
                container_type("busybox").with_command("sleep 600").with_kwargs(network_mode="none", **limits)
            )
            container = stack.enter_context(planned)
            container.get_wrapped_container().reload()
            print(container.get_wrapped_container().attrs["HostConfig"]["Memory"])
            print(container.exec(["cat", *os.environ["CGROUP_FILES"].split()]).output)
