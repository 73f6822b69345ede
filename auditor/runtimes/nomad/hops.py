"""A task's limits in its file, its job and its allocation, on the node where it was placed."""

from typing import NamedTuple

from msgspec.structs import replace

from auditor.model.host import Hop, Host
from auditor.model.resources import DEFAULT_CPU_PERIOD, Resources, quota_nano_cpus
from auditor.model.workload import TaskSizing
from auditor.runtimes.nomad.replies import Allocation, Granted, Node
from auditor.sources.nomad.job import Job
from auditor.sources.nomad.sizing import asked_maximum, resources_of

_OWN = (
    Hop("job", "deployer", fix="Write the value in the job, and run it.", is_whole=True),
    Hop("allocation", "deployer", fix="Have it placed again, with `nomad alloc stop`."),
)
_FIXES = {
    "engine": "Restart the task with `nomad alloc restart`, which makes its container again.",
    "kernel": "Restart the task with `nomad alloc restart`, and find what changed its cgroup.",
}
# From this size on, the driver scales CPU shares down.
_MOST_SHARES = 262_144


def with_hops(host: Host) -> Host:
    last = (replace(hop, fix=_FIXES[hop.name]) for hop in host.hops if hop.name in _FIXES)
    return replace(host, hops=(*_OWN, *last))


class PlacedTask(NamedTuple):
    allocation: Allocation
    # At the allocation's own version.
    job: Job
    name: str
    sizing: TaskSizing
    granted: Granted
    # Or why it was not read.
    node: Node | str

    def doubt(self, sizing: TaskSizing) -> str | None:
        """Why its limits cannot be worked out."""
        if sizing.unread:
            return f"its `{sizing.unread[0]}` has no plain value"
        if not sizing.cpu_hard_limit or (
            isinstance(self.node, Node) and self.node.megahertz and self.node.cpus
        ):
            return None
        why = self.node if isinstance(self.node, str) else "Nomad does not give it"
        return f"its CPU limit depends on its node's size, which is unknown. {why}"

    def hops(self) -> dict[str, Resources]:
        granted = resources_of(self.sizing, self.granted.memory.memory_max)
        return {"job": self.asked(self.sizing), "allocation": self._on_node(granted, self.sizing)}

    def asked(self, sizing: TaskSizing) -> Resources:
        """For the job's own settings, or a file's."""
        return self._on_node(resources_of(sizing, asked_maximum(sizing)), sizing)

    def _on_node(self, resources: Resources, sizing: TaskSizing) -> Resources:
        node = self.node if isinstance(self.node, Node) else Node({})
        megahertz, reserved = sizing.cpu, self.granted.cpu.reserved_cores or []
        if sizing.cores:
            # The scheduler chooses which.
            is_granted = len(reserved) == sizing.cores
            cpuset = ",".join(map(str, reserved)) if is_granted else f"any {sizing.cores}"
            resources = replace(resources, cpuset=resources.cpuset or cpuset)
            megahertz = (
                self.granted.cpu.cpu_shares
                if is_granted
                else sizing.cores * node.megahertz // (node.cpus or 1)
            )
        if sizing.cpu_hard_limit and node.megahertz:
            period = sizing.cpu_cfs_period or DEFAULT_CPU_PERIOD
            # In floats, as the driver does it.
            quota = int(megahertz / node.megahertz * period) * node.cpus
            # A quota that comes to 0 is no limit to Docker, and must show as one that was lost.
            resources = replace(
                resources,
                nano_cpus=quota_nano_cpus(quota or 1, period),
                cpu_quota=quota or 1,
                cpu_period=period,
            )
        return replace(resources, cpu_shares=None if node.megahertz >= _MOST_SHARES else megahertz or None)
