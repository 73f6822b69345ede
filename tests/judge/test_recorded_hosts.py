"""What seven real cgroup v2 hosts gave, laid out as files and put through the reader and the judge."""

import json
from pathlib import Path

import msgspec
import pytest
from msgspec.structs import replace

from auditor.judge.host import abilities_of, gaps_of
from auditor.kernel.local import LocalKernel
from auditor.model.instance import Instance
from auditor.model.observation import Observation, SharedCap
from auditor.runtimes.docker.identity import Info, Version, host_of
from auditor.runtimes.docker.inspection import with_inspection
from auditor.runtimes.docker.replies import Inspection, ResourceFields
from auditor.runtimes.docker.stats import Stats

HOSTS = {
    path.stem: json.loads(path.read_text()) for path in (Path(__file__).parents[1] / "data/hosts").iterdir()
}
ALL_LIMITS = HOSTS["v2-systemd"]["cases"]["a-all-limits"]["requested"]
# What the containers that already existed were once created with.
CREATED_WITH = {"m": {"NanoCpus": 125_000_000}}

SOFT = "cpu_shares=soft memory_reservation=soft"
ALL = f"cpu=enforced memory=enforced pids=enforced {SOFT}"
MEMORY, CPU = "memory=enforced", "cpu=enforced"
OVERWRITTEN = f"cpu=missing@kernel memory=missing@kernel pids=missing@kernel {SOFT}"
NO_MEMORY = "cpu=enforced memory=missing@engine pids=enforced cpu_shares=soft memory_reservation=soft@engine"
NOT_APPLIED = (
    "memory=missing@kernel pids=missing@kernel cpu_shares=soft@kernel memory_reservation=soft@kernel"
)
DOWN = " ".join(
    f"{name}=not-running" for name in ("cpu", "memory", "pids", "cpu_shares", "memory_reservation")
)

# By host and case: every verdict but `unlimited`, with the hop of the loss.
VERDICTS = {
    "v2-cgroupfs": {"a": ALL, "b": "", "c": MEMORY, "c2": MEMORY, "d": CPU, "e": "", "f": MEMORY},
    "v2-systemd": {
        "a": ALL,
        "b": "",
        "c": MEMORY,
        "c2": MEMORY,
        "d": CPU,
        "e": "",
        "f": MEMORY,
        "i": OVERWRITTEN,
        "j": OVERWRITTEN,
        "k": f"cpu=different@kernel memory=different@kernel pids=enforced {SOFT}",
        "l": f"cpu=different@engine memory=different@engine pids=different@engine {SOFT}",
        "m": CPU,
    },
    "v2-systemd-swap": {
        "a": ALL,
        "b": "",
        "c": MEMORY,
        "d": CPU,
        "e": "",
        "f": MEMORY,
        "p": MEMORY,
        "g": "memory=enforced swap=enforced",
    },
    "v2-no-memory-controller": {
        "a": NO_MEMORY,
        "b": "",
        "c": "memory=missing@engine",
        "d": CPU,
        "e": "",
        "f": "memory=missing@engine",
        "n": DOWN,
        "o": NO_MEMORY,
    },
    "v2-rootless": {"a": ALL, "h": "cpuset=missing@engine"},
    "v2-rootless-no-cpu": {
        "a": DOWN,
        "b": "",
        "c": MEMORY,
        "d": "cpu=missing@engine",
        "e": "",
        "f": MEMORY,
        "a2": "memory=enforced pids=enforced cpu_shares=soft@engine memory_reservation=soft",
        "h": "cpuset=missing@engine",
    },
    "v2-rootless-driver-none": {
        "a": f"cpu=missing@kernel {NOT_APPLIED}",
        "a2": NOT_APPLIED,
        "b": "",
        "d": "cpu=missing@kernel",
        "f": "memory=missing@kernel",
    },
}
CASES = {
    (host, name.partition("-")[0]): case for host in HOSTS for name, case in HOSTS[host]["cases"].items()
}


def local_kernel(folder, host, case):
    proc, tree = folder / "proc", folder / "cgroup"
    files = {
        proc / "self/mountinfo": f"30 24 0:26 / {tree} rw - cgroup2 cgroup2 rw,nsdelegate\n",
        proc / "meminfo": f"SwapTotal: {HOSTS[host]['swap_kibibytes']} kB\n",
        proc / f"{case['inspect']['State']['Pid']}/cgroup": case.get("proc_cgroup", ""),
        tree / "cgroup.procs": "",
    }
    for path, contents in case.get("cgroups", {}).items():
        files |= {tree / path[1:] / name: text for name, text in (contents | {"cgroup.procs": ""}).items()}
    for path, text in files.items():
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text)
    return LocalKernel(str(proc))


