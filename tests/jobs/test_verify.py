import json
import os
import subprocess
import sys

import pytest

from harness.engines import disposable_engine
from harness.proxy import Fault, FaultProxy
from harness.tools import ROOT

pytestmark = pytest.mark.system


@pytest.fixture(scope="module")
def original(shared_engine, tmp_path_factory):
    folder = tmp_path_factory.mktemp("verify")
    command = [sys.executable, "-m", "auditor", "run", ROOT / "examples/atlas.yaml", "--format=json"]
    environment = os.environ | {"XDG_STATE_HOME": str(folder), "DOCKER_HOST": shared_engine.url}
    return subprocess.run(command, cwd=folder, env=environment, capture_output=True, check=False).stdout


@pytest.fixture
def verify(auditor, engine, original, tmp_path):
    def run(change=lambda record: None, *arguments):
        record = json.loads(original)
        change(record)
        (tmp_path / "record.json").write_text(json.dumps(record))
        return auditor("verify", "record.json", "--format=json", *arguments)

    return run


def unchanged(record):
    pass


def test_a_true_record_verifies_whatever_its_verdicts(verify):
    result = verify()

    assert (result.status, result.json["verified"]) == (0, True)
    assert [each["absent"] for each in result.json["objects"]] == [True] * 6


def test_a_leftover_is_status_4(verify, engine):
    present = engine.run("present")
    result = verify(lambda record: record["cleanup"]["objects"][0].update(id=present))

    assert result.status == 4
    assert [each["id"] for each in result.json["objects"] if not each["absent"]] == [present]


@pytest.mark.parametrize(
    "forge",
    [
        lambda record: record["replicas"][0]["checks"][0].update(verdict="enforced", lost_at=None),
        lambda record: record["replicas"][0]["checks"].pop(0),
        lambda record: record["replicas"][0]["host_config"].update(Memory=134217728),
        lambda record: record["replicas"][-1]["checks"][1]["values"].update(kernel=1),
        lambda record: record["replicas"][-1]["observation"].pop("kernel"),
        lambda record: record["cleanup"]["objects"].pop(),
        lambda record: record.update(exit_status=0, findings=[]),
    ],
    ids=["verdict", "check", "host-config", "value", "kernel", "clean-up", "status"],
)
def test_a_record_that_contradicts_itself_is_status_2(verify, forge):
    result = verify(forge)

    assert (result.status, result.json["verified"]) == (2, False)


def test_not_found_from_another_engine_does_not_count(verify):
    with disposable_engine(busybox=False) as other:
        result = verify(unchanged, "--host", other.url)

    assert (result.status, result.json["verified"]) == (3, False)
    assert "not the one" in result.json["errors"][0]["message"]


@pytest.mark.parametrize(
    "fault", [Fault("fail"), Fault("drop"), Fault("trickle", 0.2)], ids=lambda fault: fault.kind
)
def test_an_error_is_never_verified(verify, engine, fault):
    with FaultProxy(engine.socket, lambda call: fault if "/containers/" in call.path else None) as proxy:
        result = verify(unchanged, "--host", proxy.url, "--timeout=2")

    assert (result.status, result.json["verified"]) == (3, False)
    assert {each["absent"] for each in result.json["objects"]} == {None}


def test_another_machines_private_engine_cannot_be_verified(verify):
    def elsewhere(record):
        record["engines"][0]["private"] = True
        record["machine"] = "another"

    assert verify(elsewhere).status == 3
