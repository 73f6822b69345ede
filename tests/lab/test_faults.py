"""A slice of the fault suite. `make faults` runs all of it."""

import pytest

from harness.fault_scenarios import SCENARIOS
from harness.fault_trial import PATHS, rig
from harness.faults import run_seed

pytestmark = pytest.mark.system


@pytest.fixture(scope="module")
def hosts():
    with rig() as started:
        yield started


@pytest.mark.parametrize(("seed", "scenario"), list(enumerate(SCENARIOS, 30)))
def test_no_fault_leaks_an_object_or_touches_a_foreign_one(hosts, seed, scenario):
    assert run_seed(hosts, seed, "envelope", scenario).violations == []


@pytest.mark.parametrize("path", [path for path in PATHS if path != "envelope"])
def test_a_real_deployer_is_cleaned_up_after_a_kill(hosts, path):
    assert run_seed(hosts, 7, path, "kill").violations == []
