"""A fix names the cause at hand, in the user's own terms."""

import pytest

from auditor.model.resources import Resources

MI = 1 << 20
NONE = {"cpu.max": "max 100000", "memory.max": "max", "pids.max": "max"}
MEMORY = NONE | {"memory.max": str(64 * MI), "memory.swap.max": "max"}


def finding(bench, code, observation, **policy):
    _, findings = bench.judge(bench.replica(observation, "scan"), kind="scan", **policy)
    return next(each for each in findings if each.code == code)


def test_a_parents_cap_is_named_where_nothing_has_a_limit(bench):
    seen = bench.observation(None, NONE, parent={"memory.max": str(64 * MI)})

    assert "memory cap of /team.slice (64Mi)" in finding(bench, "nothing-checked", seen).message


@pytest.mark.parametrize("code", ["nothing-checked", "limit-required"])
def test_a_host_that_discards_limits_is_to_be_mended_first(bench, code):
    bench.with_host(cannot_limit=("memory",))

    assert (
        "cgroup_enable=memory" in finding(bench, code, bench.observation(None, NONE), require=("memory",)).fix
    )


def test_a_limit_that_is_in_effect_is_to_be_declared(bench):
    seen = bench.observation(None, MEMORY)

    assert finding(bench, "nothing-checked", seen).fix == "Declare it with `docker run --memory`."


@pytest.mark.parametrize(
    ("style", "words"), [("compose-short", "`memswap_limit`"), ("stack", "swapoff"), ("nomad", "swapoff")]
)
def test_open_swap_asks_for_no_key_that_the_deployer_refuses(bench, style, words):
    seen = bench.observation(Resources(memory_bytes=64 * MI), MEMORY, swap=1 << 30, style=style)

    assert words in finding(bench, "swap-open", seen).fix
