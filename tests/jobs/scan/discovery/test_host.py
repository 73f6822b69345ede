"""A plain scan finds each project's files, and is never misled by a shell that is not the deployer's."""

import os
import shutil
import time
from pathlib import Path

import pytest

pytestmark = pytest.mark.system

# What version 0.1.0 recorded of `busy_host`.
BASELINE = Path(__file__).with_name("baseline-0.1.0.json")


def test_a_busy_host_gives_exactly_its_three_drifts_and_their_cures(engine, scan, user, auditor, monkeypatch):
    user.busy_host(engine)

    with monkeypatch.context() as our_shell:
        for name, value in {
            "MEM": "7m",
            "CPU": "2",
            "COMPOSE_FILE": "x",
            "COMPOSE_PROFILES": "debug",
        }.items():
            our_shell.setenv(name, value)
        result = scan()

    errors = {each["workload"]: each for each in user.findings(result, "error", "unchecked")}
    assert (result.status, len(user.findings(result))) == (2, 3)
    assert errors.keys() == {"shop/db", "blog/db", "wiki/app"}
    assert "newer than the container, as its config hash shows" in errors["shop/db"]["message"]
    assert errors["shop/db"]["command"].endswith(" up -d --no-deps db")
    assert "`docker update`" in errors["blog/db"]["message"]
    assert errors["blog/db"]["command"].endswith(" --force-recreate db")
    assert errors["wiki/app"]["file"] == "it's a wiki/compose.override.yaml"
    assert [each["code"] for each in user.findings(result, "info")] == ["limit-from-shell"]
    assert auditor("verify", result.path).status == 0
    assert scan("--no-discover").status == 0
    assert scan("--name", "shop/web").status == 0

    unchanged = auditor("diff", BASELINE, result.path, "--format", "json").json
    assert (unchanged["exit_status"], unchanged["changes"], unchanged["findings"]) == (0, [], [])
    assert unchanged["still_lost"] == 3

    user.obey(result)
    mended = scan()
    assert user.is_clean(mended)
    changes = auditor("diff", BASELINE, mended.path, "--format", "json").json["changes"]
    assert {each["workload"] for each in changes} == errors.keys()

    named = scan("shop")
    assert {name for name, _ in named.replicas} == {"web", "db"}
    assert named.messages("others-not-scanned") == ["7 other containers were not scanned."]


def test_what_only_the_deployers_shell_knew_is_no_drift_and_hides_none(engine, scan, user):
    secret = {"environment": {"PW": "${PW:?}"}, "volumes": ["${DATA}:/data"], "pids_limit": 10}
    services = {
        "a": {"mem_limit": "${MEM}"},
        "b": {"cpus": "${CPU}"},
        "c": secret,
        "d": {"pids_limit": "${N:-0}"},
    }
    user.write("p/compose.yaml", **services)
    Path("p/.env").write_text("CPU=1\n")
    user.up(
        "--project-directory", "p", MEM="32m", CPU="0.5", PW="hunter2", DATA=str(Path("p").absolute()), N="9"
    )

    healthy = scan()
    user.run("docker", "update", "--pids-limit=20", "p-c-1")
    drifted = scan()

    assert user.is_clean(healthy)
    assert len(healthy.messages("limit-from-shell")) == 3
    (error,) = user.findings(drifted)
    # To run it without the password would break the service.
    assert (error["workload"], error["command"], "PW" in error["fix"]) == ("p/c", None, True)
    assert "hunter2" not in drifted.path.read_text()


def test_an_edited_env_file_and_an_update_of_a_default_are_drift(engine, scan, user):
    user.write(
        "p/compose.yaml", a={"mem_limit": "${MEM}"}, b={"pids_limit": "${N:-10}", "volumes": ["${PWD}:/p"]}
    )
    Path("p/.env").write_text("MEM=32m\n")
    user.up("--project-directory", "p", PWD=str(Path("p").absolute()))
    Path("p/.env").write_text("MEM=48m\n")
    user.run("docker", "update", "--pids-limit=20", "p-b-1")

    result = scan()
    user.obey(result)

    assert {each["workload"] for each in user.findings(result)} == {"p/a", "p/b"}
    assert user.is_clean(scan())


def test_an_update_is_drift_where_the_env_file_has_the_limit_and_the_hash_cannot_tell(engine, scan, user):
    limit = {"pids_limit": "${N}"}
    user.write("p/compose.yaml", a=limit | {"env_file": ".env"}, b=limit | {"environment": {"PW": "${PW}"}})
    Path("p/.env").write_text("N=10\n")
    user.up("--project-directory", "p", PW="hunter2")
    assert user.is_clean(scan())
    user.run("docker", "update", "--pids-limit=20", "p-a-1", "p-b-1")

    assert {each["workload"] for each in user.findings(scan())} == {"p/a", "p/b"}


def test_a_project_that_is_partly_up_or_scaled_is_healthy_and_stays_so(engine, scan, user):
    user.write("p/compose.yaml", web={"pids_limit": 10}, spare={})
    user.run("docker-compose", "--project-directory", "p", "up", "-d", "--scale", "web=2", "web")
    user.run("docker", "commit", "p-web-1", "snapshot")
    engine.run("debugging", image="snapshot")

    healthy = scan()
    user.run("docker", "rm", "-f", "debugging")
    user.run("docker", "rmi", "snapshot")
    user.run("docker", "update", "--cpus=0.5", "p-web-2")
    undeclared = scan()
    user.obey(undeclared)
    mended = scan()

    assert user.is_clean(healthy)
    assert healthy.messages("service-not-up") == ["p: no container runs for spare."]
    assert (undeclared.status, len(undeclared.messages("limit-undeclared"))) == (0, 1)
    assert (user.is_clean(mended), list(mended.replicas)) == (True, [("p/web", 1), ("p/web", 2)])


def test_a_limit_that_the_file_lacks_is_still_held_to_the_kernel(engine, scan, user, write_cgroup):
    user.up("-f", user.write("p/compose.yaml", web={"mem_limit": "32m"}))
    user.run("docker", "update", "--pids-limit=20", "p-web-1")
    write_cgroup(engine, *engine.container_ids(), "pids", None)

    assert scan().verdict("p/web", "pids") == ("missing", "kernel")


def test_a_service_whose_hash_cannot_be_trusted_is_recreated_by_force(engine, scan, user):
    services = {"net": {"pids_limit": 10}, "app": {"pids_limit": 10, "network_mode": "service:net"}}
    user.up("-f", user.write("p/compose.yaml", **services))
    user.run("docker", "update", "--pids-limit=20", "p-app-1")
    os.utime("p/compose.yaml", (time.time(),) * 2)

    result = scan()
    user.obey(result)

    assert "config hash" not in user.findings(result)[0]["message"]
    assert user.is_clean(scan())


def test_a_project_whose_files_are_gone_is_held_to_hostconfig(engine, scan, user):
    user.up("-f", user.write("p/compose.yaml", web={"pids_limit": 10}))
    user.write("p/compose.yaml", web={"pids_limit": 20, "env_file": "gone.env"})
    without_env_file = scan()
    shutil.rmtree("p")

    result = scan()

    assert without_env_file.verdict("p/web", "pids") == ("different", "engine")
    assert (result.status, result.verdict("p/web", "pids")) == (0, ("enforced", None))
    assert "against HostConfig only" in result.messages("project-unread")[0]
