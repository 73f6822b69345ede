import pytest

from auditor.model.observation import Probe
from auditor.model.resources import Resources

MEBI = 1 << 20
ATLAS = Resources(nano_cpus=250_000_000, memory_bytes=128 * MEBI)
HELD = {"cpu.max": "25000 100000\n", "memory.max": f"{128 * MEBI}\n"}
DROPPED = {"envelope": Resources(), "engine": Resources()}
PROVED = {"cpu": Probe("held", ""), "memory": Probe("held", "")}


@pytest.fixture
def replicas(bench):
    return {
        "held": bench.replica(bench.observation(ATLAS, HELD)),
        "proved": bench.replica(bench.observation(ATLAS, HELD, probes=PROVED)),
        "unsure": bench.replica(
            bench.observation(ATLAS, HELD, probes=PROVED | {"cpu": Probe("inconclusive", "busy")})
        ),
        "lost": bench.replica(bench.observation(ATLAS, {}, hops=DROPPED), "envelope"),
        "unread": bench.replica(bench.observation(ATLAS, None)),
        "down": bench.replica(bench.observation(ATLAS, None, state="not-running")),
        "gone": bench.replica(bench.observation(ATLAS, None, state="vanished")),
        "bare": bench.replica(bench.observation(Resources(), {}), workload="bare"),
        "soft": bench.replica(bench.observation(Resources(cpu_shares=2), {"cpu.shares": "2"})),
    }


def codes(findings):
    return {finding.code for finding in findings}


@pytest.mark.parametrize(
    ("names", "policy", "status", "expected"),
    [
        ("held", {}, 0, ""),
        ("held bare", {}, 0, ""),
        ("", {}, 3, "nothing-checked"),
        ("bare", {}, 3, "nothing-checked"),
        ("soft", {}, 3, "nothing-checked"),
        ("held lost", {}, 2, "limit-missing"),
        ("down", {}, 2, "replica-not-running"),
        ("held gone", {}, 3, "replica-unchecked"),
        ("unread", {}, 3, "kernel-unread"),
        ("unread lost", {}, 2, "kernel-unread limit-missing"),
        ("unread", {"allow_unverified": True}, 0, "kernel-unread"),
        ("gone", {"allow_unverified": True}, 3, "replica-unchecked"),
        ("held", {"require": ("cpu", "memory")}, 0, ""),
        ("held", {"require": ("pids",)}, 2, "limit-required"),
        ("bare", {"require": ("memory",)}, 2, "limit-required nothing-checked"),
        ("held proved held", {"prove": True}, 0, ""),
        ("held", {"prove": True}, 3, "probe-inconclusive"),
        ("unsure held", {"prove": True}, 3, "probe-inconclusive"),
        ("held lost", {"expect": {"envelope": "missing", "direct": "enforced"}}, 0, "limit-missing"),
        ("held lost", {"expect": {"envelope": "different"}}, 2, "limit-missing"),
        ("held lost", {"expect": {"direct": "missing"}}, 2, "limit-missing expectation-unmet"),
        ("held", {"expect": {"direct": "missing"}}, 2, "expectation-unmet"),
        ("held", {"expect": {"swarm": "missing"}}, 3, "nothing-checked"),
        ("down", {"expect": {"direct": "not-running"}}, 0, "replica-not-running"),
        ("unread", {"expect": {"direct": "configured"}}, 3, "kernel-unread"),
        ("unread", {"expect": {"direct": "enforced"}}, 3, "kernel-unread"),
        ("gone", {"expect": {"direct": "unchecked"}}, 3, "replica-unchecked"),
        ("held gone", {"expect": {"direct": "missing"}}, 3, "replica-unchecked expectation-unmet"),
        ("bare", {"expect": {"direct": "unlimited"}}, 3, "nothing-checked"),
        ("lost", {"expect": {"envelope": "missing"}, "prove": True}, 3, "limit-missing probe-inconclusive"),
        (
            "lost",
            {"expect": {"envelope": "missing"}, "require": ("pids",)},
            2,
            "limit-missing limit-required",
        ),
    ],
)
def test_the_findings_carry_the_exit_status(bench, replicas, names, policy, status, expected):
    found, findings = bench.judge(*(replicas[name] for name in names.split()), **policy)
    assert (found, codes(findings)) == (status, set(expected.split()))
    assert all(finding.message.endswith(".") and finding.fix for finding in findings)


def test_identical_replicas_and_limits_lost_alike_share_one_finding(bench):
    lost = bench.observation(ATLAS, {}, hops=DROPPED)
    (finding,) = bench.judge(*(bench.replica(lost, "envelope", number) for number in (1, 2, 3)))[1]
    assert finding.message.startswith(
        "api through envelope: the CPU limit (250m) and the memory limit (128Mi) were lost in the task"
        " envelope"
    )
    assert (finding.workload, finding.path, finding.resource) == ("api", "envelope", "cpu,memory")


