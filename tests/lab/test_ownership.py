"""What is the user's survives, and what may be ours is never called gone."""

import json
import os
import re
import signal
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

import psutil
import pytest

from auditor.cli.main import run as run_here
from auditor.lab import sweep
from auditor.lab.journal import journal_path, journals_folder
from harness.engines import disposable_engine
from harness.swarm import wait_until
from harness.tools import ROOT

pytestmark = [pytest.mark.system, pytest.mark.usefixtures("engine")]

RUN = 'docker run -d --network none --label "$AUDITOR_LABEL" --cpus 0.25 --memory "$AUDITOR_MEMORY_BYTES"'
IDLE = '"$AUDITOR_IMAGE" sh -c "$AUDITOR_SCRIPT"'
NAMED = f'{RUN} --name "$AUDITOR_NAME" {IDLE} > /dev/null'
THEIRS = f'docker volume create --label "$AUDITOR_LABEL" precious; {RUN} --name theirs {IDLE} > /dev/null'


@pytest.fixture
def here(tmp_path, monkeypatch):
    """Run a command in this process, where the clean-up can be made to give up soon."""
    monkeypatch.setattr(sweep, "_PATIENCE", 0.5)
    monkeypatch.setattr(sweep, "_LATE_ARRIVAL", 0.1)
    monkeypatch.chdir(tmp_path)

    def invoke(*arguments):
        output = tmp_path / f"{os.urandom(4).hex()}.json"
        status = run_here([*map(str, arguments), "--format=json", f"--output={output}"])
        return status, json.loads(output.read_text())

    return invoke


@pytest.fixture
def job(tmp_path):
    def write(deploy, teardown="true"):
        commands = {"deploy": ["sh", "-ec", deploy], "teardown": ["sh", "-ec", teardown], "wait": 0.5}
        (tmp_path / "deployer.yaml").write_text(json.dumps(commands))
        (tmp_path / "web.yaml").write_text(
            "name: web\nimage: x\nreplicas: 1\nresources: {cpu: 250m, memory: 64Mi}\n"
        )
        return "run", "web.yaml", "--path=command", "--deployer=deployer.yaml"

    return write


def names(engine, kind="container"):
    return {found.name for found in engine.owner.listed(kind)}


def codes(record):
    return [finding["code"] for finding in record["findings"]]


def the_record(folder):
    (path,) = (folder / "evidence/runs").iterdir()
    return path


def kill_once_deployed(arguments, folder):
    """As a power cut would: with its reaper."""
    with subprocess.Popen([sys.executable, "-m", "auditor", *arguments], cwd=folder) as run:
        try:
            wait_until((folder / "deployed").exists, "it has deployed")
        finally:
            # Stopped first, or it would clean up after the first child's death.
            run.send_signal(signal.SIGSTOP)
            for process in (*psutil.Process(run.pid).children(recursive=True), run):
                with suppress(psutil.NoSuchProcess):
                    process.kill()


def test_a_container_and_a_volume_with_only_the_label_survive_and_are_no_replica(here, job, engine, tmp_path):
    status, record = here(*job(f"{THEIRS}; {NAMED}"))

    assert (status, len(record["replicas"]), codes(record).count("label-copied")) == (0, 1, 2)
    assert (names(engine), names(engine, "volume")) == ({"theirs"}, {"precious"})
    assert here("verify", the_record(tmp_path))[0] == 0


@pytest.mark.parametrize(("volume", "status"), [("precious", 0), ("auditor-{}-data", 4)])
def test_verify_does_not_take_a_volume_for_ours_by_its_label(here, job, engine, tmp_path, volume, status):
    run_id = here(*job(NAMED))[1]["run_id"]
    body = {"Name": volume.format(run_id), "Labels": {"auditor.run": run_id}}
    engine.client.api.send("POST", "/volumes/create", body=body)

    assert here("verify", the_record(tmp_path))[0] == status


def test_they_survive_the_recovery_of_a_killed_run_which_leaks_nothing(here, job, engine, tmp_path):
    ours = f'{NAMED}; docker volume create --label "$AUDITOR_LABEL" "$AUDITOR_NAME-data"'
    arguments = job(f"{THEIRS}; {ours}; touch deployed; exec sleep 600", 'docker rm -f "$AUDITOR_NAME"')
    kill_once_deployed(arguments, tmp_path)

    here("cleanup")

    assert (names(engine), names(engine, "volume")) == ({"theirs"}, {"precious"})
    assert (here("verify", the_record(tmp_path))[0], list(journals_folder().iterdir())) == (0, [])


