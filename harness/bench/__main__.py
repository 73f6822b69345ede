"""Time the installed wheel beside its peers: `python -m harness.bench [PART...] [--rounds N]`."""

import argparse
import tempfile
import time
from pathlib import Path

from harness.bench import deployers, gate, kube, reports, targets
from harness.bench.discovery import discovery
from harness.bench.nomad import nomad
from harness.bench.survey import survey
from harness.bench.timing import Bench
from harness.tools import apt_install

_TARGETS = {
    "offline": targets.offline,
    "validate": gate.one_project,
    "gate": gate.repository,
    "run": targets.run,
    "compose": deployers.compose,
    "swarm": deployers.swarm,
    "command": deployers.command,
    "scan": targets.scan,
    "discovery": discovery,
    "html": reports.html,
    "nomad": nomad,
    "kube": kube.real_pods,
    "kube-large": kube.many_nodes,
    "run-on-cluster": targets.run_on_cluster,
}
_PARTS = (*_TARGETS, "survey")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", metavar="PART", help=", ".join(_PARTS))
    parser.add_argument("--rounds", type=int, help="by default, as many as fit in a few seconds")
    options = parser.parse_args()
    parts, started = options.parts or _PARTS, time.monotonic()
    if unknown := set(parts) - set(_PARTS):
        parser.error(f"no such part: {', '.join(sorted(unknown))}")
    apt_install({"/usr/bin/time": "time"})
    with tempfile.TemporaryDirectory(prefix="bench-") as folder:
        bench = Bench(Path(folder), options.rounds)
        print("| Work | auditor | Peer | Its time | Ratio | Target | Met |\n|---|---|---|---|---|---|---|")
        for each in (row for part in parts if part != "survey" for row in _TARGETS[part](bench)):
            peer = f"{each.peer_name} | {each.peer.seconds:.3f} s | {each.ratio:.2f}"
            verdict = f"{each.at_most:.2f} | {'yes' if each.met else 'NO'}" if each.at_most else "none | "
            print(f"| {each.work} | {each.ours} | {peer} | {verdict} |", flush=True)
        if "survey" in parts:
            print("\n| Work, at its usual size | Usual | Ten times that |\n|---|---|---|")
            for work, usual, large in survey(bench):
                print(f"| {work} | {usual} | {large} |")
    print(f"\nThat took {(time.monotonic() - started) / 60:.1f} minutes.")


main()
