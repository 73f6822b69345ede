"""Projects that the real Compose deployed, each held to its own files."""

import json
import subprocess
from pathlib import Path

import pytest

from auditor.runtimes.docker.swarm.api import create_service, tasks
from auditor.runtimes.docker.swarm.objects import STACK_LABEL
from harness.engines import IMAGE
from harness.swarm import disposable_swarm, wait_until

pytestmark = pytest.mark.system

IDLE = {"image": IMAGE, "command": ["sleep", "600"], "network_mode": "none", "pids_limit": 10}
POD = """
apiVersion: v1
kind: Pod
metadata: {name: api}
spec:
  resources: {limits: {memory: 64Mi}}
  containers: [{name: app, image: app, resources: {limits: {cpu: 100m}}}]
"""


def write(name, **services):
    Path(name).parent.mkdir(exist_ok=True)
    Path(name).write_text(json.dumps({"services": services}))
    return name


def compose(*arguments):
    subprocess.run(["docker-compose", *arguments], check=True, capture_output=True)


def containers(result):
    return {name: each["container_name"] for (name, _), each in result.replicas.items()}


def codes(result):
    return [finding["code"] for finding in result.record["findings"]]


def test_two_projects_each_have_their_own_db(engine, scan):
    for project in "ab":
        compose("-f", write(f"{project}/compose.yaml", db=IDLE), "up", "-d")
    assert scan("a", "b").status == 0
    subprocess.run(["docker", "update", "--pids-limit=99", "b-db-1"], check=True, capture_output=True)

    for arguments in (["a/compose.yaml", "b/compose.yaml"], ["a", "b"], ["."]):
        result = scan(*arguments)

        assert (result.status, containers(result)) == (2, {"a/db": "a-db-1", "b/db": "b-db-1"})
        assert (result.verdict("a/db", "pids")[0], result.verdict("b/db", "pids")[0]) == (
            "enforced",
            "different",
        )


def test_files_that_were_deployed_together_merge(engine, scan):
    files = write("a/compose.yaml", db=IDLE), write("b/compose.yaml", db=IDLE | {"pids_limit": 20})
    compose("-f", files[0], "-f", files[1], "up", "-d")

    result = scan(*files)

    assert (result.status, containers(result)) == (0, {"db": "a-db-1"})


def test_files_of_one_folder_that_were_deployed_apart_stay_apart(engine, scan):
    for name, limit in (("shop", 10), ("blog", 20)):
        compose("-p", name, "-f", write(f"s/{name}.yaml", db=IDLE | {"pids_limit": limit}), "up", "-d")

    result = scan("s/shop.yaml", "s/blog.yaml")

    assert (result.status, containers(result)) == (0, {"shop/db": "shop-db-1", "blog/db": "blog-db-1"})


def test_an_overlay_that_was_never_deployed_is_drift(engine, scan):
    compose("-f", write("a/compose.yaml", db=IDLE), "up", "-d")

    result = scan("a/compose.yaml", write("a/prod.yaml", db={"pids_limit": 5}))

    assert (result.status, result.verdict("db", "pids")) == (2, ("different", "engine"))
    assert [each["file"] for each in scan("a").record["findings"]] == ["a/prod.yaml"]


def test_projects_that_an_engine_cannot_tell_apart_are_refused(scan):
    files = [write(f"{folder}.yaml", db=IDLE) for folder in ("s/one", "s/two")]

    assert "one at a time" in scan(Path(files[0]).parent).record["errors"][0]["message"]


@pytest.mark.new_compose
def test_a_job_that_succeeded_is_finished_and_any_other_end_is_not(engine, scan):
    done = IDLE | {"command": ["sleep", "0"]}
    awaits = {"depends_on": {"migrate": {"condition": "service_completed_successfully"}}}
    healthy = {"web": IDLE | awaits, "migrate": done, "seed": done | {"restart": "no"}}
    failing = {"failed": IDLE | {"command": ["sleep", "x"], "restart": "no"}, "server": done}
    compose("-f", write("a/compose.yaml", **healthy, **failing), "up", "-d")
    waited = ["docker", "wait", "a-seed-1", "a-failed-1", "a-server-1"]
    subprocess.run(waited, check=True, capture_output=True)

    result = scan("a")
    write("a/compose.yaml", **healthy, cloud={"provider": {"type": "model"}})
    mended = scan("a")

    stopped = {
        each["workload"] for each in result.record["findings"] if each["code"] == "replica-not-running"
    }
    assert (result.status, stopped) == (2, {"failed", "server"})
    assert (mended.status, codes(mended), containers(mended)) == (0, ["service-left-out"], {"web": "a-web-1"})


