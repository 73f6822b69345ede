"""Repeat `run --prove` on Atlas, on the machine as it is and then with every core contended.

Run as `python -m harness.prove_trial [ROUNDS]`, as root, on a machine that is otherwise idle.
"""

import json
import os
import subprocess
import sys
import tempfile
import time
from collections import Counter
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from statistics import median

from auditor.runtimes.docker.private_engine import expected_host
from harness.engines import DisposableEngine, disposable_engine
from harness.tools import ROOT, install_engine

_RIGHT = {"direct": "held", "envelope": "exceeded"}
_MOST_ADDED_SECONDS = 4
_RIVALS_PER_CORE = 4

Results = Counter[tuple[str, str, str]]


def _run(engine: DisposableEngine, *options: str) -> tuple[float, Results]:
    """The seconds that a run took, and its probes by path, resource and result."""
    command = [
        sys.executable,
        "-m",
        "auditor",
        "run",
        str(ROOT / "examples/atlas.yaml"),
        "--host",
        engine.url,
    ]
    with tempfile.TemporaryDirectory() as evidence:
        started = time.monotonic()
        done = subprocess.run(
            [*command, "--evidence", evidence, "--format", "json", *options], capture_output=True
        )
        seconds = time.monotonic() - started
    record = json.loads(done.stdout)
    if record["errors"]:
        sys.exit(f"The run failed: {record['errors'][0]['message']}")
    return seconds, Counter(
        (replica["path"], check["resource"], check["probe"]["result"])
        for replica in record["replicas"]
        for check in replica["checks"]
        if check["probe"]
    )


@contextmanager
def _rivals(count: int) -> Iterator[None]:
    """Spinners, each in a session of its own so that the scheduler cannot treat them as one."""
    spin = ["setpriv", "--pdeathsig", "KILL", "sh", "-c", "while :; do :; done"]
    with ExitStack() as stack:
        for _ in range(count):
            stack.callback(stack.enter_context(subprocess.Popen(spin, start_new_session=True)).kill)
        yield


def _show(title: str, results: Results) -> None:
    print(f"{title} (load average now {os.getloadavg()[0]:.1f})")
    for (path, resource, result), count in sorted(results.items()):
        print(f"  {path:9} {resource:7} {result:13} {count}", flush=True)


def main(rounds: int) -> None:
    install_engine()
    quiet: Results = Counter()
    loaded: Results = Counter()
    added = []
    rivals = _RIVALS_PER_CORE * expected_host().cpus
    with disposable_engine() as engine:
        for _ in range(rounds):
            seconds, results = _run(engine, "--prove")
            quiet += results
            added.append(seconds - _run(engine)[0])
        _show("As it is", quiet)
        print(f"  --prove adds {median(added):.1f} s (median; at most {max(added):.1f} s)")
        with _rivals(rivals):
            for _ in range(rounds):
                loaded += _run(engine, "--prove")[1]
            _show(f"Beside {rivals} spinners", loaded)
    wanted = {
        (path, resource, result): rounds for path, result in _RIGHT.items() for resource in ("cpu", "memory")
    }
    criteria = {
        "right every time on the machine as it is": dict(quiet) == wanted,
        "never the opposite under load": all(
            result in (_RIGHT[path], "inconclusive") for path, _, result in loaded
        ),
        f"adds under {_MOST_ADDED_SECONDS} s": median(added) < _MOST_ADDED_SECONDS,
    }
    for criterion, is_met in criteria.items():
        print(f"{'met' if is_met else 'NOT MET'}: {criterion}")
    sys.exit(not all(criteria.values()))


if __name__ == "__main__":
    main(int(sys.argv[1]) if sys.argv[1:] else 20)