@pytest.fixture
def recorded(bench, tmp_path_factory):
    """A case as a judged replica: of a run, of a scan with no file, or of a run on a remote engine."""

    def replica_of(host, letter, *, with_file=True, remote=False):
        case = CASES[host, letter]
        bench.host = host_of(bench.host.endpoint, Version("1.45"), msgspec.convert(HOSTS[host]["info"], Info))
        requested = case.get("requested", CREATED_WITH.get(letter, ALL_LIMITS))
        observation = Observation(
            declared=msgspec.convert(requested, ResourceFields).resources() if with_file else None,
            state="not-running" if "create_error" in case else "running",
            reason=case.get("create_error", {}).get("message"),
            create_warnings=tuple(case.get("create_warnings", ())),
        )
        if "inspect" in case:
            inspection = msgspec.convert(case["inspect"], Inspection)
            instance = Instance(path="direct", workload="api", placement=None, observation=observation)
            instance = with_inspection(instance, inspection, bench.host)
            if not remote:
                instance = local_kernel(tmp_path_factory.mktemp("host"), host, case).observed(instance)
            observation = instance.observation
        if observation.kernel:
            observation = replace(observation, kernel=replace(observation.kernel, page_size=4096))
        elif "stats" in case:
            stats = msgspec.convert(case["stats"], Stats).reading(counts_pids=False)
            observation = replace(observation, stats=stats)
        return bench.replica(observation)

    return replica_of


def verdicts(replica):
    return {
        f"{check.resource}={check.verdict}" + (f"@{check.lost_at}" if check.lost_at else "")
        for check in replica.checks
        if check.verdict != "unlimited"
    }


@pytest.mark.parametrize(("host", "letter"), CASES)
def test_each_case_gets_its_verdicts_and_status(recorded, bench, host, letter):
    replica, expected = recorded(host, letter), VERDICTS[host][letter]
    assert replica.observation.kernel or replica.observation.state == "not-running"
    assert verdicts(replica) == set(expected.split())
    is_lost = any(verdict in expected for verdict in ("missing", "different", "not-running"))
    assert bench.judge(replica)[0] == (2 if is_lost else 0 if expected else 3)


@pytest.mark.parametrize(("host", "letter"), CASES)
def test_from_afar_a_verdict_is_the_same_or_left_open(recorded, host, letter):
    near, far = recorded(host, letter), recorded(host, letter, remote=True)
    for truth, seen in zip(near.checks, far.checks, strict=True):
        assert seen.verdict in (truth.verdict, "configured")
        assert seen.verdict != "enforced"


def test_stats_can_show_a_loss_and_never_a_pass(recorded):
    expected = f"cpu=configured memory=different@kernel pids=configured {SOFT}"
    assert verdicts(recorded("v2-systemd", "k", remote=True)) == set(expected.split())


@pytest.mark.parametrize(
    ("letter", "expected"),
    [("a", ALL), ("i", OVERWRITTEN), ("l", f"{ALL} swap=different@kernel"), ("m", CPU), ("b", "")],
)
def test_with_no_file_host_config_is_the_declaration(recorded, letter, expected):
    assert verdicts(recorded("v2-systemd", letter, with_file=False)) == set(expected.split())


def test_shared_caps_are_named_and_satisfy_no_requirement(recorded, bench):
    under_parent, plain = recorded("v2-systemd", "e"), recorded("v2-systemd", "b")
    assert [check.shared_cap for check in under_parent.checks] == [
        SharedCap(amount, "/limited.slice") for amount in (500_000_000, 96 << 20, 32)
    ]
    assert plain.checks[2].shared_cap == SharedCap(1747, "systemd's default")
    assert bench.judge(under_parent, require=("memory",))[0] == 2
    assert bench.judge(plain, require=("pids",))[0] == 2


def test_open_swap_is_a_warning_with_the_real_ceiling(recorded, bench):
    (finding,) = bench.judge(recorded("v2-systemd-swap", "f"))[1]
    assert (finding.code, finding.severity) == ("swap-open", "warning")
    assert "the real ceiling is 256Mi" in finding.message
    assert bench.judge(recorded("v2-systemd-swap", "g"))[1] == ()
    assert bench.judge(recorded("v2-systemd", "f"))[1] == ()


@pytest.mark.parametrize(
    ("host", "letter", "words"),
    [
        ("v2-no-memory-controller", "c", "cgroup_enable=memory"),
        ("v2-no-memory-controller", "n", "cgroup_enable=memory"),
        ("v2-rootless-no-cpu", "a", "Delegate=cpu"),
        ("v2-rootless-no-cpu", "d", "Delegate=cpu"),
        ("v2-rootless-driver-none", "f", "native.cgroupdriver=cgroupfs"),
    ],
)
def test_a_loss_on_direct_names_the_host_and_gives_the_doctors_fix(recorded, bench, host, letter, words):
    finding = bench.judge(recorded(host, letter))[1][0]
    gap = next(gaps_of(bench.host, None, abilities_of(bench.host, None)))
    assert f"the host {bench.host.name}" in finding.message
    assert words in finding.fix
    assert (gap.severity, gap.fix) == ("error", finding.fix)
    assert all(warning in finding.message for warning in CASES[host, letter].get("create_warnings", ()))
