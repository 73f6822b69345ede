"""`auditor diff`, on records that the real judge made from given observations."""

import pytest
from hypothesis import given
from hypothesis import strategies as st
from msgspec.structs import replace

from auditor.cli.main import run
from auditor.jobs.diff import diff
from auditor.jobs.diff.pairing import pairs_of
from auditor.jobs.recording import Recording
from auditor.judge.findings import findings_of
from auditor.judge.verdicts import checks_of
from auditor.model.host import Endpoint, Host
from auditor.model.observation import KernelReading, Observation
from auditor.model.placement import Placement
from auditor.model.record import Policy, Replica
from auditor.model.resources import Resources
from auditor.model.result import Finding
from auditor.record import write_record
from auditor.runtimes.docker.hops import HOPS

HOSTS = tuple(Host(endpoint=Endpoint(f"ssh://{name}"), identity=name, name=name) for name in ("a", "b"))
SAME, UNREAD = object(), object()


HOST = Host(endpoint=Endpoint("ssh://any"), hops=HOPS)


def replica(engine=20, kernel=SAME, *, declared=SAME, state="running", number=1, host=0, name="web", **more):
    """One with a pids limit. Without `declared`, it is from a scan with no file."""
    kernel = engine if kernel is SAME else kernel
    files = {"pids.max": str(kernel or "max")}
    reading = KernelReading(cgroup="/c", files=files, page_size=4096, host_swap_bytes=0)
    return Replica(
        workload=name,
        path="scan",
        replica=number,
        engine=host,
        placement=Placement(strategy="observed", node=HOSTS[host].name),
        observation=Observation(
            declared=None if declared is SAME else Resources(pids=declared),
            hops={"engine": Resources(pids=engine)},
            state=state,
            kernel=reading if kernel is not UNREAD and state == "running" else None,
        ),
        **more,
    )


def record(*replicas, hosts=HOSTS, **fields):
    recording = Recording.begin("scan", Policy(), None)
    recording.update(
        engines=tuple(replace(host, hops=HOPS) for host in hosts), started_at="2025-01-01T00:00:00Z"
    )
    judged = [replace(each, checks=checks_of(each.observation, HOST)) for each in replicas]
    recording.update(replicas=tuple(judged))
    recording.add_findings(findings_of(recording.record))
    recording.cleaned(())
    recording.finish()
    return replace(recording.record, **fields)


@pytest.fixture
def saved(tmp_path):
    def save(old, new):
        write_record(old, tmp_path / "old.json")
        write_record(new, tmp_path / "new.json")
        return str(tmp_path / "old.json"), str(tmp_path / "new.json")

    return save


@pytest.fixture
def compare(saved):
    def invoke(old, new, allow_unverified=False):
        drift = diff(*saved(old, new), Policy(allow_unverified=allow_unverified))
        return drift.exit_status, [change.kind for change in drift.changes if change.resource == "pids"]

    return invoke


@pytest.mark.parametrize(
    ("old", "new", "status", "kinds"),
    [
        (replica(container_id="1"), replica(container_id="2"), 0, []),
        (replica(), replica(None), 2, ["lost"]),
        (replica(), replica(kernel=None), 2, ["lost"]),
        (replica(), replica(30), 2, ["changed"]),
        (replica(), replica(10), 2, ["changed"]),
        (replica(), replica(kernel=30), 2, ["changed"]),
        (replica(), replica(30, UNREAD), 2, ["changed"]),
        (replica(), replica(None, UNREAD), 2, ["lost"]),
        (replica(declared=20), replica(declared=10), 2, ["changed"]),
        (replica(declared=20), replica(declared=None), 0, []),
        (replica(declared=20), replica(declared=20, state="not-running"), 2, ["lost"]),
        (replica(None), replica(None, declared=20), 2, ["lost"]),
        (replica(None), replica(), 0, ["added"]),
        (replica(None, declared=20), replica(declared=20), 0, ["added"]),
        (replica(None, declared=20), replica(None, declared=20), 0, []),
        (replica(kernel=UNREAD), replica(), 0, []),
        (replica(kernel=UNREAD), replica(kernel=30), 2, ["changed"]),
        (replica(), replica(kernel=UNREAD), 3, ["unchecked"]),
        (replica(kernel=UNREAD), replica(kernel=UNREAD), 3, ["unchecked"]),
        (replica(), replica(state="unsettled"), 3, ["unchecked"]),
        (replica(), replica(state="vanished"), 3, ["unchecked"]),
        (replica(state="unsettled"), replica(None), 3, ["unchecked"]),
        (replica(None), replica(None), 3, []),
    ],
)
def test_what_became_of_one_limit(compare, old, new, status, kinds):
    assert compare(record(old), record(new)) == (status, kinds)


def test_the_engines_word_is_taken_only_when_asked_and_never_for_a_kernel_fault(compare):
    unread = record(replica(kernel=UNREAD), policy=Policy(allow_unverified=True))

    assert compare(record(replica()), unread) == (3, ["unchecked"])
    assert compare(record(replica()), unread, allow_unverified=True) == (0, [])
    assert compare(record(replica(kernel=30)), unread, allow_unverified=True) == (3, ["unchecked"])


def test_scaling(compare):
    one, two = record(replica()), record(replica(), replica(number=2))

    assert compare(one, two) == (0, ["added"])
    assert compare(two, one) == (0, ["removed"])
    assert compare(one, record(replica(), replica(None, number=2))) == (2, ["lost"])


