"""Kill runs and break their engine calls, by seed. Nothing may leak, and nothing foreign be touched.

Run as `python -m harness.faults [--seeds N] [--first N] [--path NAME] [--scenario NAME]`.
"""

import argparse
import statistics
import sys
from collections import Counter

from harness.fault_scenarios import SCENARIOS
from harness.fault_trial import PATHS, Outcome, Rig, rig


def run_seed(hosts: Rig, seed: int, path: str | None = None, scenario: str | None = None) -> Outcome:
    """Consecutive seeds go through every scenario on one path, and then on the next."""
    path = path or list(PATHS)[seed // len(SCENARIOS) % len(PATHS)]
    scenario = scenario or list(SCENARIOS)[seed % len(SCENARIOS)]
    with hosts.trial(seed, path, scenario) as trial:
        SCENARIOS[scenario](trial)
        return trial.outcome()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, default=200)
    parser.add_argument("--first", type=int, default=0)
    parser.add_argument("--path", choices=PATHS)
    parser.add_argument("--scenario", choices=SCENARIOS)
    options = parser.parse_args()
    outcomes = []
    with rig() as hosts:
        for seed in range(options.first, options.first + options.seeds):
            outcomes.append(outcome := run_seed(hosts, seed, options.path, options.scenario))
            verdict = "; ".join(outcome.violations) or "ok"
            print(
                f"{seed:4} {outcome.path:10} {outcome.scenario:15} status {outcome.status:3} {verdict}",
                flush=True,
            )
    print("\nScenario         Trials  Exit statuses")
    for scenario in SCENARIOS:
        statuses = Counter(each.status for each in outcomes if each.scenario == scenario)
        print(f"{scenario:16} {statuses.total():6}  {dict(sorted(statuses.items()))}")
    for path in PATHS:
        if seconds := [
            each.reaped_in for each in outcomes if each.path == path and each.reaped_in is not None
        ]:
            figures = f"median {statistics.median(seconds):.2f} s, longest {max(seconds):.2f} s"
            print(f"From SIGKILL to the last object gone, {path}: {figures} ({len(seconds)} kills)")
    failed = sum(bool(each.violations) for each in outcomes)
    print(f"{len(outcomes) - failed} passed, {failed} failed")
    sys.exit(bool(failed))


if __name__ == "__main__":
    main()
