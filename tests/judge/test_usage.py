"""Ages, rates and series that no test can wait for."""

import csv
import io
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st
from msgspec.structs import replace

from auditor import read_record
from auditor.jobs.verify import contradictions_in
from auditor.judge.catalogue.usage import HURTING
from auditor.judge.findings import findings_of
from auditor.judge.suggestions import advice_over, with_suggestions
from auditor.judge.verdicts import checks_of
from auditor.kernel.layout import kept_stats
from auditor.kernel.usage import memory_of
from auditor.model.host import Endpoint, Host
from auditor.model.observation import KernelReading, Observation
from auditor.model.placement import Placement
from auditor.model.record import Cleanup, Record, Replica
from auditor.model.resources import Resources
from auditor.model.usage import Life, MemorySetting, Suggestion
from auditor.reports import Screen, render
from auditor.reports.review import merge
from auditor.runtimes.docker.hops import HOPS

MIB, HOUR, DAY = 1 << 20, 3600, 86_400
START = 1_800_000_000
REFERENCE = Path(__file__).parents[2] / "evidence/reference"
HOST = Host(
    endpoint=Endpoint("unix:///run/docker.sock"), identity="a", name="w1", cgroup_version=2, hops=HOPS
)


def replica(limit=None, *, used=10, peak=20, uptime=2 * DAY, kills=0, number=1, settings=(), cpu="", **life):
    """Amounts are in Mi."""
    files = {
        "memory.max": str(limit * MIB if limit else "max"),
        "memory.current": str(used * MIB),
        "memory.peak": str(peak * MIB),
        "memory.stat": "inactive_file 0\nactive_file 0\nslab_reclaimable 0\n",
        "memory.events": f"oom {kills}\noom_kill {kills}\n",
        "cpu.stat": cpu,
    }
    seen = Observation(
        declared=None,
        state="running",
        hops={"engine": Resources(memory_bytes=limit and limit * MIB)},
        kernel=KernelReading(cgroup="/c", files=files, page_size=4096, host_swap_bytes=0),
        life=Life(started_at=START, seen_at=START + uptime, **life),
        settings=settings,
    )
    return Replica(
        workload="web",
        path="scan",
        replica=number,
        placement=Placement(strategy="observed", node="w1"),
        container_id=f"{number:064x}",
        container_name=f"web-{number}",
        checks=checks_of(seen, HOST),
        observation=seen,
    )


def scan(*replicas):
    time = f"{replicas[0].observation.life.seen_at}"
    record = Record(
        format=2,
        kind="scan",
        run_id=time,
        status="complete",
        tool_version="0",
        command=("auditor", "scan"),
        started_at=time,
        engines=(HOST,),
        replicas=with_suggestions(replicas, ()),
        cleanup=Cleanup(verified=True),
    )
    return replace(record, findings=findings_of(record))


def suggested(*records, resource="memory"):
    return next((each.suggested for each in advice_over(records) if each.resource == resource), None)


@pytest.mark.parametrize(
    ("history", "severity", "words"),
    [
        ({"kills": 1}, "info", "1 process OOM-killed in the 30 days"),
        ({"kills": 40}, "warning", "40 processes OOM-killed in the 30 days"),
        ({"kills": 1, "out_of_memory_at": START + 30 * DAY - 600}, "warning", "the last 10 minutes ago"),
        ({"killed_at": (START,), "restarts": 1}, "info", "was OOM-killed 30 days ago"),
    ],
)
def test_an_old_kill_is_no_incident(history, severity, words):
    record = scan(replica(64, peak=64, uptime=30 * DAY, **history))
    (finding,) = record.findings
    assert (finding.code, finding.severity) == ("out-of-memory", severity)
    assert words in finding.message
    assert render(record, "table", Screen()).startswith("OK" if severity == "info" else "WARNING")


def test_the_worst_replica_decides_and_thin_evidence_is_said_to_be():
    assert suggested(scan(replica(peak=100), replica(peak=400, number=2))).amount == 512 * MIB
    assert suggested(scan(replica(1024, peak=100))).amount == 128 * MIB
    assert suggested(scan(replica(200, peak=100))) is None
    assert suggested(scan(replica(1024), replica(1024, kills=1, peak=1024, number=2))) is None
    assert suggested(scan(replica(1024, restarts=1))) is None
    elsewhere = scan(replica(64, used=60, peak=60), replica(64, number=2, uptime=2 * DAY + 1))
    assert suggested(elsewhere).amount == 96 * MIB
    unread = replica(1024, number=2)
    unread = replace(unread, checks=tuple(replace(check, usage=None) for check in unread.checks))
    assert suggested(scan(replica(1024), unread)) is None
    young = scan(replica(uptime=HOUR))
    assert suggested(young) is None
    assert "Nothing is suggested for the memory of web: less than a day" in render(young, "table", Screen())


def test_a_suggestion_leaves_room_for_a_heap_and_does_not_shrink_one():
    assert suggested(scan(replica(settings=(MemorySetting("-Xmx", 400 * MIB),)))).amount == 512 * MIB
    assert suggested(scan(replica(4096, settings=(MemorySetting("-Xmx", None),)))) is None


