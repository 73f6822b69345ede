import json
import os
import subprocess
import sys
from pathlib import Path

import jsonschema
import pytest

from auditor.lab import cgroups
from auditor.runtimes.docker import images
from harness.schema import SCHEMA

pytestmark = pytest.mark.system

EXPECT_ORCH = ("--expect", "envelope=missing", "--expect", "direct=enforced")


def outcomes(record, path):
    return {
        (check["resource"], check["verdict"], check["lost_at"])
        for replica in record["replicas"]
        for check in replica["checks"]
        if replica["path"] == path and check["values"]["declared"] is not None
    }


def on_path(record, path):
    return [replica for replica in record["replicas"] if replica["path"] == path]


def orch_file(folder, replicas=1, cpu="250m", memory="64Mi"):
    path = folder / "service.yaml"
    path.write_text(
        f"name: web\nimage: x\nreplicas: {replicas}\nresources: {{cpu: {cpu}, memory: {memory}}}\n"
    )
    return path


def test_atlas_loses_its_limits_in_the_envelope_and_keeps_them_directly(auditor, engine, examples, tmp_path):
    result = auditor("run", examples / "atlas.yaml", "--format", "json")

    record = result.json
    assert result.status == 2
    assert outcomes(record, "envelope") == {("cpu", "missing", "envelope"), ("memory", "missing", "envelope")}
    assert outcomes(record, "direct") == {("cpu", "enforced", None), ("memory", "enforced", None)}
    for path, limits in (("envelope", (0, 0)), ("direct", (134217728, 250000000))):
        seen = [
            (each["host_config"]["Memory"], each["host_config"]["NanoCpus"]) for each in on_path(record, path)
        ]
        assert seen == [limits] * 3
    assert list(record["replicas"][0]["checks"][0]["values"].items()) == [
        ("declared", 250000000),
        ("envelope", None),
        ("agent", None),
        ("engine", None),
        ("kernel", None),
    ]
    assert all(replica["placement"]["assumed"] for replica in record["replicas"])
    assert record["cleanup"]["verified"]
    assert {each["id"] for each in record["cleanup"]["objects"]} == {
        r["container_id"] for r in record["replicas"]
    }
    assert engine.container_ids() == set()
    (saved,) = (tmp_path / "evidence/runs").iterdir()
    assert json.loads(saved.read_text()) == record
    jsonschema.validate(record, json.loads(SCHEMA.read_text()))


@pytest.mark.parametrize(
    ("contract", "verdict", "lost_at", "status"),
    [("envelope-only", "missing", "agent", 2), ("envelope-and-agent", "enforced", None, 0)],
)
def test_the_contract_decides_where_a_limit_is_lost(
    auditor, engine, examples, contract, verdict, lost_at, status
):
    file = examples / "contracts" / f"{contract}.yaml"
    result = auditor("run", examples / "atlas.yaml", "--path=envelope", "--contract", file, "--format=json")

    assert outcomes(result.json, "envelope") == {("cpu", verdict, lost_at), ("memory", verdict, lost_at)}
    assert result.status == status
    assert str(file) in [each["file"] for each in result.json["inputs"]]


def test_a_contract_can_carry_one_resource_alone(auditor, engine, tmp_path):
    (tmp_path / "c.yaml").write_text("name: half\nenvelope: [resources]\nagent: [resources.memory]\n")
    result = auditor("run", orch_file(tmp_path), "--path=envelope", "--contract=c.yaml", "--format=json")

    assert outcomes(result.json, "envelope") == {("cpu", "missing", "agent"), ("memory", "enforced", None)}


def test_expect_turns_a_known_loss_into_a_pass_and_a_surprise_into_a_finding(auditor, engine, tmp_path):
    file = orch_file(tmp_path)
    assert auditor("run", file, *EXPECT_ORCH).status == 0
    assert auditor("run", file, "--path=direct", "--expect=direct=missing").status == 2


def test_nothing_checked_is_not_a_pass(auditor, engine, tmp_path):
    assert auditor("run", orch_file(tmp_path, replicas=0), *EXPECT_ORCH).status == 3


def test_a_limit_above_the_hosts_cpu_count_is_unchecked_and_the_rest_is_checked(auditor, engine, tmp_path):
    file = orch_file(tmp_path, cpu=engine.client.host.cpus + 1)
    result = auditor("run", file, "--path=direct", "--format=json")

    assert outcomes(result.json, "direct") == {("cpu", "unchecked", None), ("memory", "enforced", None)}
    assert result.status == 3


@pytest.mark.parametrize(("limit", "words"), [({"memory": "4Mi"}, "Minimum memory"), ({"cpu": "5m"}, "cpu")])
def test_a_limit_that_docker_cannot_start_is_not_running(auditor, engine, tmp_path, limit, words):
    result = auditor("run", orch_file(tmp_path, **limit), "--path=direct", "--format=json")

    (replica,) = result.json["replicas"]
    assert {check["verdict"] for check in replica["checks"]} == {"not-running"}
    assert words in replica["observation"]["reason"]
    assert result.status == 2
    assert engine.container_ids() == set()


def test_an_image_without_sleep_is_no_finding_about_the_limits(auditor, engine, tmp_path):
    images.import_archive(engine.client, bytes(1024), "empty:1", "purpose=test")
    result = auditor("run", orch_file(tmp_path), "--image=empty:1")

    assert result.status == 3
    assert "cannot run `sleep`" in result.stderr
    assert engine.container_ids() == set()


