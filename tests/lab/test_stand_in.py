import json
import re
import threading
from pathlib import Path

import pytest

from auditor.model.resources import Resources
from auditor.runtimes.docker.stand_in import container_body
from harness.engines import IMAGE, disposable_engine
from harness.proxy import FaultProxy
from harness.swarm import wait_until
from harness.tools import ROOT

pytestmark = pytest.mark.system

RECIPE = json.loads(re.search(r"^CMD (.*)$", (ROOT / "docs/run.md").read_text(), re.MULTILINE)[1])


@pytest.fixture
def web(tmp_path):
    (tmp_path / "web.yaml").write_text("name: web\nimage: x\nreplicas: 2\nresources: {memory: 64Mi}\n")
    return "web.yaml"


def verdicts(record):
    return {check["verdict"] for replica in record["replicas"] for check in replica["checks"]}


@pytest.mark.parametrize(
    ("resources", "changes"),
    [(Resources(), {}), (Resources(pids=1), {}), (Resources(), {"Entrypoint": RECIPE, "Cmd": []})],
    ids=["plain", "one pid", "the orch recipe"],
)
def test_a_stand_in_stays_up_until_sigterm_and_then_exits(engine, resources, changes):
    client = engine.client
    container = client.create("stand-in", container_body(IMAGE, resources) | changes).id
    client.start(container)
    process = Path(f"/proc/{client.inspect(container).state.pid}")

    def is_waiting():
        caught = int(re.search(r"SigCgt:\s*(\w+)", (process / "status").read_text())[1], 16)
        return (process / "comm").read_text() == "sh\n" and caught & 1 << 14

    wait_until(is_waiting, "it handles SIGTERM")
    assert client.inspect(container).phase == "running"
    client.api.send("POST", f"/containers/{container}/kill", {"signal": "TERM"})

    wait_until(lambda: client.inspect(container).phase == "not-running", "it has exited")
    assert client.inspect(container).state.exit_code == 0


def test_an_engine_that_restarts_in_mid_run_is_not_the_workloads_fault(auditor, web):
    restarted = []

    def restart(call):
        if call.method == "GET" and len(call.path) > 64 and call.path.endswith("/json"):
            with once:
                if not restarted:
                    restarted.append(engine.crash())
                    engine.start_again()

    once = threading.Lock()
    with disposable_engine() as engine, FaultProxy(engine.socket, restart) as proxy:
        result = auditor("run", web, "--path=direct", "--host", proxy.url, "--timeout=90", "--format=json")

    assert (result.status, verdicts(result.json)) == (3, {"unchecked"})
    assert "started, and then ended" in result.json["replicas"][0]["observation"]["reason"]


def test_a_stand_in_whose_command_ends_is_not_the_workloads_fault(auditor, engine, web, tmp_path):
    start = 'docker wait $(docker run -d --network none --label "$AUDITOR_LABEL" --name "$AUDITOR_NAME-$n"'
    deploy = f'for n in 1 2; do {start} "$AUDITOR_IMAGE" false); done'
    (tmp_path / "d.yaml").write_text(json.dumps({"deploy": ["sh", "-c", deploy], "teardown": ["true"]}))

    result = auditor("run", web, "--path=command", "--deployer=d.yaml", "--format=json")

    assert (result.status, verdicts(result.json)) == (3, {"unchecked"})


def test_an_engine_that_starts_no_stand_in_at_all_is_not_the_workloads_fault(auditor, web):
    broken = ("--add-runtime=broken=/bin/false", "--default-runtime=broken")
    with disposable_engine(options=broken) as engine:
        result = auditor("run", web, "--path=direct", "--host", engine.url, "--format=json")

    assert (result.status, verdicts(result.json)) == (3, {"unchecked"})
    assert "without limits" in result.json["replicas"][0]["observation"]["reason"]


@pytest.mark.parametrize(("arguments", "status"), [(("absent.yaml",), 1), (("--max-containers=1",), 3)])
def test_a_run_that_never_began_makes_no_folder(auditor, engine, web, tmp_path, arguments, status):
    assert auditor("run", web, *arguments).status == status
    assert [path.name for path in tmp_path.iterdir()] == [web]