def test_the_one_replica_that_drifted_is_named(bench):
    files = [HELD, HELD | {"cpu.max": "100000 100000\n"}, HELD]
    scanned = [bench.replica(bench.observation(ATLAS, each), "scan", n) for n, each in enumerate(files, 1)]
    (finding,) = bench.judge(*scanned, kind="scan")[1]
    assert (
        finding.message
        == "api replica 2: the CPU limit (250m) was lost in the kernel's cgroup, which has 1 CPU."
    )


def test_each_hop_has_a_fix_of_its_own(bench):
    hops = ("envelope", "agent", "resolved", "service", "task", "engine", "kernel")
    fixes = set()
    for hop in hops:
        observation = bench.observation(ATLAS, {}, hops={} if hop == "kernel" else {hop: Resources()})
        fixes.add(bench.judge(bench.replica(observation, "swarm"))[1][0].fix)
    assert len(fixes) == len(hops)


def test_the_host_is_blamed_only_where_direct_loses_the_limit_too(bench, replicas):
    lost = bench.observation(ATLAS, {})
    compose = bench.replica(lost, "compose")
    assert codes(bench.judge(compose, replicas["held"])[1]) == {"limit-missing"}
    findings = bench.judge(compose, bench.replica(lost), replicas["lost"])[1]
    assert {finding.path: finding.code for finding in findings} == {
        "compose": "host-cannot-enforce",
        "direct": "host-cannot-enforce",
        "envelope": "limit-missing",
    }


def test_a_deployers_own_loss_is_not_put_on_the_host_for_another_loss_of_directs(bench):
    capped = bench.replica(bench.observation(ATLAS, HELD, parent={"memory.max": "33554432"}))
    dropped = bench.replica(bench.observation(ATLAS, {}, hops={"engine": Resources()}), "command")
    assert codes(bench.judge(capped, dropped)[1]) == {"parent-cgroup-tighter", "limit-missing"}


def test_a_cap_too_small_for_any_quota_is_not_the_hosts_fault(bench):
    loss = bench.judge(bench.replica(bench.observation(Resources(nano_cpus=1000), {})))[1][0]
    assert loss.code == "limit-missing"
    assert "0.01 CPU" in loss.fix


def test_a_tighter_parent_is_named(bench):
    (finding,) = bench.judge(
        bench.replica(bench.observation(ATLAS, HELD, parent={"memory.max": "33554432"}))
    )[1]
    assert finding.code == "parent-cgroup-tighter"
    assert "/team.slice caps memory at 32Mi" in finding.message


@pytest.mark.parametrize(
    ("declared", "engine", "files", "code", "words"),
    [
        (ATLAS, Resources(250, 128 * MEBI), HELD | {"cpu.max": "max"}, "unit-slip", "1,000,000 in the"),
        (
            ATLAS,
            Resources(250_000_000, 128 * 10**6),
            HELD | {"memory.max": "128000000"},
            "unit-slip",
            "Mi to M",
        ),
        (None, Resources(nano_cpus=250), {}, "unit-slip", "NanoCpus is 250"),
        (None, Resources(memory_bytes=100 << 30), {"memory.max": str(100 << 30)}, "limit-above-host", "8Gi"),
        (None, Resources(8 * 10**9), {"cpu.max": "800000 100000"}, "limit-above-host", "only 4 CPU"),
        (ATLAS, ATLAS, HELD | {"pids.max": "2048"}, "limit-undeclared", "2048"),
        (ATLAS, Resources(1000, 128 * MEBI), HELD, "engine-disagrees", "next restart"),
        (
            Resources(memory_reservation_bytes=MEBI),
            Resources(),
            {},
            "soft-setting-lost",
            "lost in the engine's HostConfig",
        ),
    ],
)
def test_warnings(bench, declared, engine, files, code, words):
    seen = bench.observation(declared, files, hops={"engine": engine}, host_size=bench.host.size)
    findings = bench.judge(bench.replica(seen))[1]
    (warning,) = [finding for finding in findings if finding.severity == "warning"]
    assert warning.code == code
    assert words in warning.message


@pytest.mark.parametrize(
    ("files", "parent", "ceiling"),
    [
        ({"memory.swap.max": "max"}, None, "~1.1Gi"),
        ({"memory.memsw.limit_in_bytes": str(256 * MEBI)}, None, "256Mi"),
        ({"memory.swap.max": "max"}, {"memory.swap.max": str(32 * MEBI)}, "160Mi"),
    ],
)
def test_the_ceiling_with_swap_is_the_tightest_of_own_parent_and_host(bench, files, parent, ceiling):
    observation = bench.observation(ATLAS, HELD | files, parent=parent, swap=1 << 30)
    (finding,) = bench.judge(bench.replica(observation, dialect="compose"))[1]
    assert finding.message.endswith(f"the real ceiling is {ceiling}.")
    assert "`memswap_limit`" in finding.fix


def test_a_required_limit_that_only_the_engine_shows_is_not_a_pass(bench):
    extra = bench.observation(Resources(), None, hops={"engine": ATLAS})
    held = bench.observation(ATLAS, HELD)
    assert bench.judge(bench.replica(held), bench.replica(extra, workload="b"), require=("cpu",))[0] == 3
