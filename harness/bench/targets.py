"""The comparisons that have a target. Each gives auditor's time as a share of its peer's."""

from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from harness.bench import plan_inputs, quota_inputs
from harness.bench.inputs import EXAMPLES, fill_with_containers, orch_file
from harness.bench.timing import Bench, Command, Timing

_HERE = Path(__file__).parent
_JSON = ("--format", "json")


class Comparison(NamedTuple):
    work: str
    ours: Timing
    peer_name: str
    peer: Timing
    # None for a row that only shows a floor, or gives context.
    at_most: float | None = None
    megabytes_at_most: float = float("inf")

    @property
    def ratio(self) -> float:
        return self.ours.seconds / self.peer.seconds

    @property
    def met(self) -> bool:
        return (
            self.ratio <= (self.at_most or self.ratio) and self.ours.peak_megabytes <= self.megabytes_at_most
        )


def offline(bench: Bench) -> Iterator[Comparison]:
    small: dict[str, Command] = {
        "validate, orch": ["validate", EXAMPLES / "atlas.yaml"],
        "validate, Kubernetes": ["validate", EXAMPLES / "kubernetes/atlas.yaml"],
        "quota, one pod": [
            "quota",
            EXAMPLES / "quota/big2.yaml",
            "--state",
            EXAMPLES / "quota/tenant-a.json",
        ],
        "plan, Atlas": ["plan", EXAMPLES / "atlas.yaml", "--nodes", EXAMPLES / "nodes.yaml"],
    }
    commands = {work: [bench.auditor, *arguments, *_JSON] for work, arguments in small.items()}
    imports: Command = [bench.python, "-c", "import typer, yaml, msgspec"]
    peer, *ours = bench.time(imports, *list(commands.values())[:3])
    for work, timing in zip(commands, ours, strict=False):
        yield Comparison(work, timing, "importing typer, yaml and msgspec", peer, 1.6)
    large = (
        (
            "plan, 10,000 replicas on 500 nodes",
            plan_inputs.write(bench.folder / "plan", 10_000, 500),
            "plan, Atlas",
        ),
        ("quota, 10,000 pods", quota_inputs.write(bench.folder / "quota", 10_000), "quota, one pod"),
    )
    for work, arguments, start_up in large:
        timing, peer = bench.time([bench.auditor, *arguments, *_JSON], commands[start_up])
        yield Comparison(work, timing, f"its start-up ({start_up})", peer, 12, 300)


def run(bench: Bench) -> Iterator[Comparison]:
    with bench.engine():
        ours, side_by_side, floor, with_imports, script, library = bench.time(
            [bench.auditor, "run", EXAMPLES / "atlas.yaml"],
            ["sh", _HERE / "xargs-peer.sh"],
            [bench.python, "-P", _HERE / "floor_peer.py", "run", "6"],
            [bench.python, "-P", _HERE / "floor_peer.py", "audit", "6"],
            ["sh", _HERE / "run-peer.sh"],
            [bench.python, "-P", _HERE / "testcontainers_peer.py"],
            seconds=60,
        )
        yield Comparison("run, Atlas", ours, "`xargs -P6 docker run`", side_by_side, 1 / 1.5)
        yield Comparison("run, Atlas", ours, "the floor: bare concurrent API calls", floor)
        yield Comparison("run, Atlas", ours, "the floor: imports, and then those calls", with_imports)
        yield Comparison("run, Atlas", ours, "a shell script, one at a time", script, 1 / 2)
        yield Comparison("run, Atlas", ours, "testcontainers", library, 1 / 3)
        ours, floor = bench.time(
            [bench.auditor, "run", orch_file(bench.folder, 40), "--path=direct"],
            [bench.python, "-P", _HERE / "floor_peer.py", "run", "40"],
        )
        yield Comparison("run, 40 containers", ours, "bare concurrent API calls", floor, 1.25)


def run_on_cluster(bench: Bench) -> Iterator[Comparison]:
    command: Command = [bench.auditor, "run", EXAMPLES / "kubernetes/web.yaml"]
    ours, peer = bench.time([*command, "--private-cluster"], [*command, "--private-engine"])
    yield Comparison("run, on a private cluster", ours, "the same on a private engine", peer, 8)


def scan(bench: Bench) -> Iterator[Comparison]:
    with bench.engine() as engine:
        for count, at_most in ((200, 1.1), (1000, 1 / 1.5)):
            fill_with_containers(engine, count)
            as_json, table, script = bench.time(
                [bench.auditor, "scan", *_JSON],
                [bench.auditor, "scan"],
                ["sh", _HERE / "scan-peer.sh", engine.daemon.cgroup],
            )
            yield Comparison(f"scan, {count:,} containers", as_json, "a shell script", script, at_most, 150)
            yield Comparison(f"scan, {count:,}, as a table", table, "the same as JSON", as_json, 1.5)
