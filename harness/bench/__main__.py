"""Time the installed wheel beside its peers: `python -m harness.bench [PART...] [--rounds N]`."""

import argparse
import tempfile
from pathlib import Path

from harness.bench import kube, targets
from harness.bench.discovery import discovery
from harness.bench.gate import gate
from harness.bench.nomad import nomad
from harness.bench.survey import survey
from harness.bench.timing import Bench
from harness.tools import apt_install

_TARGETS = {"offline": targets.offline, "gate": gate, "run": targets.run, "scan": targets.scan}
_TARGETS |= {"kube": kube.real_pods, "kube-large": kube.many_nodes, "run-on-cluster": targets.run_on_cluster}
_TARGETS |= {"discovery": discovery, "usage": targets.usage, "nomad": nomad}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", metavar="PART", help=f"{', '.join(_TARGETS)} or survey")
    parser.add_argument("--rounds", type=int, default=5)
    options = parser.parse_args()
    parts = options.parts or [*_TARGETS, "survey"]
    apt_install({"/usr/bin/time": "time"})
    with tempfile.TemporaryDirectory(prefix="bench-") as folder:
        bench = Bench(Path(folder), options.rounds)
        print("| Work | auditor | Peer | Its time | Ratio | Target | Met |\n|---|---|---|---|---|---|---|")
        for each in (row for part in parts if part != "survey" for row in _TARGETS[part](bench)):
            peer = f"{each.peer_name} | {each.peer.seconds:.3f} s"
            verdict = f"{each.ratio:.2f} | {each.at_most:.2f} | {'yes' if each.met else 'NO'}"
            print(f"| {each.work} | {each.ours} | {peer} | {verdict} |", flush=True)
        if "survey" in parts:
            print("\n| Work, at its usual size | Usual | Ten times that |\n|---|---|---|")
            for work, usual, large in survey(bench):
                print(f"| {work} | {usual} | {large} |")


main()
