import json
import os
import signal
import subprocess
import sys
from pathlib import Path

import pytest

from auditor.cli.main import run as run_here
from auditor.lab import sweep
from harness.proxy import FaultProxy
from harness.swarm import wait_until

pytestmark = pytest.mark.system

RUN = 'docker run -d --network none --name "$AUDITOR_NAME"'
LABELLED = f'{RUN} --label "$AUDITOR_LABEL"'
SLEEP = '"$AUDITOR_IMAGE" sleep 600'
CPUS = "--cpus 0.25"
MEMORY = '--memory "$AUDITOR_MEMORY_BYTES"'

MILLICORES_AS_NANO_CPUS = """
import json, os, sys
name, label, image, manifest = sys.argv[1:]
resources = json.load(open(manifest))["resources"]
os.execvp("docker", [
    "docker", "run", "-d", "--network=none", f"--name={name}", f"--label={label}",
    f"--cpus={resources['cpu'].rstrip('m')}e-9", f"--memory={resources['memory']}", image, "sleep", "600",
])
"""


@pytest.fixture
def deployer(tmp_path):
    """Write a deployer file, and give the options that use it. A string is a line of shell."""

    def write(deploy, teardown="true", **fields):
        commands = {"deploy": deploy, "teardown": teardown}
        commands = {
            key: ["sh", "-ec", each] if isinstance(each, str) else each for key, each in commands.items()
        }
        (tmp_path / "deployer.yaml").write_text(json.dumps(commands | fields))
        return "--path", "command", "--deployer", str(tmp_path / "deployer.yaml")

    return write


def test_the_script_example_tells_each_workloads_containers_from_the_others(run, engine, project, examples):
    folder = project(
        web={"cpus": 0.05, "mem_limit": 100_000_000, "scale": 2}, db={"pids_limit": 20}, huge={"cpus": 4096}
    )

    ran = run(
        folder, "--path", "command", "--path", "direct", "--deployer", examples / "deployers/script.yaml"
    )

    assert [ran.verdicts("command", name) for name in ("web", "db", "huge")] == [
        {"enforced"},
        {"enforced"},
        {"unchecked"},
    ]
    assert len(ran.rows("command")) == 4
    assert ran.record["deployers"][0]["name"] == "a docker run script"
    assert (ran.record["cleanup"]["verified"], engine.container_ids()) == (True, set())


def test_the_compose_1_example_deploys_any_dialect(run, engine, project, orch_file, examples):
    folder = project(db={"cpus": 1.05, "pids_limit": 20})
    file = examples / "deployers/docker-compose-1.yaml"

    ran = run(folder, orch_file(), "--path", "command", "--deployer", file)

    assert (ran.status, ran.verdicts("command"), len(ran.rows("command"))) == (0, {"enforced"}, 2)
    assert engine.container_ids() == set()


def test_a_script_that_sends_millicores_as_nano_cpus_is_caught(run, engine, deployer, orch_file):
    script = [sys.executable, "-c", MILLICORES_AS_NANO_CPUS, "{name}", "{label}", "{image}", "{manifest}"]

    ran = run(orch_file(), *deployer(script))

    assert ran.status == 2
    assert ran.outcomes("command") == {("cpu", "missing", "engine"), ("memory", "enforced", None)}
    assert ran.values("command", "cpu") == {"declared": 250_000_000, "engine": 250, "kernel": None}
    # Its teardown did nothing.
    assert engine.container_ids() == set()


def test_a_script_that_always_sends_512_mib_is_caught(run, engine, deployer, orch_file):
    ran = run(orch_file(), *deployer(f"{LABELLED} {CPUS} --memory 512m {SLEEP}"))

    assert ran.status == 2
    assert ran.outcomes("command") == {("cpu", "enforced", None), ("memory", "different", "engine")}
    assert ran.values("command", "memory")["kernel"] == 512 << 20


def test_a_container_without_our_label_is_observed_and_never_entered(run, engine, deployer, orch_file):
    teardown = ["docker", "--host", engine.url, "rm", "--force", "{name}"]
    options = deployer(f"echo {'0' * 64}; DOCKER_HOST={engine.url} {RUN} {CPUS} {MEMORY} {SLEEP}", teardown)

    with FaultProxy(engine.socket) as proxy:
        ran = run(orch_file(), *options, "--prove", "--host", proxy.url)

    assert (ran.status, ran.verdicts("command"), ran.record["cleanup"]["verified"]) == (3, {"enforced"}, True)
    assert {call.method for call in proxy.calls} == {"GET"}


def test_one_that_survives_its_teardown_is_status_4_and_stays(
    auditor, engine, deployer, orch_file, monkeypatch
):
    monkeypatch.setattr(sweep, "_PATIENCE", 0.3)
    file, options = orch_file(), deployer(f"{RUN} {CPUS} {MEMORY} {SLEEP}")

    status = run_here(["run", str(file), *options, "--evidence", str(file.parent), "--output", os.devnull])

    assert (status, len(engine.client.containers())) == (4, 1)
    engine.remove_containers()
    assert auditor("cleanup").status == 0


