"""A plain scan of a host that Compose has filled, beside the command that its user would run instead."""

import json
import subprocess
from collections.abc import Iterator
from pathlib import Path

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


def discovery(bench: Bench, projects: int = 4, services: int = 10) -> Iterator[Comparison]:
    with bench.engine() as engine:
        # Sharing one empty network halves the time that it takes to fill the host.
        service = _SERVICE | {"network_mode": f"container:{engine.run('network')}"}
        files = [bench.folder / f"project{number}/compose.yaml" for number in range(projects)]
        for file in files:
            file.parent.mkdir()
            file.write_text(json.dumps({"services": {f"s{n}": service for n in range(services)}}))
            up = ["docker-compose", f"--file={file}", "up", "-d"]
            subprocess.run(up, env=bench.environment, check=True, capture_output=True)
        ours, stats, floor = bench.time(
            [bench.auditor, "scan"],
            ["docker", "stats", "--no-stream"],
            [bench.python, "-P", Path(__file__).with_name("floor_peer.py"), "scan", *files],
            seconds=20,
        )
        work = f"scan, {projects * services * 5} containers in {projects} projects, with usage and discovery"
        yield Comparison(work, ours, "`docker stats --no-stream`", stats, 1 / 7)
        yield Comparison(work, ours, "the floor: imports, bare inspections and `compose config`", floor)
