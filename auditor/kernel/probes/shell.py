"""What the probes share: a script run in the container, which reads its own cgroup's counters."""

from collections.abc import Callable
from typing import NamedTuple

from msgspec.structs import replace

from auditor.kernel import cgroup
from auditor.model.host import Host
from auditor.model.observation import KernelReading, Probe, SharedCap
from auditor.model.resources import Resource

DEADLINE_SECONDS = 60
# A runtime adds this line where the OOM killer ended the script with its whole container.
KILLED_WHOLE = "probe killed whole"

# Built-ins only, since a container at its pids limit cannot fork. Should memory run out anywhere, the
# score makes the probe the first to be killed.
_PRELUDE = f"""
echo 1000 >/proc/self/oom_score_adj
unified=
if [ -e /sys/fs/cgroup/cgroup.controllers ]; then
  while read -r line; do
    case $line in 0::*) unified=/sys/fs/cgroup${{line#0::}};; esac
  done </proc/self/cgroup
fi
while read -r name kibibytes _; do [ "$name" = MemAvailable: ] && break; done </proc/meminfo
available=$((kibibytes * 1024))
show() {{
  label=$1; shift
  for name; do
    file=${{unified:-/sys/fs/cgroup/${{name%%.*}}}}/$name
    [ -r "$file" ] && while read -r line; do echo "$label $name $line"; done <"$file"
  done
}}
clock() {{ read -r now _ </proc/uptime; echo "$1 $2 ${{now%.*}}${{now#*.}}"; }}
read -r now _ </proc/uptime
deadline=$((${{now%.*}} + {DEADLINE_SECONDS}))
in_time() {{ read -r now _ </proc/uptime; [ "${{now%.*}}" -lt $deadline ]; }}
"""


class Target(NamedTuple):
    """A declared limit, in a container that we own."""

    limit: int
    kernel: KernelReading
    host: Host
    # Runs a command in the container, and returns its output.
    execute: Callable[[list[str]], str]
    pod_cgroup: str | None = None

    def neighbours_cap(self, resource: Resource) -> SharedCap | None:
        """The tightest cap that the load shares with others. crun's scope holds this container alone."""
        scope = self.kernel.cgroup.removesuffix("/container")
        above = {path: files for path, files in self.kernel.ancestors.items() if path != scope}
        # The rest of its pod is ours too, and idle. A cap there that is no tighter does not spoil a probe.
        of_pod = cgroup.cap(above.get(self.pod_cgroup or "", {}), resource)
        if of_pod and of_pod > self.limit - self.kernel.page_size:
            del above[self.pod_cgroup or ""]
        return cgroup.ancestors_cap(replace(self.kernel, ancestors=above), resource)

    def run(self, script: str, *arguments: object) -> dict[str, dict[str, str]]:
        """The script's lines of the form `label name text`, by label and then by name."""
        sections: dict[str, dict[str, str]] = {"before": {}, "after": {}, "probe": {}}
        for line in self.execute(["sh", "-c", _PRELUDE + script, "probe", *map(str, arguments)]).splitlines():
            label, name, text = [*line.split(" ", 2), "", ""][:3]
            if label in sections:
                sections[label][name] = f"{sections[label].get(name, '')}{text}\n"
        return sections


def skipped(limit: int, why: str) -> Probe:
    return Probe("inconclusive", f"skipped, since {why}", limit)


def rise(before: int | None, after: int | None) -> int:
    return 0 if before is None or after is None else after - before
