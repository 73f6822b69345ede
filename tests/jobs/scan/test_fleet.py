"""Several engines at once, over each kind of address, and the agent that reads a remote kernel."""

import os
import signal
import subprocess
import sys
import threading

import pytest

from harness.engines import IMAGE, disposable_engine
from harness.proxy import Fault, FaultProxy
from harness.sshd import disposable_sshd
from harness.swarm import wait_until

pytestmark = pytest.mark.system

MIB = 1 << 20
LIMITS = {"Memory": 64 * MIB, "NanoCpus": 500_000_000, "PidsLimit": 20}


@pytest.fixture(scope="module")
def second(compose_labels):
    with disposable_engine(network=True) as engine:
        ports = {"80/tcp": [{"HostIp": "127.0.0.1", "HostPort": "8088"}]}
        body = {
            "Image": IMAGE,
            "Cmd": ["sleep", "600"],
            "Labels": compose_labels("web"),
            "ExposedPorts": {"80/tcp": {}},
            "HostConfig": {**LIMITS, "PortBindings": ports},
        }
        engine.client.start(engine.client.create("shop-web-1", body).id)
        yield engine


def verdicts(result, engine=0):
    return [[c["verdict"] for c in r["checks"]] for r in result.record["replicas"] if r["engine"] == engine]


def test_a_compose_project_is_counted_on_each_host(engine, second, scan, compose_file, compose_labels):
    engine.run("shop-web-1", compose_labels("web"), PidsLimit=20)
    engine.run("shop-db-1", compose_labels("db"), PidsLimit=20)
    files = compose_file(web={"pids_limit": 20}, db={"pids_limit": 20})

    result = scan(files, "--host", engine.url, "--host", second.url)

    rows = [(r["workload"], r["engine"], r["checks"][2]["verdict"]) for r in result.record["replicas"]]
    assert rows == [
        ("web", 0, "enforced"),
        ("web", 1, "enforced"),
        ("db", 0, "enforced"),
        ("db", 1, "not-running"),
    ]
    assert not result.messages("replicas-extra")
    placement = result.record["replicas"][1]["placement"]
    assert (placement["node"], placement["ports"]) == (
        second.client.host.name,
        [{"protocol": "tcp", "container": 80, "public": 8088}],
    )


def test_a_host_that_is_down_or_silent_holds_up_no_other(second, scan, tmp_path):
    inspected = threading.Event()

    def note(call):
        if call.path.startswith("/containers/") and call.path.endswith("/json"):
            inspected.set()

    def hang(call):
        waited.append(inspected.wait(20))
        return Fault("drop")

    waited = []
    with FaultProxy(second.socket, hang) as silent, FaultProxy(second.socket, note) as healthy:
        result = scan("--host", silent.url, "--host", f"unix://{tmp_path}/none", "--host", healthy.url)

    assert waited == [True]
    assert result.status == 3
    assert [bool(host["error"]) for host in result.record["engines"]] == [True, True, False]
    assert len(result.messages("host-unreachable")) == 2
    assert verdicts(result, 2) == [["enforced"] * 3]


def test_a_replica_that_may_be_on_a_host_that_is_down_is_not_called_missing(second, scan, compose_file):
    arguments = (
        compose_file(web={"scale": 2, "pids_limit": 20}),
        "--match",
        "web=com.docker.compose.service=web",
    )

    assert scan(*arguments, "--host", second.url).status == 2
    assert scan(*arguments, "--host", second.url, "--host", os.environ["DOCKER_HOST"]).status == 3


def test_no_engine_at_all_is_an_error(scan):
    result = scan()

    assert (result.status, result.record["status"]) == (3, "failed")
    assert result.record["errors"][0]["category"] == "engine"


def test_one_engine_under_two_names_counts_once(second, scan):
    with FaultProxy(second.socket) as proxy:
        result = scan("--host", second.url, "--host", second.url, "--host", proxy.url)

    assert (result.status, len(result.record["replicas"])) == (0, 1)


def test_an_interrupted_scan_does_not_wait_for_a_silent_host(second, tmp_path):
    with FaultProxy(second.socket, lambda call: Fault("delay", 600)) as silent:
        command = [sys.executable, "-m", "auditor", "scan", "--format=json", "--timeout=600"]
        with subprocess.Popen(
            [*command, "--host", silent.url, "--host", second.url], stdout=subprocess.PIPE
        ) as scan:
            try:
                wait_until(lambda: silent.calls, "the scan has begun")
                scan.send_signal(signal.SIGTERM)
                output, _ = scan.communicate(timeout=60)
            finally:
                scan.kill()

    assert scan.returncode == 3
    assert b'"status": "interrupted"' in output


