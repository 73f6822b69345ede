import subprocess

import psutil
import pytest

from auditor.lab.cleanup import clean_up
from auditor.lab.entries import Ended, Process, Teardown
from auditor.lab.journal import Journal
from auditor.lab.processes import run_program


@pytest.fixture
def journal(tmp_path):
    journal = Journal.create(tmp_path / "run.jsonl", None)
    yield journal
    journal.close(discard=True)


def test_a_teardown_whose_folder_is_gone_runs_nowhere_else(journal, tmp_path):
    journal.write(Teardown(("touch", str(tmp_path / "ran")), str(tmp_path / "gone"), {}, 30))

    (deployment,) = clean_up(journal, None).objects

    assert (deployment.absent, (tmp_path / "ran").exists()) == (None, False)
    assert "could not start" in deployment.detail


def test_a_program_is_ended_at_its_deadline_and_its_session_is_closed(journal):
    finished = run_program(journal, ["sleep", "600"], directory="/", environment={}, timeout=0.1)

    assert finished.status is None
    assert [each.leader for each in journal.entries(Ended)] == journal.entries(Process)


@pytest.mark.parametrize("ended", [False, True])
def test_a_session_is_killed_only_while_its_number_is_still_ours(journal, ended):
    with subprocess.Popen(["sleep", "600"], start_new_session=True) as program:
        leader = Process(program.pid, psutil.Process(program.pid).create_time())
        journal.write(leader, *([Ended(leader)] if ended else []))
        clean_up(journal, None)
        survived = program.poll() is None
        program.kill()

    assert survived == ended
