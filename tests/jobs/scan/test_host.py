"""A scan of one real engine: what it sends, and containers in every state."""

import os
import subprocess
import sys
import time

import pytest

from auditor.model.resources import Resources
from auditor.runtimes.docker.stand_in import container_body
from harness.engines import IMAGE
from harness.proxy import Fault, FaultProxy
from harness.swarm import wait_until

pytestmark = pytest.mark.system

MIB = 1 << 20


def create(engine, name, script, labels=None, **host_config):
    body = container_body(IMAGE, Resources()) | {
        "Entrypoint": ["sh", "-c"],
        "Cmd": [script],
        "Labels": labels,
    }
    body["HostConfig"] |= host_config
    return engine.client.create(name, body).id


@pytest.mark.parametrize("tcp", [False, True], ids=["local", "remote"])
def test_a_plain_scan_sends_only_gets_and_writes_nothing(engine, scan, compose_file, tmp_path, tcp):
    engine.run("web", Memory=64 * MIB, NanoCpus=10**9)
    files = compose_file(web={"mem_limit": "64m"})
    with FaultProxy(engine.socket, tcp=tcp) as proxy:
        scan("--host", proxy.url)
        scan("--host", proxy.url, files)

    assert {call.method for call in proxy.calls} == {"GET"}
    assert any("/stats" in call.path for call in proxy.calls) == tcp
    assert not (tmp_path / "evidence").exists()
    assert not os.path.lexists(os.environ["XDG_STATE_HOME"])


@pytest.mark.parametrize(("options", "unneeded"), [([], set()), (["--no-discover"], {"yaml"})])
def test_a_plain_scan_loads_nothing_that_can_make_things(engine, options, unneeded):
    engine.run("web", PidsLimit=10)
    arguments = ["scan", "--format=json", *options]
    script = f"import sys; from auditor.cli.main import run; run({arguments}); print(*sys.modules)"
    output = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True).stdout
    loaded = set(output.splitlines()[-1].split())

    assert '"enforced"' in output
    assert not loaded & {"auditor.lab.session", "auditor.lab.journal", "auditor.lab.reaper", "rich"}
    assert not loaded & unneeded


def test_those_without_limits_come_first_and_fail_when_required(engine, auditor, scan):
    engine.run("a-limited", Memory=64 * MIB)
    engine.run("z-bare")

    table = auditor("scan")
    required = scan("--require", "memory")

    assert table.status == 0
    assert table.stdout.index("z-bare") < table.stdout.index("a-limited")
    assert "64Mi of" in table.stdout
    assert required.status == 2
    assert [message.split(":")[0] for message in required.messages("limit-required")] == ["z-bare"]


def test_nothing_checked_is_no_pass(engine, scan):
    assert scan().status == 3
    engine.run("bare")
    assert scan().status == 3


def test_the_record_is_kept_verifies_and_holds_no_label(engine, auditor, scan, tmp_path):
    engine.run("web", {"token": "hunter2"}, PidsLimit=10)

    result = scan("--evidence", "kept")

    (kept,) = (tmp_path / "kept").iterdir()
    assert kept.read_text() == result.path.read_text()
    assert "hunter2" not in kept.read_text()
    assert result.record["cleanup"] == {"verified": True, "objects": []}
    assert auditor("verify", kept).status == 0


def test_paused_is_read_and_restarting_or_starting_is_not_passed(engine, scan):
    engine.client.api.send("POST", f"/containers/{engine.run('paused', PidsLimit=10)}/pause")
    create(engine, "starting", "sleep 60", PidsLimit=10)
    looping = create(engine, "looping", "exit 1", PidsLimit=10, RestartPolicy={"Name": "always"})
    engine.client.start(looping)
    exited = create(engine, "exited", "exit 0", PidsLimit=10)
    engine.client.start(exited)

    def restarts():
        return engine.client.api.get(f"/containers/{looping}/json", dict)["RestartCount"]

    # The delay doubles each time, and by now outlasts a scan.
    wait_until(lambda: restarts() >= 5, "it waits to restart")
    result = scan()

    assert result.status == 3
    assert {name: result.verdict(name, "pids")[0] for name, _ in result.replicas} == {
        "paused": "enforced",
        "starting": "unchecked",
        "looping": "unchecked",
    }


@pytest.mark.parametrize(("method", "ending"), [("DELETE", "?force=1"), ("POST", "/stop")])
def test_a_container_that_goes_mid_scan_is_unchecked(engine, scan, method, ending):
    engine.run("stays", PidsLimit=10)
    going = engine.run("goes", PidsLimit=10)

    def end_it(call):
        if call.path == f"/containers/{going}/json":
            engine.client.api.send(method, f"/containers/{going}{ending}")

    with FaultProxy(engine.socket, end_it) as proxy:
        result = scan("--host", proxy.url)

    assert result.status == 3
    assert (result.verdict("stays", "pids")[0], result.verdict("goes", "pids")[0]) == (
        "enforced",
        "unchecked",
    )


