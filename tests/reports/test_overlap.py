"""Several scans of one host."""

import csv

from msgspec.structs import replace

from auditor import reports
from auditor.model.host import Host
from auditor.model.observation import Observation
from auditor.model.resources import Resources
from auditor.model.result import Finding, Status
from auditor.reports.review import merge, records_of
from auditor.reports.review.capacity import node_loads
from tests.reports.records import HOST, MI, enforced, lost, record, replica

W1 = replace(HOST, identity="one")


def container(name, number, check=None, **changes):
    check = check or enforced("memory", 64 * MI)
    return replica(
        check, workload=name, path="scan", container_id=str(number), container_name=name, **changes
    )


def scanned(hour, *replicas, host=W1, options=(), **changes):
    started, command = f"2027-01-02T{hour:02}:00:00Z", ("auditor", "scan", *options)
    return record(*replicas, kind="scan", engines=(host,), started_at=started, command=command, **changes)


def counts(*records):
    return [
        (load.containers, load.sums["memory"].in_kernel // MI)
        for load in node_loads(records_of(merge(records)))
    ]


def test_the_newest_sight_counts_in_whatever_order_records_are_given():
    old = scanned(1, container("web", 1), container("gone", 2))
    new = scanned(2, container("web", 3, enforced("memory", 32 * MI)))

    assert counts(old, new) == counts(new, old) == [(1, 32)]
    assert reports.view_of(merge([old, new])).status is Status.HOLDS


def test_filtered_scans_add_up():
    first = scanned(1, container("web", 1), container("db", 2))
    second = scanned(2, container("db", 4), container("cache", 3), options=["--exclude=web"])

    assert counts(first, second) == [(3, 192)]


def test_hosts_that_share_an_address_or_an_identity_stay_apart():
    web = container("web", 1)
    clone = replace(web, placement=replace(web.placement, node="w2"))

    assert len(counts(scanned(1, web), scanned(2, web, host=replace(W1, identity="two")))) == 2
    assert len(counts(scanned(1, web), scanned(2, clone, host=replace(W1, name="w2")))) == 2


def test_a_host_that_was_down_once_counts_once():
    down = Host(endpoint=W1.endpoint, error="No answer.")

    assert counts(scanned(1, host=down), scanned(2, container("web", 1)), scanned(3, host=down)) == [(1, 64)]


def test_a_later_scan_without_the_file_hides_no_loss():
    declared = Observation(declared=Resources(), state="running")
    finding = Finding("limit-missing", "error", "Lost.", "Mend it.")
    with_file = scanned(
        1,
        container("web", 1, lost("memory", MI), observation=declared),
        exit_status=Status.FINDING,
        findings=(finding,),
    )

    view = reports.view_of(merge([with_file, scanned(2, container("web", 1))]))

    assert view.status is Status.FINDING
    assert "scan of 1 container on w1: 1/1 limits lost" in view.headline


def test_real_scans_of_one_engine(auditor, engine, tmp_path):
    for name in ("web", "db"):
        engine.run(name, PidsLimit=20)
    for options in ((), (), ("--name=web",)):
        assert auditor("scan", *options, "--evidence=kept").status == 0
    records = sorted(tmp_path.glob("kept/*.json"))

    def shown(format_name):
        return auditor("report", *records, "--format", format_name, COLUMNS="200").stdout

    assert shown("table").startswith("OK: 3 records: scan of 2 containers on ")
    assert sum(row["resource"] == "pids" for row in csv.DictReader(shown("csv").splitlines())) == 2
    metrics = shown("prometheus")
    assert "auditor_ok 1" in metrics
    assert metrics.count('amount="available"') == 2


def test_a_spreadsheet_keeps_the_finding_of_a_row_that_a_later_scan_replaced():
    finding = Finding("limit-missing", "error", "Lost.", "Mend it.", workload="web")
    old = scanned(1, container("web", 1), exit_status=Status.FINDING, findings=(finding,))

    assert "limit-missing" in reports.render(
        merge([old, scanned(2, container("web", 1))]), "csv", reports.Screen()
    )
