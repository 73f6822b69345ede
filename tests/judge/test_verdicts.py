import pytest
from hypothesis import given
from hypothesis import strategies as st

from auditor.judge import rounding
from auditor.kernel import cgroup
from auditor.model.observation import Probe, SharedCap, StatsReading
from auditor.model.resources import Resources

MEBI = 1 << 20
ATLAS = Resources(nano_cpus=250_000_000, memory_bytes=128 * MEBI)
HELD = {"cpu.max": "25000 100000\n", "memory.max": f"{128 * MEBI}\n", "pids.max": "max\n"}
OPEN = {"cpu.max": "max 100000\n", "memory.max": "max\n", "pids.max": "max\n"}


def outcome(check):
    return check.verdict, check.lost_at


def test_a_loss_is_put_at_the_first_hop_that_disagrees(bench):
    checks = bench.checks(ATLAS, OPEN, hops={"envelope": ATLAS, "agent": Resources(), "engine": Resources()})
    assert outcome(checks["cpu"]) == ("missing", "agent")
    assert list(checks["cpu"].values.items()) == [
        *(("declared", 250_000_000), ("envelope", 250_000_000)),
        *(("agent", None), ("engine", None), ("kernel", None)),
    ]
    assert outcome(checks["pids"]) == ("unlimited", None)


@pytest.mark.parametrize(
    ("driver", "declared", "engine", "quota", "expected"),
    [
        ("cgroupfs", 2_100_000_000, 2_099_999_872, 209_999, ("enforced", None)),
        ("systemd", 2_100_000_000, 2_099_999_872, 210_000, ("enforced", None)),
        ("cgroupfs", 333_333_333, 333_333_344, 33_333, ("enforced", None)),
        ("cgroupfs", 333_333_340, 333_333_344, 33_333, ("enforced", None)),
        ("cgroupfs", 1_001_000_000, 1_000_999_999, 100_099, ("enforced", None)),
        ("systemd", 125_000_000, 125_000_000, 13_000, ("enforced", None)),
        ("cgroupfs", 125_000_000, 125_000_000, 13_000, ("different", "kernel")),
        ("systemd", 125_000_000, 125_000_000, 12_000, ("different", "kernel")),
        ("systemd", 250_000_000, 250_000_000, 26_000, ("different", "kernel")),
        ("cgroupfs", 250_000_000, 250_000_000, 24_999, ("different", "kernel")),
        ("cgroupfs", 250_000_000, 250_010_000, 25_001, ("different", "engine")),
        ("cgroupfs", 250_000_000, 250, "max", ("missing", "engine")),
    ],
)
def test_cpu_is_allowed_exactly_the_rounding_of_each_layer(bench, driver, declared, engine, quota, expected):
    bench.with_host(cgroup_driver=driver)
    hops = {"engine": Resources(nano_cpus=engine)}
    checks = bench.checks(Resources(nano_cpus=declared), {"cpu.max": f"{quota} 100000\n"}, hops=hops)
    assert outcome(checks["cpu"]) == expected


def test_a_quota_with_its_own_period_is_one_number(bench):
    declared = Resources(nano_cpus=333_333_333, cpu_quota=10_000, cpu_period=30_000)
    files = {"cpu.cfs_quota_us": "10000\n", "cpu.cfs_period_us": "30000\n"}
    assert bench.checks(declared, files)["cpu"].verdict == "enforced"


@pytest.mark.parametrize(
    ("page_size", "held", "verdict"),
    [
        (4096, 99_999_744, "enforced"),
        (65_536, 99_942_400, "enforced"),
        (4096, 99_942_400, "different"),
        (4096, 99_999_744 + 4096, "different"),
        (4096, 9223372036854771712, "missing"),
        (65_536, 9223372036854710272, "missing"),
    ],
)
def test_memory_rounds_down_to_the_hosts_own_page(bench, page_size, held, verdict):
    files = {"memory.limit_in_bytes": f"{held}\n"}
    assert (
        bench.checks(Resources(memory_bytes=10**8), files, page_size=page_size)["memory"].verdict == verdict
    )


