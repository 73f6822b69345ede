import json
import os
import signal
import stat
import subprocess
import sys
import threading
import time
from contextlib import contextmanager

import psutil
import pytest

from auditor.lab import sweep
from auditor.lab.errors import TimedOutError
from auditor.lab.journal import journals_folder
from auditor.lab.session import Session
from auditor.model.host import Endpoint
from auditor.model.resources import Resources
from auditor.naming import new_run_id
from auditor.runtimes.docker import image
from auditor.runtimes.docker.client import Engine
from auditor.runtimes.docker.lab import DockerLab
from auditor.runtimes.docker.stand_in import container_body
from harness.engines import IMAGE
from harness.proxy import Fault, FaultProxy

pytestmark = pytest.mark.system

STAND_IN = container_body(IMAGE, Resources())


@pytest.fixture
def held_run(engine, examples, tmp_path):
    """A run whose three containers are up, held at its first inspection until `release` is set."""
    arrived, release = threading.Event(), threading.Event()

    def hold(call):
        if call.method == "GET" and len(call.path) > 64 and call.path.endswith("/json"):
            arrived.set()
            release.wait(60)

    with FaultProxy(engine.socket, hold) as proxy:
        command = [
            sys.executable,
            "-m",
            "auditor",
            "run",
            examples / "atlas.yaml",
            "--path=direct",
            "--host",
            proxy.url,
        ]
        with subprocess.Popen(
            command, cwd=tmp_path, start_new_session=True, stdout=subprocess.DEVNULL
        ) as run:
            assert arrived.wait(60)
            run.release = release
            yield run
            release.set()


def the_record(folder):
    (path,) = (folder / "evidence/runs").iterdir()
    return json.loads(path.read_text())


def kill_with_its_reaper(run):
    for process in (*psutil.Process(run.pid).children(), run):
        process.kill()
    run.wait()
    run.release.set()


def wait_until(condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.05)


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGHUP])
def test_a_signal_even_twice_cleans_up_and_keeps_the_record(held_run, engine, tmp_path, number):
    for _ in range(2):
        os.killpg(held_run.pid, number)
        time.sleep(0.05)
    held_run.release.set()

    assert held_run.wait() == 3
    record = the_record(tmp_path)
    assert (record["status"], record["cleanup"]["verified"]) == ("interrupted", True)
    assert engine.container_ids() == set()


def test_the_reaper_finishes_after_a_kill_of_the_whole_group(held_run, engine, tmp_path):
    os.killpg(held_run.pid, signal.SIGKILL)
    held_run.release.set()
    wait_until(lambda: not list(journals_folder().iterdir()))

    assert engine.container_ids() == set()
    record = the_record(tmp_path)
    assert (record["status"], record["exit_status"], len(record["cleanup"]["objects"])) == (
        "interrupted",
        3,
        3,
    )


def test_cleanup_leaves_a_live_run_alone(held_run, engine, auditor):
    (journal,) = journals_folder().iterdir()

    assert stat.S_IMODE(journal.stat().st_mode) == 0o600
    assert auditor("cleanup").status == 0
    asked = auditor("cleanup", "--run", journal.stem, "--format=json")
    assert (asked.status, asked.json["verified"]) == (3, False)
    assert len(engine.container_ids()) == 3
    held_run.release.set()
    assert held_run.wait() == 0


def test_cleanup_finishes_after_a_reboot_and_completes_the_record(held_run, engine, auditor, tmp_path):
    kill_with_its_reaper(held_run)
    (record,) = (tmp_path / "evidence/runs").iterdir()
    (journal,) = journals_folder().iterdir()
    with journal.open("ab") as file:
        file.write(b'\n{"entry":"Claim","engi')

    assert auditor("verify", record).status == 4
    preview = auditor("cleanup", "--dry-run", "--format=json")
    assert (preview.status, {each["id"] for each in preview.json["objects"]}) == (4, engine.container_ids())
    assert auditor("cleanup", "--format=json").json["verified"]
    assert engine.container_ids() == set()
    assert list(journals_folder().iterdir()) == []
    assert auditor("verify", record).status == 0


def test_verify_finds_a_container_that_came_after_the_clean_up(held_run, engine, auditor, tmp_path):
    kill_with_its_reaper(held_run)
    (record,) = (tmp_path / "evidence/runs").iterdir()
    engine.run("copied", {"auditor.run": record.stem})
    auditor("cleanup")
    assert [each["code"] for each in the_record(tmp_path)["findings"]] == ["label-copied"]
    assert auditor("verify", record).status == 0

    late = engine.run("late", {"auditor.run": record.stem})
    result = auditor("verify", record, "--format=json")

    assert (result.status, [each["id"] for each in result.json["objects"] if not each["absent"]]) == (
        4,
        [late],
    )


def test_our_label_without_a_journal_is_reported_and_removed_only_by_id(engine, auditor):
    stray = engine.run("stray", {"auditor.run": "old-run"})
    others = {engine.run("other", {"auditor.run": "other-run"}), engine.run("auditor-old-run-direct-1")}
    reported = auditor("cleanup", "--format=json")

    assert reported.status == 4
    assert stray in [each["id"] for each in reported.json["objects"]]
    assert auditor("cleanup", "--run=old-run", "--dry-run").status == 4
    assert engine.container_ids() == {stray, *others}
    assert auditor("cleanup", "--run=old-run").status == 0
    assert engine.container_ids() == others