@pytest.mark.parametrize(
    ("name", "labels", "settings"),
    [
        ("the-db", {}, {"container_name": "the-db"}),
        ("any", {"io.podman.compose.project": "a", "com.docker.compose.service": "db"}, {}),
        ("a_db_1", {"io.podman.compose.project": "a"}, {}),
    ],
)
def test_a_container_without_composes_labels_is_matched(engine, scan, name, labels, settings):
    engine.run(name, labels, PidsLimit=10)

    result = scan(write("a/compose.yaml", db=IDLE | settings))

    assert (result.status, containers(result)) == (0, {"db": name})


def test_a_limit_that_a_scan_does_not_read_is_named(engine, scan):
    engine.run("the-db", PidsLimit=10)
    settings = {"container_name": "the-db", "blkio_config": {"weight": 100}, "ulimits": {"nproc": 9}}

    ulimits, blkio = scan(write("a/compose.yaml", db=IDLE | settings)).messages("setting-not-checked")

    assert ("ulimits" in ulimits, "blkio_config" in blkio) == (True, True)


def test_all_replicas_together_have_a_limit(scan):
    result = scan(write("a/compose.yaml", **{f"s{n}": IDLE | {"scale": 100_000} for n in range(10)}))

    assert (result.status, result.record["errors"][0]["category"]) == (1, "limit")


def test_a_pod_level_limit_is_no_pass(engine, scan, auditor):
    Path("pod.yaml").write_text(POD)
    ran = auditor("run", "pod.yaml", "--format", "json")
    engine.run("app", {"pod": "api"}, NanoCpus=100_000_000)

    for record in (ran.json, scan("pod.yaml", "--match", "api=pod=api").record):
        unchecked = [each["code"] for each in record["findings"] if each["severity"] == "unchecked"]
        assert (record["exit_status"], unchecked) == (3, ["pod-limit-unchecked"])


def test_run_tries_each_projects_own_db_and_names_what_it_passed_over(engine, scan, auditor):
    write("a/compose.yaml", db={"image": "x", "deploy": {"resources": {"limits": {"memory": "32m"}}}})
    write("b/compose.yaml", db={"image": "x", "deploy": {"resources": {"limits": {"memory": "48m"}}}})
    Path("a/pod.yaml").write_text(POD)

    record = auditor("run", "a", "b", "--path", "compose", "--format", "json").json

    held = {each["workload"]: each["host_config"]["Memory"] >> 20 for each in record["replicas"]}
    assert (record["exit_status"], held) == (0, {"a/db": 32, "b/db": 48})
    assert [each["file"] for each in record["findings"] if each["code"] == "file-skipped"] == ["a/pod.yaml"]


def test_a_stacks_jobs_are_finished_unless_they_failed(scan):
    once = {"Mode": {"Replicated": {"Replicas": 1}}}, {"restart_policy": {"condition": "none"}}
    job = {"Mode": {"ReplicatedJob": {}}}, {"mode": "replicated-job"}
    services = {"once": (*once, "0"), "job": (*job, "0"), "failed": (*once, "x")}
    with disposable_swarm(1) as formed:
        manager = formed.manager
        for name, (mode, _, seconds) in services.items():
            container = {
                "Image": formed.image_id,
                "Command": ["sleep", seconds],
                "Labels": {STACK_LABEL: "a"},
            }
            template = {"ContainerSpec": container, "RestartPolicy": {"Condition": "none"}}
            create_service(manager.client, {"Name": f"a_{name}", "TaskTemplate": template, **mode})
        wait_until(
            lambda: sum(task.ended for task in tasks(manager.client)) == len(services), "the tasks to end"
        )
        declared = {name: {"image": IMAGE, "deploy": deploy} for name, (_, deploy, _) in services.items()}

        result = scan(write("a/compose.yaml", **declared), "--host", manager.url)

    assert list(containers(result)) == ["failed"]
    assert codes(result).count("replica-not-running") == 1
