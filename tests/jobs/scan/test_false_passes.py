"""Limits that the engine shows and that do not hold the container, on a real engine and kernel."""

import subprocess
import time
from pathlib import Path

import pytest

from auditor.model.resources import Resources
from auditor.runtimes.docker.stand_in import container_body
from harness.engines import IMAGE, disposable_engine
from harness.podman import disposable_podman, rootless_podman
from harness.proxy import FaultProxy
from harness.swarm import wait_until
from harness.workloads import start_with_languages

pytestmark = pytest.mark.system

LIMITS = {"Memory": 32 << 20, "PidsLimit": 20}
TOP = Path("/sys/fs/cgroup")
UNIFIED = (TOP / "cgroup.controllers").exists()


@pytest.fixture
def remote(engine):
    with FaultProxy(engine.socket, tcp=True) as proxy:
        yield "--host", proxy.url


@pytest.fixture(params=["local", "agent"])
def seeing(request):
    """The options of a scan that sees processes."""
    return (*request.getfixturevalue("remote"), "--agent") if request.param == "agent" else ()


def move(engine, pid, trees=("memory", "pids")):
    for tree in [""] if UNIFIED else trees:
        away = TOP / tree / engine.daemon.cgroup / "away"
        away.mkdir(exist_ok=True)
        (away / "cgroup.procs").write_text(str(pid))


def start(engine, name, command, **host_config):
    body = container_body(IMAGE, Resources()) | {"Entrypoint": ["sh", "-c", command], "Cmd": []}
    body["HostConfig"] |= host_config
    container_id = engine.client.create(name, body).id
    engine.client.start(container_id)
    return container_id


def pid_of(command):
    deadline = time.monotonic() + 20
    while not (found := subprocess.run(["pgrep", "-xf", command], capture_output=True).stdout):
        assert time.monotonic() < deadline
    return int(found)


def test_a_container_moved_out_of_its_cgroup_has_lost_its_limits(engine, scan, seeing):
    engine.run("stayed", **LIMITS)
    move(engine, engine.client.inspect(engine.run("api", **LIMITS)).state.pid)

    result = scan(*seeing)

    assert result.status == 2
    assert [result.verdict("api", each) for each in ("memory", "pids")] == [("missing", "kernel")] * 2
    assert result.verdict("stayed", "memory") == ("enforced", None)
    assert "/away" in result.messages("process-outside-cgroup")[0]


@pytest.mark.skipif(UNIFIED, reason="cgroup v2 keeps a process's threads together")
@pytest.mark.parametrize("script", ["exec {}", "{}; true"], ids=["first process", "child"])
def test_one_thread_that_was_moved_alone_is_found(engine, scan, seeing, script):
    for name, seconds in (("stayed", 701), ("api", 702)):
        node = f"node -e setTimeout\\(Date,{seconds}000\\)"
        start_with_languages(engine, name, script.format(node), NanoCpus=10**9, Memory=256 << 20)
    tasks = Path(f"/proc/{pid_of('node -e setTimeout.Date,702000.')}/task")
    wait_until(lambda: len(list(tasks.iterdir())) > 1, "it has threads")
    thread = max(int(each.name) for each in tasks.iterdir() if each.name != tasks.parent.name)
    (away := TOP / "cpu" / engine.daemon.cgroup / "away").mkdir(exist_ok=True)
    (away / "tasks").write_text(str(thread))

    result = scan(*seeing)

    assert (result.status, result.verdict("api", "cpu")) == (2, ("missing", "kernel"))
    assert result.verdict("api", "memory") == result.verdict("stayed", "cpu") == ("enforced", None)
    assert f"PID {thread} is in" in result.messages("process-outside-cgroup")[0]


