import json
import subprocess

import pytest

from auditor.runtimes.docker import images

pytestmark = pytest.mark.system

SECRET = "hunter2-do-not-record"


def test_the_real_project_is_left_running_and_only_resources_reach_the_stand_in(
    run, engine, project, wrap, tmp_path
):
    folder = project(
        web={
            "image": "busybox",
            "command": ["sleep", "600"],
            "stop_signal": "SIGKILL",
            "container_name": "the-real-web",
            "network_mode": "none",
            "environment": {"TOKEN": "${TOKEN}"},
            "volumes": [f"{tmp_path}:/data:ro"],
            "cap_add": ["CHOWN"],
            "mem_limit": "256m",
        }
    )
    (folder / ".env").write_text(f"TOKEN={SECRET}\n")
    (folder / "compose.override.yaml").write_text("services: {web: {mem_limit: 64m}}")
    subprocess.run(["docker-compose", "up", "--detach"], cwd=folder, check=True, capture_output=True)
    before = engine.client.inspect("the-real-web")
    wrap("docker-compose", "up", f"cp *.json {tmp_path}/stand-in.json")

    ran = run(folder, "--shared-host", COMPOSE_PROJECT_NAME="project", COMPOSE_REMOVE_ORPHANS="1")

    assert ran.status == 0
    assert ran.values("compose", "memory") == dict.fromkeys(
        ("declared", "resolved", "engine", "kernel"), 64 << 20
    )
    assert engine.container_ids() == {before.id}
    assert engine.client.inspect("the-real-web").state == before.state
    stand_in = (tmp_path / "stand-in.json").read_text()
    [service] = json.loads(stand_in)["services"].values()
    assert not {"container_name", "environment", "volumes", "cap_add", "ports"} & service.keys()
    assert SECRET not in stand_in + ran.text + ran.stderr


def test_rounding_raises_no_false_alarm(run, engine, project):
    folder = project(
        # Compose multiplies in float32, which spoils 1.05 just as it does 2.1.
        float={"cpus": 1.05, "mem_limit": 100_000_000},
        third={"deploy": {"resources": {"limits": {"cpus": "0.333333333"}}}},
        quota={
            "cpu_quota": 25_000,
            "cpu_period": 50_000,
            "cpuset": "0",
            "memswap_limit": "1g",
            "mem_limit": "64m",
        },
    )

    ran = run(folder, "--expect=direct=enforced")

    assert (ran.status, ran.verdicts("compose"), ran.verdicts("direct")) == (0, {"enforced"}, {"enforced"})
    assert ran.values("compose", "memory", "float")["kernel"] == 99_999_744
    assert ran.values("compose", "cpu", "float")["engine"] != 1_050_000_000
    assert (
        ran.values("compose", "cpu", "third")["engine"] != ran.values("compose", "cpu", "third")["declared"]
    )
    assert ran.rows("compose", "quota")[0]["host_config"]["CpuQuota"] == 25_000


def test_stand_ins_that_share_a_network_keep_their_own_limits(run, engine, project):
    folder = project(small={"mem_limit": "32m", "scale": 2}, large={"mem_limit": "64m", "pids_limit": 20})

    ran = run(folder, "--path", "compose")

    assert (ran.status, ran.verdicts("compose")) == (0, {"enforced"})
    assert [each["kind"] for each in ran.record["cleanup"]["objects"]].count("container") == 4
    assert engine.container_ids() == set()


def test_a_service_that_cannot_run_does_not_hide_the_others(run, engine, project):
    folder = project(
        uncreatable={"mem_limit": "4m"},
        unstartable={"cpus": 0.005},
        huge={"cpus": 4096},
        sound={"pids_limit": 20, "scale": 2},
    )

    ran = run(folder, "--path", "compose")

    assert (ran.status, ran.errors) == (2, [])
    assert [ran.verdicts("compose", name) for name in ("uncreatable", "unstartable", "huge", "sound")] == [
        {"not-running"},
        {"not-running"},
        {"unchecked"},
        {"enforced"},
    ]
    assert "6MB" in ran.reason("compose", "uncreatable")
    assert "Docker Compose said" in ran.stderr
    assert engine.container_ids() == set()


@pytest.mark.parametrize("scale", [1, 3], ids=["alone", "sharing a network"])
def test_an_image_without_sleep_is_named_as_the_cause(run, engine, project, scale):
    images.import_archive(engine.client, bytes(1024), "empty:1", "purpose=test")

    ran = run(project(web={"mem_limit": "64m", "scale": scale}), "--path", "compose", "--image=empty:1")

    assert ran.status == 3
    assert "Name a busybox with --image" in ran.stderr
    assert engine.container_ids() == set()


def test_a_compose_that_fails_is_quoted_and_not_recorded(run, engine, project, wrap):
    wrap("docker-compose", "up", rf"printf 'no luck: {SECRET}\033[2J\n' >&2; exit 7")

    ran = run(project(web={"mem_limit": "64m"}))

    assert (ran.status, ran.record["status"]) == (3, "failed")
    assert ran.errors == [("deployer", "Docker Compose exited with 7. Its own message is on standard error.")]
    assert (ran.verdicts("compose"), ran.verdicts("direct")) == ({"unchecked"}, {"enforced"})
    assert rf"no luck: {SECRET}\x1b[2J" in ran.stderr
    assert SECRET not in ran.text
    assert engine.container_ids() == set()


def test_a_context_with_tls_reaches_the_deployer(run, engine, project, tmp_path, context_with_tls):
    with context_with_tls(engine.socket) as context:
        options = ("--path", "compose", "--context", context, "--shared-host")
        ran = run(project(web={"mem_limit": "64m"}), *options, DOCKER_HOST=f"unix://{tmp_path}/not-this.sock")

    assert (ran.status, ran.verdicts("compose")) == (0, {"enforced"})


def test_published_ports_clash_as_they_would_in_compose(run, project):
    folder = project(web={"mem_limit": "64m", "ports": ["8088:80"], "scale": 2})

    ran = run(folder, "--path", "compose", "--private-engine", "--publish")

    states = {row["observation"]["state"]: row for row in ran.rows("compose")}
    assert ran.status == 2
    assert states["running"]["placement"]["ports"] == [{"protocol": "tcp", "container": 80, "public": 8088}]
    assert "already allocated" in states["not-running"]["observation"]["reason"]


def test_only_compose_files_go_through_compose(run, orch_file):
    ran = run(orch_file(), "--path", "compose")

    assert ran.status == 1
    assert "deploys Compose files" in ran.errors[0][1]
