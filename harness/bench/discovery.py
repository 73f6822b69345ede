"""A plain scan of a host that Compose has filled, beside the command that its user would run instead."""

import json
import subprocess
from collections.abc import Iterator
from pathlib import Path

from auditor.kernel import layout
from harness.bench.targets import Comparison
from harness.bench.timing import Bench
from harness.engines import IMAGE

_SERVICE = {
    "image": IMAGE,
    "command": ["sleep", "3600"],
    "cpus": 0.25,
    "mem_limit": "64m",
    "scale": 5,
}
_STATS = "`docker stats --no-stream`"


def discovery(bench: Bench, projects: int = 4, services: int = 10) -> Iterator[Comparison]:
    with bench.engine() as engine:
        # Sharing one empty network halves the time that it takes to fill the host.
        holder = engine.run("network")
        service = _SERVICE | {"network_mode": f"container:{holder}"}
        files = [bench.folder / f"project{number}/compose.yaml" for number in range(projects)]
        for file in files:
            file.parent.mkdir()
            file.write_text(json.dumps({"services": {f"s{n}": service for n in range(services)}}))
            up = ["docker-compose", f"--file={file}", "up", "-d"]
            subprocess.run(up, env=bench.environment, check=True, capture_output=True)
        bench.environment["SCANNED_FILES"] = " ".join(_scanned_files(engine.client.inspect(holder).state.pid))
        ours, usage_alone, stats, floor = bench.time(
            [bench.auditor, "scan"],
            [bench.auditor, "scan", "--no-discover"],
            ["docker", "stats", "--no-stream"],
            [bench.python, "-P", Path(__file__).with_name("floor_peer.py"), "scan", *files],
            seconds=40,
        )
        work = f"scan, {projects * services * 5} containers"
        yield Comparison(f"{work}, with usage", usage_alone, _STATS, stats, 1 / 7)
        work += f" in {projects} projects, with usage and discovery"
        yield Comparison(work, ours, _STATS, stats, 1 / 7)
        yield Comparison(work, ours, "the floor: imports, `compose config`, bare calls and reads", floor)


def _scanned_files(pid: int) -> Iterator[str]:
    """The files of its own cgroups that a scan reads, as the container sees them."""
    for tree in layout.TREES:
        for name in layout.own_files(tree, ()):
            file = name if tree == layout.UNIFIED else f"{tree}/{name}"
            if Path(f"/proc/{pid}/root/sys/fs/cgroup/{file}").exists():
                yield file
