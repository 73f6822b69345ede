"""Accepted findings and `limits`, in scans and in all that reads their records."""

import csv
import json
from datetime import UTC, datetime
from pathlib import Path

import pytest
from junitparser import JUnitXml
from msgspec.structs import replace

import auditor as library
from auditor import reports
from auditor.jobs.diff import diff
from auditor.jobs.recording import Caller
from auditor.jobs.scan import scan
from auditor.jobs.verify import contradictions_in
from auditor.judge.policy import judged_record, status_of_record
from auditor.model.instance import ServiceName
from auditor.model.resources import Resources
from auditor.options.policy import policy_of
from auditor.options.scan import scan_options
from auditor.record import write_record

LIMITED = Resources(500_000_000, 96 << 20, 200)


def entry(code="limit-required", workload="shop/web", **more):
    return {"code": code, "workload": workload, "reason": "known"} | more


def remarks(result):
    return sorted((each.code, each.severity, each.resource) for each in result.findings)


@pytest.fixture
def scanned(world, write):
    world.start("db", LIMITED)

    def scanned(*accept, **config):
        write({".auditor.yaml": json.dumps(config | {"accept": accept})})
        record = scan(scan_options()._replace(runtime="memory"), Caller())
        assert list(contradictions_in(record)) == []
        assert status_of_record(record) == record.exit_status
        return record

    return scanned


@pytest.fixture
def web(world):
    def start(number=1, resources=Resources(), held=None):  # noqa: B008
        service = ServiceName("compose", "shop", "web")
        box = world.boxes[world.start(f"shop-web-{number}", resources, service=service, number=number)]
        box.held = held or resources
        return box

    return start


@pytest.mark.parametrize("name", ["web", "shop/web", "shop/*", "shop-web-1"])
def test_an_accepted_finding_stays_with_its_reason(scanned, web, name):
    web()
    record = scanned(entry(workload=name), require=["cpu", "memory"])
    (finding,) = record.findings
    assert (record.exit_status, finding.severity, finding.accepted) == (0, "info", "known")
    assert {check.verdict for check in record.replicas[1].checks} == {"unlimited"}


def test_every_format_agrees(scanned, web):
    web(resources=LIMITED, held=replace(LIMITED, memory_bytes=None))
    record = scanned(entry("limit-missing"))

    def shown(name):
        return reports.render(record, name, reports.Screen(width=200))

    for name in ("table", "markdown", "html", "github", "junit", "sarif"):
        assert "1 finding accepted" in shown(name)
        assert "known" in shown(name)
        assert ".auditor.yaml" in shown(name)
    junit = JUnitXml.fromstring(shown("junit").encode())
    assert junit.failures + junit.errors == 0
    rows = list(csv.DictReader(shown("csv").splitlines()))
    assert [(row["result"], row["verdict"]) for row in rows if row["outcome"] == "accepted"] == [
        ("OK", "missing")
    ]
    assert "auditor_ok 1" in shown("prometheus")
    assert "::error" not in shown("github")
    assert json.loads(shown("sarif"))["runs"][0]["results"] == []


def test_an_entry_accepts_no_other_resource_replica_or_code(scanned, web):
    web(1, LIMITED, held=Resources(pids=200))
    by_resource = scanned(entry("limit-missing", resource="cpu"))
    assert remarks(by_resource) == [("limit-missing", "error", "memory"), ("limit-missing", "info", "cpu")]
    web(2, LIMITED, held=Resources(pids=200))
    by_replica = scanned(entry("limit-missing", "shop-web-2"))
    assert [(each.severity, len(each.containers)) for each in by_replica.findings] == [
        ("error", 1),
        ("info", 1),
    ]
    for other in (entry("limit-different"), entry("limit-missing", "blog/web"), entry("limit-mising")):
        record = scanned(other)
        assert (record.exit_status, remarks(record)[0]) == (2, ("entry-unused", "warning", None))


def test_what_was_not_checked_cannot_be_accepted(scanned, world):
    world.boxes.clear()
    record = scanned(entry("nothing-checked", "*"))
    assert record.exit_status == 3
    assert "cannot be accepted" in record.findings[-1].message


def test_an_entry_for_another_command_is_not_unused(write, deployment):
    write(
        {"a.yaml": deployment(), ".auditor.yaml": json.dumps({"accept": [entry("limit-missing"), entry()]})}
    )
    assert ["limit-required" in each.message for each in library.load().findings] == [True]


def test_a_record_is_judged_as_on_its_own_day(scanned, web):
    web()
    record = scanned(entry(until=str(datetime.now(UTC).date())), require=["cpu"])
    assert record.exit_status == 0
    assert judged_record(record, is_whole=True) == record
    later = replace(record, started_at="2999-01-01T00:00:00Z")
    without = replace(record, policy=replace(record.policy, accept=()))
    assert all(list(contradictions_in(each)) for each in (later, without))
    assert status_of_record(without) == 2


