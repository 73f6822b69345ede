import csv
import io
import random
import re
from collections import Counter
from xml.etree import ElementTree

import pytest
from msgspec.structs import replace

from auditor import reports
from auditor.jobs.verify import contradictions_in
from auditor.judge.findings import findings_of
from auditor.judge.policy import evaluate, status_of, status_of_record
from auditor.model.observation import Probe
from auditor.model.record import FORMAT, Cleanup, Policy, Record
from auditor.model.resources import Resources
from auditor.model.result import Status
from auditor.model.workload import Origin
from auditor.reports.review import merge

MI = 1 << 20
BOTH = Resources(nano_cpus=250_000_000, memory_bytes=128 * MI)
HELD = {"cpu.max": "25000 100000", "memory.max": str(128 * MI)}
OPEN = {"cpu.max": "max 100000", "memory.max": "max"}
PATHS = ("direct", "command")
SEVERITY_OF = {"failed": "error", "unchecked": "unchecked", "excused": "info"}


def record_of(bench, replicas, **policy):
    record = Record(
        format=FORMAT,
        kind="run",
        run_id="1",
        status="complete",
        tool_version="0",
        command=(),
        started_at="",
        policy=Policy(**policy),
        engines=(bench.host,),
        replicas=tuple(replicas),
        cleanup=Cleanup(verified=True),
    )
    findings = findings_of(record)
    return replace(record, findings=findings, exit_status=status_of(findings))


def random_record(bench, rng):
    prove = rng.random() < 0.3
    replicas = []
    for workload in ("api", "db")[: rng.randint(1, 2)]:
        declared = rng.choice([BOTH, BOTH, BOTH, Resources(memory_bytes=128 * MI), Resources()])
        for path in PATHS[: rng.randint(1, 2)]:
            for number in range(1, rng.randint(2, 3)):
                results = {r: rng.choice(["held"] * 5 + ["inconclusive", None]) for r in ("cpu", "memory")}
                seen = bench.observation(
                    declared,
                    rng.choice([HELD] * 6 + [OPEN, None, None, HELD | {"memory.max": str(64 * MI)}]),
                    hops={"engine": rng.choice([declared] * 6 + [BOTH, Resources()])},
                    state=rng.choice(["running"] * 16 + ["paused", "not-running", "vanished"]),
                    probes={r: Probe(x, "busy") for r, x in results.items() if x and prove and number == 1},
                )
                replicas.append(bench.replica(seen, path, number, workload=workload))
    verdicts = ["enforced", "missing", "different", "not-running", "configured"]
    return record_of(
        bench,
        replicas,
        prove=prove,
        require=tuple(r for r in ("cpu", "memory", "swap") if rng.random() < 0.2),
        expect={path: rng.choice(verdicts) for path in PATHS if rng.random() < 0.25},
        allow_unverified=rng.random() < 0.5,
    )


def rendered(result, format_name):
    return reports.render(result, format_name, reports.Screen())


@pytest.mark.parametrize("seed", range(4))
def test_the_status_the_findings_and_every_format_agree_with_the_outcomes(bench, seed):
    rng = random.Random(seed)
    met = set()
    for _ in range(100):
        record = random_record(bench, rng)
        ruled = [(replica, ruling) for replica, rulings in evaluate(record) for ruling in rulings]
        outcomes = Counter(ruling.outcome for _, ruling in ruled)
        met |= {*outcomes, record.exit_status}

        nothing = any(finding.code == "nothing-checked" for finding in record.findings)
        due = 2 if outcomes["failed"] else 3 if outcomes["unchecked"] or nothing else 0
        assert record.exit_status == status_of_record(replace(record, exit_status=Status.HOLDS)) == due
        assert bool(list(contradictions_in(replace(record, exit_status=Status.HOLDS, findings=())))) == bool(
            due
        )
        for replica, ruling in ruled:
            severities = {
                finding.severity
                for finding in record.findings
                if finding.workload in (replica.workload, None)
                and finding.path in (replica.path, None)
                and ruling.check.resource in (finding.resource or "").split(",")
            }
            if ruling.outcome in ("failed", "unchecked"):
                assert SEVERITY_OF[ruling.outcome] in severities

        rows = csv.DictReader(io.StringIO(rendered(record, "csv")))
        assert Counter(row["outcome"] for row in rows if row["outcome"]) == outcomes
        gauges = rendered(record, "prometheus")
        series = re.findall(r'outcome="([a-z-]+)"} (\d+)', gauges)
        assert Counter(name for name, count in series for _ in range(int(count))) == outcomes
        assert f"auditor_exit_status {due}\n" in gauges
        _, *suites = ElementTree.fromstring(rendered(record, "junit"))
        assert sum(int(suite.get("failures")) for suite in suites) == outcomes["failed"]
        assert sum(int(suite.get("errors")) for suite in suites) == outcomes["unchecked"]
        warned = any(finding.severity == "warning" for finding in record.findings)
        passing = "UNVERIFIED|AS EXPECTED" if outcomes["excused"] else "WARNING" if warned else "OK"
        word = {0: passing, 2: "FAIL", 3: "NOT CHECKED"}[due]
        assert re.match(rf"### . ({word}):", rendered(record, "markdown"))
        if rng.random() < 0.05:
            assert re.match(rf"({word}):", rendered(record, "table"))
            assert re.search(rf"<title>({word}):", rendered(record, "html"))

    assert met == {*SEVERITY_OF, "held", "no-limit", 0, 2, 3}


def test_a_finding_names_its_containers_and_points_at_the_limit(bench):
    places = {"origin": Origin("compose.yaml", 2), "origins": {"memory": Origin("override.yaml", 9)}}
    seen = bench.observation(BOTH, HELD | {"memory.max": "max"})
    lost = [bench.replica(seen, replica=n, container_id=f"id{n}", **places) for n in (1, 2)]
    stopped = bench.replica(bench.observation(BOTH, None, state="not-running"), workload="db", **places)

    limit, whole = record_of(bench, [*lost, stopped]).findings

    assert (limit.containers, limit.node, limit.resource) == (("id1", "id2"), "worker", "memory")
    assert (limit.file, limit.line) == ("override.yaml", 9)
    assert (whole.file, whole.line, whole.containers) == ("compose.yaml", 2, ())
    assert '"containers": []' in rendered(record_of(bench, [stopped]), "json")


def test_one_finding_of_two_runs_is_told_once_with_the_containers_of_both(bench):
    seen = bench.observation(BOTH, HELD | {"memory.max": "max"})
    runs = [record_of(bench, [bench.replica(seen, container_id=name)]) for name in ("a", "b")]

    assert [finding.containers for finding in merge(runs).findings] == [("a", "b")]
