"""The sweep, recovery and `verify`, on the in-memory runtime."""

import pytest
from msgspec.structs import replace

from auditor import runtimes
from auditor.jobs.recording import Caller
from auditor.jobs.recover import cleanup, recover
from auditor.jobs.run import run
from auditor.jobs.verify import verify
from auditor.lab import sweep
from auditor.lab.entries import RUN_LABEL, Claim, Made, Settled, UsesEngine
from auditor.lab.journal import Journal, journal_path
from auditor.options.run import run_options
from auditor.record import read_record
from harness.memory_runtime import World

RUN_ID = "20270101-000000-0a0a0a0a"
LABEL = {RUN_LABEL: RUN_ID}
CLAIM = Claim(0, "container", "stand-in")


@pytest.fixture(autouse=True)
def impatient(monkeypatch):
    for name in ("_LATE_ARRIVAL", "_PATIENCE", "_PAUSE"):
        monkeypatch.setattr(sweep, name, 0.01)


@pytest.fixture
def died(world):
    """The journal of a run that was killed after these entries."""

    def write(*entries):
        journal = Journal.create(journal_path(RUN_ID), None)
        journal.write(UsesEngine(0, world.host.endpoint, world.host.identity), *entries)
        journal.close(discard=False)
        return Journal.adopt(journal.path)

    return write


@pytest.fixture
def ran(world, examples, tmp_path):
    options = run_options(examples / "atlas.yaml", evidence=tmp_path)._replace(paths=["memory"])
    return lambda: run(options, Caller())


def test_a_create_whose_reply_was_lost_is_found_by_its_claim(world, died):
    box_id = world.start("stand-in", labels=LABEL)

    (gone,) = recover(died(CLAIM), 1).objects

    assert (gone.id, gone.absent, world.boxes, journal_path(RUN_ID).exists()) == (box_id, True, {}, False)


@pytest.mark.parametrize(
    ("name", "labels", "entries"),
    [("stand-in", {}, [CLAIM]), ("other", LABEL, [CLAIM]), ("stand-in", LABEL, [CLAIM, Settled(CLAIM)])],
    ids=["the name alone", "the label alone", "after the claim was settled"],
)
def test_what_is_not_proved_to_be_ours_stays(world, died, name, labels, entries):
    box_id = world.start(name, labels=labels)

    assert recover(died(*entries), 1).objects == []
    assert list(world.boxes) == [box_id]


def test_looking_removes_nothing(world, died):
    world.start("stand-in", labels=LABEL)

    assert [each.absent for each in recover(died(CLAIM), 1, remove=False).objects] == [False]
    assert (len(world.boxes), journal_path(RUN_ID).exists()) == (1, True)


@pytest.mark.parametrize("mishap", ["silent", "another engine"])
def test_only_the_runs_own_engine_can_say_that_all_is_gone(world, died, mishap):
    journal = died(CLAIM, Made(0, "container", "a" * 64, "stand-in"), Settled(CLAIM))
    world.reachable = mishap != "silent"
    world.host = replace(world.host, identity="second")

    assert [each.absent for each in recover(journal, 1).objects] == [None]
    assert journal_path(RUN_ID).exists()


def test_what_would_not_go_is_status_4_until_cleanup_removes_it(world, ran, monkeypatch, tmp_path):
    def start_stuck(*arguments, start=World.start):
        box_id = start(*arguments)
        world.boxes[box_id].removable = False
        return box_id

    monkeypatch.setattr(World, "start", start_stuck)
    monkeypatch.setattr(runtimes, "default_endpoint", lambda: world.host.endpoint)
    record = ran()
    assert (record.exit_status, verify(record, None, None, 1).exit_status) == (4, 4)
    assert "busy" in record.findings[-1].message

    for box in world.boxes.values():
        box.removable = True

    assert (cleanup(None, None, 1, print, dry_run=False).exit_status, world.boxes) == (0, {})
    assert read_record(str(tmp_path / f"{record.run_id}.json")).cleanup.verified


def test_verify_asks_again_and_judges_again(world, ran):
    record = ran()
    first = record.replicas[0]
    unread = replace(first, observation=replace(first.observation, kernel=None))

    assert verify(replace(record, replicas=(unread,)), None, None, 1).exit_status == 2
    world.start("late", labels={RUN_LABEL: record.run_id})
    assert verify(record, None, None, 1).exit_status == 4
    world.reachable = False
    assert verify(record, None, None, 1).exit_status == 3
