"""Matching, numbering and counting, on the in-memory runtime."""

import pytest

from auditor.jobs.recording import Caller
from auditor.jobs.scan import scan
from auditor.model.instance import ServiceName
from auditor.model.resources import Resources
from auditor.options.scan import scan_options

ATLAS = Resources(nano_cpus=250_000_000, memory_bytes=128 << 20)
SERVICE = ServiceName("memory", "", "atlas-api")


@pytest.fixture
def scanned(world, examples):
    """Of Atlas, which declares three replicas."""

    def invoke(files=examples / "atlas.yaml", **options):
        record = scan(scan_options(files, **options)._replace(runtime="memory"), Caller())
        rows = [(each.replica, each.container_name, each.checks[0].verdict) for each in record.replicas]
        return record.exit_status, rows, [finding.code for finding in record.findings]

    return invoke


def start(world, *names, **fields):
    return [world.start(name, ATLAS, service=SERVICE, **fields) for name in names]


def test_a_replica_keeps_its_deployers_number_and_the_rest_go_by_age(world, scanned):
    start(world, "old", "young")
    start(world, "second", number=2)

    assert scanned() == (0, [(1, "old", "enforced"), (2, "second", "enforced"), (3, "young", "enforced")], [])


def test_the_newest_stopped_container_explains_an_absence(world, scanned):
    for box_id in start(world, "a", "b", "long gone", "just gone")[2:]:
        world.boxes[box_id].phase = "stopped"

    status, rows, codes = scanned()

    assert (status, rows[2], codes) == (2, (3, "just gone", "not-running"), ["replica-not-running"])


def test_absent_replicas_get_the_free_numbers(world, scanned):
    start(world, "second", number=2)

    assert sorted(scanned()[1]) == [
        (1, None, "not-running"),
        (2, "second", "enforced"),
        (3, None, "not-running"),
    ]


def test_an_extra_replica_is_checked_and_named(world, scanned):
    start(world, *"abcd")

    status, rows, codes = scanned()

    assert (status, len(rows), codes) == (0, 4, ["replicas-extra"])


def test_a_filter_makes_no_replica_go_missing(world, scanned):
    start(world, *"abc")

    assert scanned(exclude="b") == (0, [(1, "a", "enforced"), (3, "c", "enforced")], [])
    assert scanned(name=["a", "typo"])[::2] == (3, ["filter-matches-nothing"])


def test_a_stranger_with_the_workloads_name_does_not_stand_in_for_it(world, scanned):
    world.start("atlas-api", ATLAS)

    status, rows, codes = scanned()

    assert (status, [verdict for *_, verdict in rows]) == (2, ["not-running"] * 3 + ["enforced"])
    assert "container-unmatched" in codes


def test_match_replaces_the_deployers_names(world, scanned):
    start(world, "ignored")
    for name in "abc":
        world.start(name, ATLAS, {"app": "atlas"})

    status, rows, codes = scanned(match="atlas-api=app=atlas")

    assert (status, [name for _, name, _ in rows], codes) == (0, [*"abc", "ignored"], ["container-unmatched"])


def test_with_no_file_only_what_runs_counts(world, scanned):
    world.boxes[start(world, "gone", "here")[0]].phase = "stopped"

    assert scanned(None) == (0, [(1, "here", "enforced")], [])


def test_a_finding_names_its_container_and_the_line_of_its_limit(world, examples):
    box_id = start(world, *"abc")[1]
    world.boxes[box_id].held = Resources(nano_cpus=ATLAS.nano_cpus)

    (finding,) = scan(scan_options(examples / "atlas.yaml")._replace(runtime="memory"), Caller()).findings

    assert (finding.containers, finding.node, finding.resource) == ((box_id,), "node", "memory")
    assert "memory:" in (examples / "atlas.yaml").read_text().splitlines()[finding.line - 1]