@given(st.integers(8, 4096), st.integers(1, 100), st.integers(0, 100), st.integers(0, 1))
def test_a_suggestion_holds_the_peak_and_is_never_less_after_a_kill(limit, share, burst, kills):
    used = max(limit * share // 100, 1)
    peak = used + (limit - used) * burst // 100
    if suggestion := suggested(scan(replica(limit, used=used, peak=peak, kills=kills))):
        assert suggestion.amount >= 1.25 * peak * MIB
        assert not kills


def series(count=101, **changes):
    """Every quarter of an hour, using 100m. The 50th finds it at its busiest."""

    def sample(n):
        uptime = (n + 1) * 900
        usual = {"used": 200 if n == 50 else 50, "peak": 2048, "cpu": f"usage_usec {uptime * 100_000}\n"}
        return scan(replica(2048, uptime=uptime, **usual | (changes if n == 3 else {})))

    return [sample(n) for n in range(count)]


def test_a_report_uses_the_whole_series():
    records = series()
    memory, cpu = suggested(*records), suggested(*records, resource="cpu")
    assert suggested(records[-1]) is None
    assert suggested(*records[2:]) is None
    assert memory.amount == 240 * MIB
    assert "101 scans" in memory.basis
    assert "Take care" in memory.basis
    assert (cpu.amount, cpu.basis[:12]) == (100_000_000, "As a request")
    table = render(merge(records), "table", Screen(200))
    assert "240Mi" in table
    assert table.count("\n") < 40
    assert suggested(*series(killed_at=(START,))) is None
    assert suggested(*series(cpu="usage_usec 1\nnr_periods 900\nnr_throttled 700\n"), resource="cpu") is None


def test_a_series_tells_of_a_symptom_once():
    records = [scan(replica(64, peak=64, kills=n, uptime=n * HOUR)) for n in (1, 3, 2)]
    (finding,) = merge(records).findings
    assert "3 processes" in finding.message


def test_every_format_shows_usage_against_the_limit():
    record = scan(replica(1024, used=64, peak=100))
    for name in ("table", "markdown", "html", "junit"):
        text = render(record, name, Screen(200)).replace("\\", "")
        assert "uses 64Mi (6%), peak 100Mi" in text
        assert "128Mi" in text
    (row,) = (
        r for r in csv.DictReader(io.StringIO(render(record, "csv", Screen()))) if r["resource"] == "memory"
    )
    assert [int(row[name]) // MIB for name in ("usage", "usage_peak", "suggested")] == [64, 100, 128]
    gauge = 'auditor_container_memory_bytes{{node="w1",workload="web",container="web-1",amount="{}"}} {}\n'
    for kind, amount in {"current": 64, "peak": 100, "limit": 1024, "suggested": 128}.items():
        assert gauge.format(kind, amount * MIB) in render(record, "prometheus", Screen())


def test_verify_refuses_usage_or_a_suggestion_that_was_edited():
    record = scan(replica(1024))
    assert not list(contradictions_in(record))
    for edit in ({"usage": None}, {"suggested": Suggestion(MIB, "")}):
        (own,) = record.replicas
        edited = replace(own, checks=tuple(replace(check, **edit) for check in own.checks))
        assert list(contradictions_in(replace(record, replicas=(edited,))))


def test_of_cgroup_v2s_memory_stat_only_the_lines_that_are_used_are_kept():
    sizes = {"anon": 8, "file": 50, "shmem": 20, "shmem_thp": 2, "inactive_file": 18, "active_file": 12}
    text = "".join(f"{name} {size * MIB}\n" for name, size in (sizes | {"slab_reclaimable": 4}).items())
    kept = kept_stats(f"{text}workingset_refault_file 7\nworkingset_activate_file 3\npgmajfault 1\n")

    memory = memory_of({"memory.current": str(63 * MIB), "memory.stat": kept})

    assert len(kept.splitlines()) == 6
    assert (memory.working_set, memory.held, memory.shared, memory.refaults) == (
        45 * MIB,
        29 * MIB,
        20 * MIB,
        7,
    )


def test_on_cgroup_v2_a_kill_with_no_oom_of_its_own_came_from_above():
    cached = replica(64, peak=64)
    reading = cached.observation.kernel
    files = reading.files | {"memory.events": "max 90\noom 0\noom_kill 1\n"}
    killed = replace(cached, observation=replace(cached.observation, kernel=replace(reading, files=files)))
    assert [each.code for each in scan(killed).findings] == ["killed-from-above"]


@pytest.mark.parametrize("name", ["v2-usage", "v2-usage-agent"])
def test_on_cgroup_v2_each_container_has_the_symptom_that_it_is_named_for(name):
    record = read_record(str(REFERENCE / f"format-2-{name}.json"))
    names = [each.workload for each in (*record.replicas, *record.ended)]

    found = {(each.workload, each.code) for each in findings_of(record) if each.code in HURTING}

    assert found == {(name, name.partition(".")[0]) for name in names if not name.startswith("quiet")}
    assert {code for _, code in found} == HURTING - {"setting-above-limit"}
    assert all(
        check.usage for each in record.replicas for check in checks_of(each.observation, record.engines[0])
    )
    assert not list(contradictions_in(record))