def test_the_stats_show_an_empty_cgroup_and_pass_nothing(engine, scan, remote):
    engine.run("stayed", **LIMITS)
    move(engine, engine.client.inspect(engine.run("api", **LIMITS)).state.pid)

    result = scan(*remote)

    assert (result.status, result.verdict("api", "pids")) == (2, ("missing", "kernel"))
    assert [result.verdict("stayed", each)[0] for each in ("memory", "pids")] == ["configured"] * 2


@pytest.mark.parametrize("how", ["child", "exec"])
def test_one_process_outside_is_enough_and_a_restart_mends_it(engine, scan, seeing, how):
    marked = f"sleep {engine.pid}001"
    container_id = start(engine, "api", f"{marked} & wait" if how == "child" else "sleep 999", **LIMITS)
    if how == "exec":
        subprocess.run(["docker", "exec", "--detach", container_id, *marked.split()], check=True)
    move(engine, pid_of(marked), ["memory"])

    result = scan(*seeing)

    assert (result.status, result.verdict("api", "memory")) == (2, ("missing", "kernel"))
    assert result.verdict("api", "pids")[0] == ("missing" if UNIFIED else "enforced")
    assert len(result.messages("process-outside-cgroup")) == 1
    engine.client.api.send("POST", f"/containers/{container_id}/restart")
    assert scan(*seeing).status == 0


def test_a_daemon_is_its_own_containers_whoever_adopts_it(engine, scan, seeing):
    escaped, sidecars = (f"sleep {engine.pid}00{each}" for each in (2, 3))
    start(engine, "host", f"({escaped} &); sleep 999", PidMode="host", **LIMITS)
    joined = f"container:{engine.run('api', **LIMITS)}"
    start(engine, "sidecar", f"({sidecars} &); sleep 999", PidMode=joined, **LIMITS)
    move(engine, pid_of(escaped))
    pid_of(sidecars)

    result = scan(*seeing)

    verdicts = [result.verdict(each, "memory")[0] for each in ("host", "api", "sidecar")]
    assert verdicts == ["missing", "enforced", "enforced"]


@pytest.mark.parametrize("pids", ["", "host"])
def test_processes_that_come_and_go_raise_no_alarm(engine, scan, pids):
    body = container_body(IMAGE, Resources(memory_bytes=32 << 20))
    body["HostConfig"]["PidMode"] = pids
    body |= {"Entrypoint": ["sh", "-c", "while :; do /bin/true; done"], "Cmd": []}
    body["Healthcheck"] = {"Test": ["CMD", "true"], "Interval": 1_000_000}
    engine.client.start(engine.client.create("busy", body).id)

    assert [scan().status for _ in range(15)] == [0] * 15


def test_a_cap_on_the_engines_own_parent_is_never_passed_from_afar(engine, scan, remote, write_cgroup):
    engine.run("api", PidsLimit=200)
    write_cgroup(engine, "", "pids", 199)
    try:
        far, near = scan(*remote), scan(*remote, "--agent")
    finally:
        write_cgroup(engine, "", "pids", None)

    assert (far.status, far.verdict("api", "pids")) == (3, ("configured", None))
    assert (near.status, near.verdict("api", "pids")) == (2, ("different", "kernel"))


def test_a_limit_that_caps_nothing_satisfies_no_requirement(engine, scan, auditor):
    most_pids = min(int(Path(f"/proc/sys/kernel/{name}").read_text()) for name in ("pid_max", "threads-max"))
    engine.run("api", Memory=1 << 44, PidsLimit=most_pids, NanoCpus=250_000_000)

    result = scan("--require", "memory,pids")

    assert result.status == 2
    assert [result.verdict("api", each)[0] for each in ("memory", "pids")] == ["unlimited"] * 2
    assert len(result.messages("limit-above-host")) == 2
    assert "1/1 limits enforced" in auditor("report", result.path).stdout
    metrics = auditor("report", result.path, "--format", "prometheus").stdout.splitlines()
    assert [line.split()[-1] for line in metrics if "memory_bytes" in line and '"enforced"' in line] == ["0"]