def test_replicas_pair_by_host_and_number_and_may_move(compare):
    old = record(replica(10), replica(20, host=1))

    assert compare(old, record(replica(20, host=1), replica(10))) == (0, [])
    assert compare(old, record(replica(20), replica(10, host=1))) == (2, ["changed"] * 2)
    assert compare(record(replica()), record(replica(number=2, host=1))) == (0, [])


def test_what_the_new_record_did_not_look_at_is_unchecked(compare):
    old = record(replica(), replica(host=1, name="db"))
    down = (HOSTS[0], Host(endpoint=HOSTS[1].endpoint, error="No answer."))
    skipped = (Finding("host-unreachable", "unchecked", "Nothing was checked on ssh://c.", "Mend it."),)

    assert compare(old, record(replica(), hosts=down)) == (3, ["unchecked"])
    assert compare(old, record(replica(), hosts=HOSTS[:1])) == (3, ["unchecked"])
    assert compare(old, record(replica(), status="interrupted")) == (3, ["unchecked"])
    assert compare(old, replace(old, findings=skipped)) == (3, [])
    assert compare(old, record(replica(name="other")))[0] == 3


def test_a_swarm_node_that_its_manager_no_longer_lists_was_looked_for(compare):
    node = Host(endpoint=HOSTS[0].endpoint, name="b")
    old = record(replica(), replica(host=1, name="db"), hosts=(HOSTS[0], node))

    assert compare(old, record(replica(), hosts=HOSTS[:1])) == (0, ["removed"])


replicas = st.lists(
    st.builds(replica, number=st.integers(1, 3), host=st.integers(0, 1), name=st.sampled_from("xy")),
    max_size=8,
)


@given(replicas, replicas)
def test_each_replica_is_in_one_pair_within_its_workload(old, new):
    old, new = record(*old), record(*new)

    pairs = pairs_of(old, new)

    for side, whole in enumerate((old, new)):
        assert sorted(id(pair[side]) for pair in pairs if pair[side]) == sorted(map(id, whole.replicas))
    assert all(a.workload == b.workload for a, b in pairs if a and b)
    assert not {a.workload for a, b in pairs if not b} & {b.workload for a, b in pairs if not a}


@pytest.mark.parametrize("format_name", ["table", "json", "markdown", "html", "csv", "junit"])
def test_every_format_names_the_workload_as_text(saved, capfd, format_name):
    name = "web\x1b[2J"
    paths = saved(record(replica(name=name)), record(replica(None, name=name)))

    assert run(["diff", *paths, "--format", format_name]) == 2
    output = capfd.readouterr().out
    assert "web" in output
    assert ("FAIL,lost," if format_name == "csv" else "drift-lost") in output
    assert "\x1b" not in output


def test_bad_input_is_refused_and_no_record_is_replaced(saved, tmp_path):
    old, new = saved(record(replica()), record(replica()))

    assert run(["diff", old, str(tmp_path / "absent.json")]) == 1
    assert run(["diff", "-", "-"]) == 1
    assert run(["diff", old, new, "--output", old]) == 1
    assert run(["diff", old, new]) == 0


def test_a_spreadsheet_says_which_host_was_not_checked(saved, capfd):
    down = Finding("host-unreachable", "unchecked", "Nothing was checked on ssh://b.", "")
    old, new = saved(record(replica()), record(replica(), findings=(down,), exit_status=3))

    for arguments, code in ((["report", new], down.code), (["diff", old, new], "drift-incomplete")):
        run([*arguments, "--format", "csv"])
        last = capfd.readouterr().out.splitlines()[-1]
        assert code in last
        assert down.message in last


def required(*replicas):
    made = record(*replicas, policy=Policy(require=("pids",)))
    return replace(made, findings=findings_of(made))


def drift_of(saved, old, new):
    return diff(*saved(old, new), Policy())


def test_an_error_fails_the_diff_only_while_it_is_new(saved):
    old, new = required(replica()), required(replica(), replica(None, name="rogue"))
    spread = required(replica(), replica(None, name="rogue"), replica(None, name="rogue", host=1))

    assert drift_of(saved, old, new).exit_status == 2
    assert (drift_of(saved, new, new).exit_status, drift_of(saved, new, new).old_errors) == (0, 1)
    assert "rogue replica 1 on b" in drift_of(saved, new, spread).findings[0].message
    assert drift_of(saved, new, spread).exit_status == 2


def test_a_lost_limit_is_said_once(saved):
    drift = drift_of(saved, record(replica(declared=20)), record(replica(None, declared=20)))

    assert [finding.code for finding in drift.findings] == ["drift-lost"]


@pytest.mark.parametrize(
    ("severity", "strict", "status"), [("unchecked", False, 3), ("warning", False, 0), ("warning", True, 2)]
)
def test_whatever_newly_fails_the_new_record_fails_the_diff(compare, severity, strict, status):
    finding = Finding("some-code", severity, "Something.", "Mend it.")
    new = record(replica(), findings=(finding,), policy=Policy(fail_on_warning=strict))

    assert compare(record(replica()), new) == (status, [])
    assert compare(replace(new, policy=Policy()), new) == (0, [])


def test_a_new_container_with_no_limits_is_always_named(auditor, engine):
    engine.run("web", Memory=32 << 20)
    auditor("scan", "--format=json", "--output=baseline.json")
    engine.run("rogue")

    for options, status in (((), 0), (("--require=memory",), 2)):
        outcome = auditor(
            "diff", "baseline.json", "-", stdin=auditor("scan", *options, "--format=json").stdout
        )
        assert outcome.status == status
        assert "rogue on " in outcome.stdout
        assert "drift-unlimited" in outcome.stdout