@pytest.mark.parametrize("failing", ["listing", "inspection"])
def test_an_engine_that_fails_mid_scan_gives_no_pass(engine, scan, failing):
    engine.run("fine", PidsLimit=10)
    container_id = engine.run("web", PidsLimit=10)
    path = "/containers/json" if failing == "listing" else f"/containers/{container_id}"

    with FaultProxy(
        engine.socket, lambda call: Fault("fail") if call.path.startswith(path) else None
    ) as proxy:
        assert scan("--host", proxy.url).status == 3


@pytest.mark.parametrize("fault", [Fault("fail"), Fault("drop"), Fault("delay", 60)], ids=lambda f: f.kind)
def test_one_inspection_that_fails_among_many_is_never_a_pass(engine, scan, fault):
    ids = [engine.run(f"web-{number}", Memory=(32 + number) * MIB) for number in range(20)]
    with FaultProxy(engine.socket, lambda call: fault if ids[5] in call.path else None) as proxy:
        result = scan("--host", proxy.url, "--timeout", "3")

    assert (result.status, result.check("web-5", "memory")["verdict"]) == (3, "unchecked")
    # A dropped call stands for an engine that has gone, which is asked no more.
    for number in range(6 if fault.kind != "drop" else 10, 20):
        assert result.check(f"web-{number}", "memory")["values"]["kernel"] == (32 + number) * MIB


def test_it_names_who_is_throttled_now_and_who_was_killed(engine, scan):
    engine.client.start(create(engine, "spinning", "while :; do :; done", NanoCpus=50_000_000))
    rested = create(engine, "rested", "timeout 1 sh -c 'while :; do :; done'; sleep 60", NanoCpus=50_000_000)
    engine.client.start(rested)
    greedy = engine.run("greedy", Memory=16 * MIB, MemorySwap=16 * MIB)
    engine.client.execute(greedy, ["dd", "if=/dev/zero", "of=/dev/null", "bs=32M", "count=1"])

    def commands():
        return [row[-1] for row in engine.client.api.get(f"/containers/{rested}/top", dict)["Processes"]]

    wait_until(lambda: commands() == ["sleep 60"], "it rests")
    time.sleep(0.2)
    result = scan()

    assert result.status == 0
    (throttled,) = result.messages("cpu-throttled")
    assert throttled.startswith(f"spinning on {engine.client.host.name} is being throttled now")
    (killed,) = result.messages("out-of-memory")
    assert killed.startswith("greedy on")


def test_a_declared_replica_that_stopped_says_why(engine, scan, compose_file, compose_labels):
    failed = create(engine, "failed", "exit 7", compose_labels("web", 1), PidsLimit=10)
    engine.client.start(failed)
    engine.run("fine", compose_labels("web", 2), PidsLimit=10)
    engine.client.api.send("POST", f"/containers/{failed}/wait")

    result = scan(compose_file(web={"pids_limit": 10, "scale": 2}))

    assert result.status == 2
    assert "web replica 1:" in result.messages("replica-not-running")[0]
    assert "status 7" in result.messages("replica-not-running")[0]


def test_drift_in_a_real_compose_project_is_found_across_new_containers(engine, scan, auditor, compose_file):
    def deploy(**limits):
        service = {"command": ["sleep", "600"], "network_mode": "none", "stop_signal": "SIGKILL", "scale": 2}
        compose_file(web=service | limits)
        subprocess.run(["docker-compose", "up", "--detach", "--pull=never"], check=True, capture_output=True)
        return scan()

    old = deploy(pids_limit=10, mem_limit="64m")
    assert scan(".").status == 0
    new = deploy(pids_limit=10)

    done = auditor("diff", old.path, new.path, "--format", "json")

    assert (old.status, new.status, done.status) == (0, 0, 2)
    assert [(c["workload"], c["replica"], c["resource"], c["kind"]) for c in done.json["changes"]] == [
        ("shop/web", 1, "memory", "lost"),
        ("shop/web", 2, "memory", "lost"),
    ]
    assert done.json["unchanged"] == 2


@pytest.mark.parametrize("service", [{}, {"mem_limit": "64m", "scale": 0}], ids=["no limit", "no replica"])
def test_a_strangers_limit_does_not_pass_a_file_that_has_nothing_to_check(
    engine, auditor, compose_file, compose_labels, service
):
    engine.run("stranger", PidsLimit=10)
    if not service:
        engine.run("web", compose_labels("web"))

    done = auditor("scan", compose_file(web=service), "--name", "*")

    assert done.status == 3
    assert done.stdout.startswith("NOT CHECKED: the scan is incomplete (nothing-checked)")
    assert "Nothing in the files was checked" in done.stdout