@contextmanager
def lab_behind(engine, rule, timeout=30):
    with FaultProxy(engine.socket, rule) as proxy, Engine(Endpoint(proxy.url)) as client:
        client.api.timeout = timeout
        session = Session(new_run_id(), timeout=30)
        yield DockerLab(session, client)
        session.close(finished=True)


def test_a_container_that_will_not_go_is_named_by_id(engine, monkeypatch):
    monkeypatch.setattr(sweep, "_PATIENCE", 0.3)
    with lab_behind(engine, lambda call: Fault("fail") if call.method == "DELETE" else None) as lab:
        made = lab.create_container("direct", STAND_IN)
        (left,) = lab.session.clean_up().objects

    assert (left.id, left.absent, left.detail) == (made.id, False, "injected fault")


def test_a_create_that_was_never_answered_is_not_called_absent(engine):
    with lab_behind(
        engine, lambda call: Fault("drop", 30) if call.method == "POST" else None, timeout=0.2
    ) as lab:
        with pytest.raises(TimedOutError):
            lab.create_container("direct", STAND_IN)
        lab.engine.api.timeout = 30
        (doubted,) = lab.session.clean_up().objects

    assert doubted.absent is None


def test_a_name_that_the_run_once_claimed_does_not_make_a_later_container_its_own(engine):
    with lab_behind(engine, None) as lab:
        lab.create_container("direct", STAND_IN)
        (name,) = [each.name for each in engine.client.containers(stopped_too=True)]
        engine.remove_containers()
        theirs = engine.run(name, lab.labels)
        cleaned = lab.session.clean_up()

    assert [each.id for each in cleaned.strangers] == [theirs]
    assert engine.container_ids() == {theirs}


def test_an_engine_that_ignores_label_filters_loses_nothing_foreign(engine, monkeypatch):
    theirs = engine.run("theirs", {"auditor.run": "another-run"})
    with lab_behind(engine, None) as lab:
        get = lab.engine.api.get
        monkeypatch.setattr(lab.engine.api, "get", lambda path, reply, query=None: get(path, reply))
        lab.claim("container", "*")
        lab.claim("image", "*")
        cleaned = lab.session.clean_up()

    assert (cleaned.objects, cleaned.strangers, engine.container_ids()) == ([], [], {theirs})


def test_an_image_that_is_listed_without_its_labels_is_still_removed(engine, monkeypatch):
    with lab_behind(engine, None) as lab:
        send = lab.engine.api.send

        def without_labels(method, path, *arguments):
            reply = send(method, path, *arguments)
            return reply.replace(b'"Labels"', b'"Unsent"') if path == "/images/json" else reply

        monkeypatch.setattr(lab.engine.api, "send", without_labels)
        made = image.provide_image(lab, image.Import(image.static_busybox()))
        (removed,) = lab.session.clean_up().objects

    assert (removed.id, removed.absent) == (made.id, True)


def test_the_clean_up_ends_although_it_keeps_finding_more(engine, monkeypatch):
    def replace_it(call):
        if call.method == "DELETE":
            engine.run(f"again-{time.monotonic_ns()}", lab.labels)

    monkeypatch.setattr(sweep, "_LONGEST", 0.5)
    monkeypatch.setattr(sweep, "_LATE_ARRIVAL", 3600)
    with lab_behind(engine, replace_it) as lab:
        lab.claim("container", "*")
        engine.run("first", lab.labels)
        assert not all(each.absent for each in lab.session.clean_up().objects)


@pytest.mark.parametrize("size", ["4k", "8k"])
@pytest.mark.parametrize("folder", ["state", "evidence"])
def test_a_full_disk_is_status_3_and_leaves_nothing(engine, examples, tmp_path, folder, size):
    (tmp_path / folder).mkdir()
    # 4k is full from the start. 8k has room for the first write alone.
    script = f'mount -t tmpfs -o size={size} none {folder} && echo x > {folder}/filler && exec "$@"'
    file = tmp_path / "web.yaml"
    file.write_text("name: web\nimage: x\nreplicas: 24\n")
    command = ["unshare", "--mount", "sh", "-c", script, "sh", sys.executable, "-m", "auditor", "run", file]
    done = subprocess.run(
        [*command, "--path=direct", "--format=json"],
        cwd=tmp_path,
        env=os.environ | {"XDG_STATE_HOME": str(tmp_path / "state")},
        capture_output=True,
        check=False,
    )

    record = json.loads(done.stdout)
    assert (done.returncode, record["status"], record["cleanup"]["verified"]) == (3, "failed", True)
    assert "No space left" in record["errors"][0]["message"]
    assert engine.container_ids() == set()


def test_an_unwritable_evidence_folder_stops_the_run_before_it_makes_anything(
    auditor, engine, examples, tmp_path
):
    (tmp_path / "file").touch()
    with FaultProxy(engine.socket) as proxy:
        result = auditor("run", examples / "atlas.yaml", "--evidence=file/runs", "--host", proxy.url)

    assert (result.status, proxy.calls) == (3, [])
    assert "--evidence" in result.stderr