def test_each_container_of_a_pod_is_audited(auditor, engine):
    pod = """
    apiVersion: v1
    kind: Pod
    metadata: {name: web}
    spec:
      containers:
        - {name: app, image: a, resources: {limits: {cpu: 500m, memory: 100M}}}
        - {name: proxy, image: b, resources: {limits: {memory: 32Mi}}}
    """
    result = auditor("run", "-", "--format=json", stdin=pod)

    memory = {each["container"]: each["host_config"]["Memory"] for each in result.json["replicas"]}
    assert memory == {"app": 100_000_000, "proxy": 32 << 20}
    assert result.status == 0
    assert auditor("run", "-", "--require=cpu", stdin=pod).status == 2


def test_nodes_give_the_placement_and_an_unplaced_replica_is_not_made(auditor, engine, tmp_path):
    (tmp_path / "nodes.yaml").write_text("nodes: [{name: w1, cpu: 500m, memory: 4Gi}]")
    file = orch_file(tmp_path, replicas=3)
    result = auditor(
        "run", file, "--path=direct", "--nodes=nodes.yaml", "--strategy=planner", "--format=json"
    )

    replicas = result.json["replicas"]
    assert [each["placement"]["node"] for each in replicas] == ["w1", "w1", None]
    assert replicas[1]["placement"]["reserved"]["nano_cpus"] == 250_000_000
    assert (replicas[2]["container_id"], replicas[2]["checks"][0]["verdict"]) == (None, "not-running")
    assert result.status == 2


def test_publishing_shows_a_port_clash_for_real_on_each_path(auditor, examples):
    result = auditor("run", examples / "port-clash.yaml", "--private-engine", "--publish", "--format=json")

    for path in ("envelope", "direct"):
        observations = [replica["observation"] for replica in on_path(result.json, path)]
        assert sorted(each["state"] for each in observations) == ["not-running", "running"]
        assert any(
            "8088 failed: port is already allocated" in each.get("reason", "") for each in observations
        )
    assert result.status == 2
    assert result.json["cleanup"]["verified"]


def test_a_private_engine_is_gone_without_trace(auditor, examples, tmp_path):
    watched = [
        Path(name) for name in ("/run/docker", "/run/containerd", "/opt/containerd", "/etc/docker/key.json")
    ]
    before = [path.exists() for path in watched]
    result = auditor("run", examples / "atlas.yaml", "--private-engine", *EXPECT_ORCH, "--format=json")

    record = result.json
    name = f"auditor-{record['run_id']}"
    assert result.status == 0
    assert record["image"]["source"] == "imported"
    assert {each["kind"] for each in record["cleanup"]["objects"]} == {
        "engine",
        "folder",
        "image",
        "container",
    }
    assert not Path(record["engines"][0]["endpoint"]["url"].removeprefix("unix://")).parent.exists()
    assert cgroups.trees(name) == []
    assert name not in Path("/proc/self/mountinfo").read_text()
    assert subprocess.run(["pgrep", "-f", name], check=False).returncode == 1
    assert [path.exists() for path in watched] == before
    assert auditor("verify", *(tmp_path / "evidence/runs").iterdir()).status == 0


def test_with_no_engine_anywhere_it_starts_a_private_one_and_says_so(tmp_path):
    # An empty /run hides the developer's own socket.
    hidden = ["unshare", "--mount", "sh", "-c", 'mount -t tmpfs none /run && exec "$@"', "sh"]
    command = [*hidden, sys.executable, "-m", "auditor", "run", orch_file(tmp_path), "--path=direct"]
    environment = {name: value for name, value in os.environ.items() if name != "DOCKER_HOST"}
    done = subprocess.run(command, cwd=tmp_path, env=environment, capture_output=True, text=True, check=False)

    assert done.returncode == 0, done.stderr
    assert "private, throwaway" in done.stderr


def test_a_named_engine_that_is_down_is_not_replaced_by_a_private_one(auditor, examples, tmp_path):
    result = auditor("run", examples / "atlas.yaml", *EXPECT_ORCH, "--format=json")

    assert (result.status, result.json["status"]) == (3, "failed")
    assert "No engine answers" in result.json["errors"][0]["message"]
    assert len(list((tmp_path / "evidence/runs").iterdir())) == 1


@pytest.mark.parametrize(("user", "status"), [("", 3), ("me:hunter2@", 1)])
def test_secrets_stay_out_of_the_record(auditor, tmp_path, user, status):
    (tmp_path / "s.yaml").write_text("name: web\nimage: x\nreplicas: 1\nenv: {TOKEN: hunter2}\n")
    result = auditor("run", "s.yaml", "--host", f"unix://{user}{tmp_path}/none.sock", "--format=json")

    assert result.status == status
    assert "hunter2" not in result.stdout + result.stderr


@pytest.mark.parametrize(
    "arguments",
    [
        ("--path", "nomad"),
        ("--expect", "direct"),
        ("--expect", "direct=fine"),
        ("--require", "disk"),
        ("--contract", "absent.yaml"),
        ("--path=direct", "--contract=orch"),
        ("--private-engine", "--context=x"),
        ("--no-such-option",),
    ],
)
def test_bad_usage_is_status_1_with_one_json_object(auditor, examples, arguments):
    result = auditor("run", examples / "atlas.yaml", "--format=json", *arguments)

    assert (result.status, len(result.json["errors"])) == (1, 1)