def test_stats_can_show_a_loss_and_never_a_pass(engine, scan, write_cgroup):
    container_id = engine.run("web", **LIMITS)
    with FaultProxy(engine.socket, tcp=True) as proxy:
        unverified, allowed = scan("--host", proxy.url), scan("--host", proxy.url, "--allow-unverified")
        write_cgroup(engine, container_id, "pids", None)
        lost = scan("--host", proxy.url, "--allow-unverified")

    assert verdicts(unverified) == [["configured"] * 3]
    assert (unverified.status, allowed.status, lost.status) == (3, 0, 2)


@pytest.fixture
def tls_context(second, context_with_tls):
    with context_with_tls(second.socket) as name:
        yield name


@pytest.fixture
def ssh_url(second, tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", str(tmp_path / "bin"), prepend=os.pathsep)
    with disposable_sshd(tmp_path, second.url) as port:
        yield f"ssh://root@127.0.0.1:{port}"


def test_a_tls_context(tls_context, auditor):
    done = auditor("scan", "--context", tls_context, "--format", "json")

    assert done.json["engines"][0]["endpoint"]["context"] == "secure"
    assert [c["verdict"] for c in done.json["replicas"][0]["checks"]] == ["configured"] * 3


def test_the_agent_over_ssh(ssh_url, auditor):
    done = auditor("scan", "--host", ssh_url, "--agent", "--format", "json")

    assert [check["verdict"] for check in done.json["replicas"][0]["checks"]] == ["enforced"] * 3
    assert done.status == 0


def test_the_agent_reads_each_host_and_leaves_nothing(engine, second, scan, write_cgroup):
    write_cgroup(engine, engine.run("web", **LIMITS), "cpu", 90_000)
    before = engine.container_ids(), second.container_ids()
    with FaultProxy(engine.socket, tcp=True) as one, FaultProxy(second.socket, tcp=True) as two:
        result = scan("--host", one.url, "--host", two.url, "--agent")

    assert result.verdict("web", "cpu") == ("different", "kernel")
    assert verdicts(result, 1) == [["enforced"] * 3]
    cleanup = result.record["cleanup"]
    assert [(each["kind"], each["engine"], each["absent"]) for each in cleanup["objects"]] == [
        ("container", 0, True),
        ("container", 1, True),
    ]
    assert (engine.container_ids(), second.container_ids()) == before


def test_the_agent_pulls_nothing_unasked(second, scan):
    with FaultProxy(second.socket, tcp=True) as proxy:
        result = scan("--host", proxy.url, "--agent", "--image", "absent")

    assert result.status == 3
    assert "--pull" in result.messages("kernel-unread")[0]
    assert {call.method for call in proxy.calls} == {"GET"}


def test_the_agent_cannot_write_a_limit(engine, scan):
    victim = engine.run("web", **LIMITS)
    seen = {}

    def try_from_inside(call):
        if call.path.endswith("/exec"):
            agent = call.path.split("/")[2]
            seen["agent"] = engine.client.api.get(f"/containers/{agent}/json", dict)
            script = f"id -u; for f in $(find /cgroup -path '*/{victim}/pids.max'); do echo 999 >$f; done"
            seen["output"] = engine.client.execute(agent, ["sh", "-c", script]).output

    with FaultProxy(engine.socket, try_from_inside, tcp=True) as proxy:
        result = scan("--host", proxy.url, "--agent")

    assert seen["output"].startswith("65534\n")
    assert "Read-only file system" in seen["output"]
    assert result.check("web", "pids")["values"]["kernel"] == 20
    host_config = seen["agent"]["HostConfig"]
    assert (host_config["Privileged"], host_config["CapDrop"], host_config["PidMode"]) == (False, ["ALL"], "")
    assert {
        (m["RW"], m["Source"].startswith(("/sys/fs/cgroup", "/proc"))) for m in seen["agent"]["Mounts"]
    } == {(False, True)}


def test_the_agent_imports_an_image_where_none_is_cached_and_removes_it(second, scan):
    api = second.client.api
    api.send("POST", f"/images/{IMAGE}/tag", {"repo": "app"})
    api.send("DELETE", f"/images/{IMAGE}")
    try:
        before = api.get("/images/json", list)
        with FaultProxy(second.socket, tcp=True) as proxy:
            result = scan("--host", proxy.url, "--agent")
        assert api.get("/images/json", list) == before
    finally:
        api.send("POST", "/images/app/tag", {"repo": IMAGE})

    assert (result.status, result.record["image"]["source"]) == (0, "imported")
    assert sorted(each["kind"] for each in result.record["cleanup"]["objects"]) == ["container", "image"]