def test_diff_holds_against_a_record_only_what_is_not_accepted(scanned, web):
    box = web(resources=LIMITED)

    def saved(name, *accept):
        write_record(scanned(*accept), Path(name))

    saved("old.json")
    box.held = replace(LIMITED, memory_bytes=None)
    saved("accepted.json", entry("limit-missing"))
    saved("lost.json")
    assert diff("old.json", "lost.json", policy_of(None)).exit_status == 2
    drift = diff("old.json", "accepted.json", policy_of(None))
    assert (drift.exit_status, remarks(drift)) == (0, [("drift-lost", "info", "memory")])
    assert diff("accepted.json", "lost.json", policy_of(None)).exit_status == 2
    scanned(entry("limit-missing"))
    assert diff("old.json", "lost.json", policy_of(None)).exit_status == 0


def test_a_whole_name_beats_a_glob_and_a_key_that_matches_nothing_is_said(scanned):
    limits = {"d*": {"cpu": 2}, "db": {"cpu": "500m", "memory": "96Mi", "pids": 200}, "gone": {"cpu": 1}}
    assert remarks(scanned(limits=limits)) == [("entry-unused", "warning", None)]


def test_a_resource_that_limits_leave_out_is_still_checked(scanned, web):
    web(resources=LIMITED, held=replace(LIMITED, nano_cpus=None))
    assert remarks(scanned(limits={"web": {"memory": "96Mi"}})) == [("limit-missing", "error", "cpu")]


@pytest.mark.system
@pytest.mark.parametrize("files", [(), ("compose.yaml",)])
def test_a_service_and_its_containers_have_the_same_names_with_or_without_a_file(engine, write, files):
    for number in "12":
        labels = {"project": "shop", "service": "web", "container-number": number}
        engine.run(
            f"shop-web-{number}", {f"com.docker.compose.{k}": v for k, v in labels.items()}, PidsLimit=9
        )
    accept = [entry(workload="web", resource="cpu"), entry(workload="shop-web-2"), entry(resource="cpu")]
    write({"compose.yaml": "name: shop\nservices: {web: {image: a, scale: 2, pids_limit: 9}}"})
    write({".auditor.yaml": json.dumps({"require": ["cpu", "memory"], "accept": accept})})
    (failure,) = (each for each in library.scan(files).findings if each.severity != "info")
    assert (failure.code, failure.resource, len(failure.containers)) == ("limit-required", "memory", 1)


@pytest.mark.system
def test_limits_state_what_a_real_container_should_have(engine, write, auditor):
    engine.run("legacy-1", NanoCpus=500_000_000, Memory=96 << 20)
    engine.run("legacy-2", NanoCpus=500_000_000)
    limits = "limits:\n  legacy-*:\n    cpu: 0.5\n    memory: 96Mi\n"
    write({".auditor.yaml": limits})
    lost = auditor("scan", "--format", "json")
    (error,) = (each for each in lost.json["findings"] if each["severity"] == "error")
    assert lost.status == 2
    assert [error[key] for key in ("code", "workload", "file", "line")] == [
        "limit-missing",
        "legacy-2",
        ".auditor.yaml",
        4,
    ]
    write({".auditor.yaml": f"{limits}accept: [{json.dumps(entry('limit-missing', 'legacy-2'))}]"})
    assert auditor("scan", "--format", "json", "--output", "scan.json").status == 0
    Path(".auditor.yaml").unlink()
    assert auditor("verify", "scan.json").status == 0
    assert auditor("report", "scan.json").stdout.startswith("OK: ")


@pytest.mark.parametrize(
    "command",
    ["quota quota/big2.yaml --state quota/tenant-a.json", "plan port-clash.yaml --nodes nodes.yaml"],
)
def test_the_offline_models_follow_it_too(auditor, examples, tmp_path, command):
    arguments = [*command.split(), "--format", "json"]
    before = auditor(*arguments, cwd=examples)
    errors = [each for each in before.json["findings"] if each["severity"] == "error"]
    (tmp_path / "c.json").write_text(
        json.dumps({"accept": [entry(e["code"], e["workload"]) for e in errors]})
    )
    assert (before.status, auditor(*arguments, "--config", tmp_path / "c.json", cwd=examples).status) == (
        2,
        0,
    )


@pytest.mark.system
def test_a_run_takes_it_from_the_library(engine, examples, write):
    write({"policy.json": json.dumps({"accept": [entry("limit-missing", "atlas-*")]})})
    record = library.run(examples / "atlas.yaml", config="policy.json")
    assert (record.exit_status, library.verify(record).exit_status) == (0, 0)
    assert {check.verdict for each in record.replicas for check in each.checks} >= {"missing", "enforced"}