def test_a_tighter_parent_makes_a_right_limit_different(bench):
    checks = bench.checks(ATLAS, HELD, parent={"memory.max": f"{96 * MEBI}\n", "cpu.max": "25000 100000\n"})
    assert outcome(checks["memory"]) == ("different", "kernel")
    assert checks["memory"].shared_cap == SharedCap(96 * MEBI, "/team.slice")
    assert checks["memory"].values["kernel"] == 96 * MEBI
    assert (checks["cpu"].verdict, checks["cpu"].shared_cap) == ("enforced", None)


def test_a_parent_with_the_declared_value_is_no_limit_of_its_own(bench):
    check = bench.checks(ATLAS, OPEN, parent=HELD)["memory"]
    assert (outcome(check), check.shared_cap.amount) == (("missing", "kernel"), 128 * MEBI)


def test_systemds_default_does_not_stand_in_for_a_lost_pids_limit(bench):
    bench.with_host(cgroup_driver="systemd")
    checks = bench.checks(Resources(pids=1747), {"pids.max": "1747\n"}, hops={"engine": Resources()})
    assert outcome(checks["pids"]) == ("missing", "engine")


def test_with_the_kernel_unread(bench):
    checks = bench.checks(ATLAS, None, hops={"engine": Resources(nano_cpus=250_000_000)})
    assert [outcome(checks[name]) for name in ("cpu", "memory")] == [
        ("configured", None),
        ("missing", "engine"),
    ]
    assert "kernel" not in checks["cpu"].values
    bench.with_host(cannot_limit=("cpu",))
    assert outcome(bench.checks(ATLAS, None)["cpu"]) == ("missing", "kernel")
    bench.with_host(product="podman")
    assert outcome(bench.checks(ATLAS, None)["cpu"]) == ("configured", None)


@pytest.mark.parametrize(
    ("declared", "stats", "verdict"),
    [
        (128 * MEBI, {"memory_limit": 128 * MEBI}, "enforced"),
        (128 * MEBI, {"memory_limit": 8 << 30}, "missing"),
        (100 << 30, {"memory_limit": 8 << 30}, "configured"),
        (128 * MEBI, {"memory_limit": 128 * MEBI, "hierarchical_memory_limit": 32 * MEBI}, "different"),
        (128 * MEBI, {"memory_limit": 128 * MEBI, "has_cgroup_parent": True}, "configured"),
    ],
)
def test_stats_in_a_record_of_format_1_count_as_they_did(bench, declared, stats, verdict):
    checks = bench.checks(Resources(memory_bytes=declared), None, stats=StatsReading(**stats))
    assert checks["memory"].verdict == verdict


@pytest.mark.parametrize(
    ("state", "verdict"),
    [
        ("paused", "enforced"),
        ("not-running", "not-running"),
        ("unsettled", "unchecked"),
        ("vanished", "unchecked"),
        ("untried", "unchecked"),
    ],
)
def test_only_a_live_container_can_pass(bench, state, verdict):
    assert bench.checks(ATLAS, HELD, state=state)["cpu"].verdict == verdict


def test_a_load_that_gets_past_the_limit_is_lost_at_load(bench):
    checks = bench.checks(ATLAS, HELD, probes={"cpu": Probe("exceeded", ""), "memory": Probe("held", "")})
    assert [outcome(checks[name]) for name in ("cpu", "memory")] == [
        ("different", "load"),
        ("enforced", None),
    ]


@pytest.mark.parametrize(
    ("declared", "engine", "files", "expected"),
    [
        ("0,1,2", "0,1,2", {"cpuset.cpus": "0-2\n"}, ("enforced", None)),
        ("0", "0", {"cpuset.cpus": "0-3\n"}, ("different", "kernel")),
        ("0-1", "0-1", {"cpuset.cpus": "0-1\n", "cpuset.cpus.effective": "0\n"}, ("different", "kernel")),
        ("0", "0", {"cpuset.cpus": "\n", "cpuset.cpus.effective": "0\n"}, ("missing", "kernel")),
        ("0-3", None, {"cpuset.cpus": "0-3\n"}, ("missing", "engine")),
    ],
)
def test_cpusets_are_compared_as_sets(bench, declared, engine, files, expected):
    checks = bench.checks(Resources(cpuset=declared), files, hops={"engine": Resources(cpuset=engine)})
    assert outcome(checks["cpuset"]) == expected


