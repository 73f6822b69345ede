"""`run` through each real deployer, beside the same work by hand."""

import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from auditor.runtimes.docker.swarm.api import become_manager
from harness.bench.inputs import EXAMPLES
from harness.bench.targets import Comparison
from harness.bench.timing import Bench
from harness.engines import IMAGE

_HERE = Path(__file__).parent
_SERVICES = 12


def _project(bench: Bench, name: str, settings: dict[str, Any], **top: Any) -> Path:
    """Its services really run, and stop at once, so that the peer can deploy the same file."""
    common = {"image": IMAGE, "command": ["sleep", "600"], "stop_signal": "SIGKILL", **settings}
    services = {
        f"s{number}": common
        | {"deploy": {"resources": {"limits": {"cpus": "0.5", "memory": f"{64 + number}M"}}}}
        for number in range(_SERVICES)
    }
    file = bench.folder / f"{name}.yaml"
    file.write_text(json.dumps({"services": services, **top}))
    return file


def compose(bench: Bench) -> Iterator[Comparison]:
    file = _project(bench, "twelve", {"network_mode": "none"})
    with bench.engine():
        ours, by_hand, floor = bench.time(
            [bench.auditor, "run", file],
            ["sh", _HERE / "compose-peer.sh", file],
            [bench.python, "-P", _HERE / "floor_peer.py", "run", str(_SERVICES)],
        )
    work = f"run, {_SERVICES} Compose services"
    yield Comparison(work, ours, "`compose up` and `down` by hand", by_hand, 1 / 2)
    yield Comparison(work, ours, "the floor: bare API calls, with no Compose", floor)


def swarm(bench: Bench) -> Iterator[Comparison]:
    file = _project(bench, "stack", {"networks": ["bridge"]}, networks={"bridge": {"external": True}})
    with bench.engine(network=True) as engine:
        become_manager(engine.client)
        ours, by_hand, floor = bench.time(
            [bench.auditor, "run", file, "--path=swarm"],
            ["sh", _HERE / "swarm-peer.sh", file, str(_SERVICES)],
            [bench.python, "-P", _HERE / "floor_peer.py", "swarm", file],
            seconds=40,
        )
    work = f"run, {_SERVICES} services, swarm"
    yield Comparison(work, ours, "`docker stack` by hand", by_hand, 1 / 1.5)
    yield Comparison(work, ours, "the floor: imports, resolving, `stack deploy` and bare calls", floor)


def command(bench: Bench) -> Iterator[Comparison]:
    file, deployers = _project(bench, "twelve", {}), EXAMPLES / "deployers"
    by_hand = ("sh", _HERE / "command-peer.sh", deployers / "docker-run.sh", str(_SERVICES))
    with bench.engine():
        ours, in_turn, at_once = bench.time(
            [bench.auditor, "run", file, "--path=command", "--deployer", deployers / "script.yaml"],
            [*by_hand, "1"],
            [*by_hand, "6"],
        )
    work = f"run, {_SERVICES} services, command"
    yield Comparison(work, ours, "the same script by hand, in a loop", in_turn, 1 / 1.5)
    yield Comparison(work, ours, "the floor: the same script under `xargs -P6`", at_once, 1 / 1.5)