def test_a_cpuset_below_the_quota_is_the_real_ceiling(engine, scan, seeing, write_cgroup):
    engine.run("own", NanoCpus=2 * 10**9, CpusetCpus="0")
    engine.run("under", NanoCpus=15 * 10**8, CgroupParent=f"/{engine.daemon.cgroup}/one")
    write_cgroup(engine, f"one/{engine.client.inspect('under').id}", "cpuset", "0")
    write_cgroup(engine, "one", "cpuset", "0")

    result = scan(*seeing)

    assert "the real ceiling 1 CPU" in result.messages("cpuset-tighter")[0]
    assert result.verdict("under", "cpu") == ("different", "kernel")
    assert "/one caps CPU at 1 CPU" in result.messages("parent-cgroup-tighter")[0]


def test_a_container_that_can_rewrite_its_limits_is_named(engine, scan):
    tree = str(TOP if UNIFIED else TOP / "memory")
    engine.run("writer", Binds=[f"{tree}:/mnt"], **LIMITS)
    engine.run("reader", Binds=[f"{tree}:/mnt:ro"], **LIMITS)

    result = scan()

    assert result.status == 0
    assert [message.split(":")[0] for message in result.messages("limit-changeable")] == ["writer"]


def test_a_failed_commands_password_reaches_no_record(engine, scan, compose_file, compose_labels):
    body = container_body(IMAGE, Resources()) | {"Entrypoint": ["tool --password=hunter2"], "Cmd": []}
    container_id = engine.client.create("db", body | {"Labels": compose_labels("db")}).id
    assert subprocess.run(["docker", "start", container_id], capture_output=True).returncode

    result = scan(compose_file(db={"mem_limit": "32m"}))

    assert "executable file not found" in result.messages("replica-not-running")[0]
    assert "hunter2" not in result.path.read_text()


def test_a_sandboxs_pids_limit_is_not_called_enforced(scan, tmp_path):
    program = tmp_path / "runsc"
    program.write_text('#!/bin/sh\nexec runsc --network=none "$@"\n')
    program.chmod(0o755)
    with disposable_engine(options=[f"--add-runtime=sandbox={program}"]) as engine:
        engine.run("api", Runtime="sandbox", Memory=256 << 20, PidsLimit=200)
        result = scan("--host", engine.url)

    assert result.replicas["api", 1]["observation"]["runtime"] == "sandbox"
    assert [result.verdict("api", each)[0] for each in ("memory", "pids")] == ["enforced", "configured"]
    assert "gVisor" in result.messages("kernel-unread")[0]


def test_podmans_default_pids_limit_is_not_the_containers_own(scan):
    with disposable_podman() as podman:
        podman.run("api")
        plain, required = scan("--host", podman.url), scan("--host", podman.url, "--require", "pids")

    assert (plain.status, required.status) == (3, 2)
    assert plain.check("api", "pids")["shared_cap"] == {"amount": 2048, "set_by": "Podman's default"}


def test_podmans_exec_has_a_monitor_of_its_own_and_is_found(scan):
    with disposable_podman() as podman:
        marked = f"sleep {podman.pid}001"
        podman.run("stayed", **LIMITS)
        execute = ["docker", "--host", podman.url, "exec", "--detach", podman.run("api", **LIMITS)]
        subprocess.run([*execute, *marked.split()], check=True)
        move(podman, pid_of(marked))
        with FaultProxy(podman.socket, tcp=True) as proxy:
            results = scan("--host", podman.url), scan("--host", proxy.url, "--agent")

    for result in results:
        assert [result.verdict(each, "memory")[0] for each in ("api", "stayed")] == ["missing", "enforced"]


def test_doctor_knows_that_rootless_podman_needs_systemd_and_cgroup_v2(auditor):
    with rootless_podman() as url:
        result = auditor("doctor", "--host", url, "--format", "json")

    assert result.status == 2
    assert not any(each["enforceable"] for each in result.json["abilities"])