@pytest.mark.parametrize(("weight", "lost_at"), [(39, None), (100, None), (40, "kernel")])
def test_shares_may_become_either_runtimes_weight(bench, weight, lost_at):
    checks = bench.checks(Resources(cpu_shares=1024), {"cpu.weight": f"{weight}\n"})
    assert outcome(checks["cpu_shares"]) == ("soft", lost_at)


def test_swap_left_open_on_purpose_and_then_capped_is_different(bench):
    declared = Resources(memory_bytes=MEBI, memory_swap_bytes=-1)
    files = {"memory.max": f"{MEBI}\n", "memory.swap.max": "max\n"}
    assert bench.checks(declared, files)["swap"].verdict == "unlimited"
    hops = {"engine": Resources(memory_bytes=MEBI, memory_swap_bytes=2 * MEBI)}
    checks = bench.checks(declared, files | {"memory.swap.max": f"{MEBI}\n"}, hops=hops)
    assert outcome(checks["swap"]) == ("different", "engine")


def test_with_no_file_the_default_swap_is_checked_only_where_it_drifted(bench):
    hops = {"engine": Resources(memory_bytes=MEBI, memory_swap_bytes=2 * MEBI)}
    files = {"memory.max": f"{MEBI}\n", "memory.swap.max": f"{MEBI}\n"}
    assert "swap" not in bench.checks(None, files, hops=hops)
    assert bench.checks(None, files | {"memory.swap.max": "max\n"}, hops=hops)["swap"].verdict == "missing"


@given(st.integers(10**7, 512 * 10**9))
def test_rounding_never_moves_a_cpu_cap_further_than_its_layer_does(nano_cpus):
    assert all(abs(each - nano_cpus) <= nano_cpus / 2**22 for each in rounding.through_floats(nano_cpus))
    sent = rounding.to_whole_microseconds(nano_cpus)
    assert 0 <= nano_cpus - sent < 10_000
    assert 0 <= rounding.systemd_quota(sent, 100_000) * 10_000 - sent < 10**7


@given(st.lists(st.integers(0, 40), min_size=1))
def test_cpu_ranges_cover_exactly_the_cpus_listed(cpus):
    ranges = cgroup.cpu_ranges(",".join(map(str, cpus)))
    assert [cpu for first, last in ranges for cpu in range(first, last + 1)] == sorted(set(cpus))
    assert cgroup.cpu_ranges(",".join(f"{first}-{last}" for first, last in ranges)) == ranges


@given(st.dictionaries(st.sampled_from([*HELD, "memory.swap.max", "cpu.cfs_quota_us"]), st.text()))
def test_any_text_in_a_records_files_gives_a_cap_or_none(files):
    for resource in ("cpu", "memory", "pids", "swap"):
        amount = cgroup.cap(files, resource)
        assert amount is None or amount >= 0


@pytest.mark.parametrize("held", [19, 21])
def test_a_pids_cap_must_be_the_very_one(bench, held):
    checks = bench.checks(Resources(pids=20), {"pids.max": f"{held}\n"})

    assert outcome(checks["pids"]) == ("different", "kernel")


def test_another_cpuset_in_the_engine_is_lost_there(bench):
    hops = {"engine": Resources(cpuset="1")}
    checks = bench.checks(Resources(cpuset="0"), {"cpuset.cpus": "1\n"}, hops=hops)

    assert outcome(checks["cpuset"]) == ("different", "engine")


@pytest.mark.parametrize("declared", [None, Resources()])
def test_stats_clamped_to_a_size_that_the_host_has_outgrown_are_no_limit(bench, declared):
    stats = StatsReading(memory_limit=4 << 30)
    seen = bench.observation(declared, None, stats=stats, host_size=bench.host.size)

    assert bench.replica(seen).checks[1].verdict == "unlimited"
    assert bench.judge(bench.replica(seen), require=("memory",))[0] == 2


def test_a_container_in_a_virtual_machine_is_configured_at_best(bench):
    seen = bench.observation(ATLAS, HELD, unverifiable={"memory": "it runs in a virtual machine"})
    status, (finding,) = bench.judge(bench.replica(seen))

    assert (status, finding.code) == (3, "kernel-unread")
    assert "virtual machine" in finding.message
