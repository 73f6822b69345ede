"""How counters become a probe's result, and when a probe does not run."""

import pytest
from msgspec.structs import replace

from auditor.kernel.probes import cpu, memory, pids
from auditor.kernel.probes.shell import Target
from auditor.model.host import Endpoint, Host
from auditor.model.observation import KernelReading

MEBI = 1 << 20
HOST = Host(endpoint=Endpoint("unix:///run/docker.sock"), cpus=2, memory_bytes=8 << 30)
LIMITED = {"memory.max": str(128 * MEBI), "memory.swap.max": str(128 * MEBI)}


def target(limit, files, parent=None, swap=0):
    ancestors = {"/team.slice": parent or {}}
    kernel = KernelReading(
        cgroup="/c", files=files, ancestors=ancestors, page_size=4096, host_swap_bytes=swap
    )
    return Target(limit, kernel, HOST, lambda command: pytest.fail("a load was started"))


@pytest.mark.parametrize(
    ("quota", "used", "throttled", "result"),
    [
        (25_000, 0.25, 10, "held"),
        (25_000, 0.25, 6, "held"),
        (25_000, 0.30, 10, "held"),
        ("max", 0.97, 0, "exceeded"),
        (50_000, 0.50, 10, "exceeded"),
        ("max", 0.247, 0, "inconclusive"),
        (25_000, 0.10, 0, "inconclusive"),
        (25_000, 0.10, 1, "inconclusive"),
        (30_000, 0.30, 10, "inconclusive"),
        (25_000, 0, 0, "inconclusive"),
    ],
)
def test_cpu_is_held_only_by_throttling_at_the_limit(quota, used, throttled, result):
    before = {"early": "100", "late": "100", "cpu.stat": "usage_usec 0\nnr_periods 0\nnr_throttled 0"}
    stat = f"usage_usec {int(used * 1e6)}\nnr_periods 10\nnr_throttled {throttled}"
    after = {"early": "200", "late": "200", "cpu.stat": stat}
    assert cpu.interpret(target(250_000_000, {"cpu.max": f"{quota} 100000"}), before, after).result == result


def test_time_lost_while_reading_the_counters_is_not_taken_for_excess():
    before = {"early": "0", "late": "100", "cpuacct.usage": "0", "cpu.stat": "nr_throttled 0"}
    after = {"early": "150", "late": "150", "cpuacct.usage": "375000000", "cpu.stat": "nr_throttled 15"}
    assert cpu.interpret(target(250_000_000, {"cpu.max": "25000 100000"}), before, after).result == "held"


@pytest.mark.parametrize(
    ("files", "fills", "after", "result"),
    [
        (LIMITED, {"under": "1+0\n"}, {"memory.events": "oom 1\noom_kill 1"}, "held"),
        (LIMITED, {"under": "1+0\n"}, {"memory.events": "oom 0\noom_kill 1"}, "inconclusive"),
        (LIMITED, {}, {"memory.events": "oom 1\noom_kill 1"}, "inconclusive"),
        (
            LIMITED,
            {"under": "1+0\n", "past": "0+1\n"},
            {"memory.events": "oom 0\noom_kill 0"},
            "inconclusive",
        ),
        ({}, {"under": "1+0\n", "past": "1+0\n"}, {}, "exceeded"),
        (
            {"memory.max": str(150 * MEBI)},
            {"under": "1+0\n"},
            {"memory.events": "oom 1\noom_kill 1", "memory.peak": str(150 * MEBI)},
            "exceeded",
        ),
        (
            {"memory.max": str(150 * MEBI)},
            {"under": "1+0\n"},
            {"memory.events": "oom 1\noom_kill 1"},
            "inconclusive",
        ),
    ],
    ids=[
        "own limit",
        "killed by another",
        "control died",
        "deadline",
        "survived",
        "larger",
        "larger, no peak",
    ],
)
def test_memory_is_held_only_by_a_kill_at_its_own_limit(files, fills, after, result):
    before = {"memory.events": "oom 0\noom_kill 0"}
    assert memory.interpret(target(128 * MEBI, files), fills, before, after).result == result


@pytest.mark.parametrize(("peak", "result"), [(128 * MEBI, "held"), (80 * MEBI, "inconclusive")])
def test_on_v1_the_peak_tells_whose_limit_killed(peak, result):
    limited = target(128 * MEBI, {"memory.limit_in_bytes": str(128 * MEBI)})
    after = {"memory.oom_control": "oom_kill 1", "memory.max_usage_in_bytes": str(peak)}
    assert (
        memory.interpret(limited, {"under": "1+0\n"}, {"memory.oom_control": "oom_kill 0"}, after).result
        == result
    )


def test_cruns_scope_is_not_taken_for_a_parent_shared_with_others():
    ancestors = {"/libpod.scope": LIMITED, "/": {"memory.max": str(1 << 30)}}
    limited = target(128 * MEBI, LIMITED)
    kernel = replace(limited.kernel, cgroup="/libpod.scope/container", ancestors=ancestors)
    assert limited._replace(kernel=kernel).neighbours_cap("memory").set_by == "/"


def test_the_allocation_goes_past_usable_swap():
    assert memory.demand(target(128 * MEBI, LIMITED)) == 160 * MEBI
    assert memory.demand(target(128 * MEBI, LIMITED, swap=1 << 30)) == 320 * MEBI


@pytest.mark.parametrize(
    ("own", "forks", "current", "refused", "result"),
    [("20", 18, 20, 1, "held"), ("max", 24, 26, 0, "exceeded"), ("20", 13, 15, 1, "inconclusive")],
)
def test_pids_are_held_only_by_a_refusal_at_the_cap(own, forks, current, refused, result):
    after = {"pids.current": str(current), "pids.events": f"max {refused}"}
    assert (
        pids.interpret(target(20, {"pids.max": own}), forks, {"pids.events": "max 0"}, after).result == result
    )


@pytest.mark.parametrize(
    ("kind", "limit", "parent", "words"),
    [
        (cpu, 2 * 10**9, None, "a host with 2 CPU"),
        (memory, 100 << 30, None, "ceiling"),
        (memory, 128 * MEBI, {"memory.max": str(256 * MEBI)}, "/team.slice"),
        (pids, 100_000, None, "ceiling"),
        (pids, 20, {"pids.max": "32"}, "/team.slice"),
    ],
)
def test_a_probe_with_no_room_is_skipped_with_the_reason(kind, limit, parent, words):
    probe = kind.probe(target(limit, {}, parent))
    assert probe.result == "inconclusive"
    assert probe.reason.startswith("skipped")
    assert words in probe.reason