@pytest.mark.parametrize(
    "deploy", [f"{RUN} {IDLE}", f'{RUN} --label project="$AUDITOR_NAME" {IDLE} > /dev/null']
)
def test_a_printed_id_or_the_name_in_a_label_is_proof(here, job, engine, deploy):
    status, record = here(*job(deploy))

    assert (status, len(record["replicas"]), names(engine)) == (0, 1, set())


def test_the_runs_own_image_is_proof(here, job):
    with disposable_engine(busybox=False) as empty:
        status, record = here(*job(f"{RUN} {IDLE} > /dev/null"), "--host", empty.url)

        assert (status, len(record["replicas"]), names(empty)) == (0, 1, set())


def test_what_a_teardown_makes_under_the_deployments_name_is_removed(here, job, engine):
    status, _ = here(*job(NAMED, f'{RUN} --name "$AUDITOR_NAME-late" {IDLE}'))

    assert (status, names(engine)) == (0, set())


@pytest.mark.parametrize(
    ("deploy", "teardown"),
    [
        (NAMED, f'{RUN} --name "auditor-${{AUDITOR_LABEL#*=}}-late" {IDLE} || true'),
        (f"{RUN} {IDLE} > /dev/null", "true"),
    ],
    ids=["the run's name", "no name at all"],
)
def test_what_may_be_ours_is_status_4_until_the_user_vouches(here, job, engine, tmp_path, deploy, teardown):
    status, record = here(*job(deploy, teardown))

    assert "replica-not-running" not in codes(record)
    assert (status, here("verify", the_record(tmp_path))[0], here("cleanup")[0]) == (4, 4, 4)
    assert len(names(engine)) == 1
    assert (here("cleanup", "--run", record["run_id"])[0], names(engine)) == (0, set())
    assert here("verify", the_record(tmp_path))[0] == 0


def test_a_volume_with_the_deployments_name_and_no_label_is_named_and_kept(here, job, engine):
    status, record = here(*job(f'{NAMED}; docker volume create "$AUDITOR_NAME-data"'))

    left = {each["id"] for each in record["cleanup"]["objects"] if not each["absent"]}
    assert (status, len(left), left) == (4, 1, names(engine, "volume"))


@pytest.mark.parametrize("lines_kept", [1, 2, 3])
def test_a_journal_that_lost_its_end_never_gives_verified(here, job, engine, tmp_path, lines_kept):
    kill_once_deployed(job(f"{NAMED}; touch deployed; exec sleep 600"), tmp_path)
    (journal,) = journals_folder().iterdir()
    journal.write_text("\n".join(journal.read_text().split("\n")[: lines_kept + 2])[:-9])
    record = the_record(tmp_path)

    assert (here("cleanup")[0], here("verify", record)[0], here("cleanup")[0]) == (4, 4, 4)
    assert json.loads(record.read_text())["exit_status"] == 4
    assert (here("cleanup", "--run", journal.stem)[0], names(engine)) == (0, set())
    assert not list(Path(os.environ.get("TMPDIR", "/tmp")).glob(f"auditor-{journal.stem}"))


def test_a_journal_of_format_1_recovers_whole(here, engine, tmp_path):
    """It is from a killed run of 0.1.0. Only its addresses and IDs are changed to this engine's."""
    text = (ROOT / "tests/data/journals/format-1.jsonl").read_text()
    opened, used, *entries = map(json.loads, text.split("\n")[1:])
    run_id, folder = opened["run_id"], tmp_path / f"auditor-{opened['run_id']}"
    for made in (each for each in entries if each["entry"] == "Made"):
        text = text.replace(made["id"], engine.run(made["name"], {"auditor.run": run_id}))
    engine.run(f"{folder.name}-command-4", {"auditor.run": run_id})
    text = text.replace(used["endpoint"]["url"], engine.url).replace("/srv/atlas", str(tmp_path))
    text = text.replace(used["identity"], engine.client.host.identity)
    text = re.sub(f'"/tmp/{folder.name}"', f'"{folder}"', text)
    folder.mkdir()
    journals_folder().mkdir(parents=True)
    # That format wrote on after a torn line.
    journal_path(run_id).write_text(text.replace('\n{"entry":"Folder"', '\n{"entry":"Ma\n{"entry":"Folder"'))

    status, result = here("cleanup")

    assert (status, len(result["objects"]), names(engine)) == (0, 6, set())
    assert ((tmp_path / "torn-down").exists(), folder.exists()) == (True, False)
    assert list(journals_folder().iterdir()) == []


def test_a_copied_label_does_not_get_a_container_past_the_guard(here, job, engine):
    engine.run("theirs", {"auditor.run": "20270101-000000-00000000"})

    status, record = here(*job(NAMED))

    assert (status, record["errors"][0]["category"]) == (3, "guard")