def test_replicas_that_never_come_are_not_running(run, engine, deployer, orch_file):
    ran = run(orch_file(replicas=2), *deployer(f"{LABELLED} {CPUS} {MEMORY} {SLEEP}", wait=0))

    assert ran.status == 2
    assert [row["observation"]["state"] for row in ran.rows("command")] == ["running", "not-running"]


def test_a_failure_is_shown_not_recorded_and_cleaned_up(run, engine, deployer, project, tmp_path):
    refuse = '[ "$AUDITOR_PIDS" = 0 ] || { echo token-abc is wrong >&2; exit 9; }'
    options = deployer(f"{LABELLED} {MEMORY} -v /data {SLEEP}; {refuse}", "touch torn-down")
    others = engine.volume_names()

    ran = run(project(refused={"pids_limit": 20}, sound={"mem_limit": "64m"}), *options)

    assert (ran.verdicts("command", "refused"), ran.verdicts("command", "sound")) == (
        {"unchecked"},
        {"enforced"},
    )
    assert len(ran.rows("command")) == 2
    assert (ran.status, ran.errors[0][0]) == (3, "deployer")
    assert "token-abc is wrong" in ran.stderr
    assert "token-abc" not in ran.text
    assert (tmp_path / "torn-down").exists()
    assert engine.container_ids() == set()
    assert engine.volume_names() == others


def test_a_teardown_that_never_succeeds_is_shown_and_can_be_given_up(
    run, auditor, engine, deployer, orch_file
):
    ran = run(orch_file(), *deployer(f"{LABELLED} {SLEEP}", "echo token-abc is wrong >&2; exit 9"))
    (folder,) = [Path(each["id"]) for each in ran.record["cleanup"]["objects"] if each["kind"] == "folder"]
    again = auditor("cleanup", "--format=json")

    assert (ran.status, again.status, folder.exists(), engine.container_ids()) == (4, 4, True, set())
    assert "token-abc" in ran.stderr
    assert "token-abc" in again.stderr
    assert "token-abc" not in ran.text + again.stdout
    assert auditor("cleanup", "--run", ran.record["run_id"]).status == 4
    assert (auditor("cleanup").status, folder.exists()) == (0, False)


def test_the_teardown_runs_after_a_crash(engine, deployer, orch_file, is_alive, tmp_path):
    options = deployer(
        f"{RUN} {SLEEP}; echo $$ > pid; touch deployed; sleep 600", ["docker", "rm", "-f", "{name}"]
    )
    command = [sys.executable, "-m", "auditor", "run", orch_file(), *options]

    with subprocess.Popen(command, cwd=tmp_path, stderr=subprocess.DEVNULL) as killed:
        try:
            wait_until((tmp_path / "deployed").exists, "the container runs")
            assert len(engine.container_ids()) == 1
        finally:
            killed.send_signal(signal.SIGKILL)

    wait_until(lambda: not engine.container_ids(), "the teardown has run")
    assert not is_alive(tmp_path / "pid")


def _meeting(folder):
    """A line of shell that ends only once two commands have reached it."""
    folder.mkdir()
    return f'touch {folder}/$AUDITOR_NAME; until [ "$(ls {folder} | wc -l)" = 2 ]; do sleep 0.05; done'


def test_side_by_side_a_printed_id_does_not_say_whose_a_container_is(
    run, engine, deployer, project, tmp_path
):
    unnamed = 'docker run -d --network none --label "$AUDITOR_LABEL"'
    deploy = (
        f'if [ "$AUDITOR_PIDS" = 0 ]; then {LABELLED} {MEMORY} {SLEEP}; else {unnamed} {MEMORY} {SLEEP}; fi; '
        f'{_meeting(tmp_path / "up")}; docker ps -q --no-trunc -f "label=$AUDITOR_LABEL"'
    )
    options = deployer(deploy, _meeting(tmp_path / "down"), parallel=True, wait=0)

    ran = run(project(db={"mem_limit": "64m", "pids_limit": 20}, web={"mem_limit": "32m"}), *options)

    assert (ran.verdicts("command", "db"), ran.verdicts("command", "web")) == ({"unchecked"}, {"enforced"})
    assert (ran.status, len(ran.rows("command"))) == (3, 2)
    assert "put {name} in its name" in ran.reason("command", "db")
    assert (ran.record["cleanup"]["verified"], engine.container_ids()) == (True, set())


def test_an_interruption_ends_every_command_that_runs_side_by_side(
    engine, deployer, project, is_alive, tmp_path
):
    (pids := tmp_path / "pids").mkdir()
    deploy = f"{LABELLED} {SLEEP}; echo $$ > {tmp_path}/$$; mv {tmp_path}/$$ {pids}; exec sleep 600"
    arguments = ["run", project(db={"cpus": 1}, web={"cpus": 1}), *deployer(deploy, parallel=True)]

    with subprocess.Popen([sys.executable, "-m", "auditor", *arguments], cwd=tmp_path) as process:
        wait_until(lambda: len(list(pids.iterdir())) == 2, "both commands hang")
        process.terminate()

    assert (process.returncode, engine.container_ids()) == (3, set())
    assert not any(map(is_alive, pids.iterdir()))
