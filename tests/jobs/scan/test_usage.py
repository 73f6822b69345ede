"""Real containers that suffer under limits which hold, each beside a healthy one that looks like it."""

import json
import time

import pytest

from auditor.judge.catalogue.usage import HURTING
from auditor.runtimes.docker.swarm.api import become_manager
from harness.engines import disposable_engine
from harness.proxy import Fault, FaultProxy
from harness.recent_docker import recent_engine
from harness.swarm import wait_until
from harness.workloads import hog, start, start_with_languages

pytestmark = pytest.mark.system

MIB = 1 << 20
REST = "touch /ready; exec sleep 600"
ALWAYS = {"Name": "always"}


def settle(engine, *names):
    for name in names:

        def commands(name=name):
            return [row[-1] for row in engine.client.api.get(f"/containers/{name}/top", dict)["Processes"]]

        wait_until(lambda: engine.client.inspect(name).phase == "running", f"{name} runs")  # noqa: B023
        wait_until(lambda: "sleep 600" in commands(), f"{name} rests")


def symptoms(result):
    found = [each for each in result.record["findings"] if each["code"] in HURTING]
    return {(each["workload"], each["code"]): each for each in found}


def remote(engine, scan, *arguments):
    with FaultProxy(engine.socket, tcp=True) as proxy:
        return scan("--host", proxy.url, *arguments)


def test_memory_that_cannot_be_reclaimed_is_an_alarm_and_page_cache_is_none(engine, scan, auditor):
    write = "dd if=/dev/zero bs=1M conv=fsync"
    start(engine, "full", f"{write} of=/dev/shm/f count=60; {REST}", Memory=64 * MIB)
    start(engine, "half", f"{write} of=/dev/shm/f count=30; {REST}", Memory=64 * MIB)
    start(engine, "cache", f"{write} of=/f count=61; cat /f /f /f >/dev/null; {REST}", Memory=64 * MIB)
    start(engine, "bare", f"{hog(40)}; {REST}")
    settle(engine, "full", "half", "cache", "bare")

    for result in (scan(), remote(engine, scan, "--allow-unverified"), remote(engine, scan, "--agent")):
        assert result.status == 0
        assert symptoms(result).keys() == {("full", "near-limit")}
        assert "tmpfs" in symptoms(result)["full", "near-limit"]["message"]
        assert 30 * MIB <= result.check("half", "memory")["usage"]["current"] < 34 * MIB
        bare = result.check("bare", "memory")["usage"]
        assert bare["current"] < 8 * MIB < 40 * MIB <= bare["peak"]
        assert result.check("bare", "pids")["usage"]["current"] == 1
        assert 0 < result.check("bare", "cpu")["usage"]["current"] < 10**9
        assert result.check("bare", "memory")["suggested"] is None
    result = scan()
    assert len(result.replicas["full", 1]["observation"]["kernel"]["files"]["memory.stat"].splitlines()) < 12
    assert auditor("verify", result.path).status == 0
    assert auditor("report", result.path).stdout.startswith("WARNING: scan of 4 containers")


def test_a_workload_that_is_given_its_suggested_limit_is_not_killed(engine, scan, monkeypatch):
    work = f"dd if=/dev/zero of=/dev/shm/f bs=1M count=20; {hog(50)}; {REST}"
    start(engine, "bare", work)
    start(engine, "roomy", work, Memory=1024 * MIB)
    start(engine, "tight", f"dd if=/dev/zero of=/dev/shm/f bs=1M count=60; {REST}", Memory=64 * MIB)
    settle(engine, "bare", "roomy", "tight")
    tomorrow = time.time() + 25 * 3600
    with monkeypatch.context() as patch:
        # Only the uptime is made up. Nothing has ended, so the engine is not asked for events until then.
        patch.setattr("auditor.runtimes.docker.usage._now", lambda *_: tomorrow)
        before = scan()
    suggested = {
        name: before.check(name, "memory")["suggested"]["amount"] for name in ("bare", "roomy", "tight")
    }
    assert 70 * MIB < suggested["bare"] <= 104 * MIB
    assert 70 * MIB < suggested["roomy"] <= 104 * MIB

    engine.remove_containers()
    pids = before.check("bare", "pids")["suggested"]["amount"]
    for name, amount in suggested.items():
        script = f"dd if=/dev/zero of=/dev/shm/f bs=1M count=60; {REST}" if name == "tight" else work
        start(engine, name, script, Memory=amount, MemorySwap=amount, PidsLimit=pids)
    start(engine, "control", work, Memory=64 * MIB, MemorySwap=64 * MIB)
    settle(engine, *suggested, "control")
    assert symptoms(scan()).keys() == {("control", "out-of-memory")}


@pytest.fixture(params=["system", "recent"])
def either_engine(request, monkeypatch):
    if request.param == "system":
        yield request.getfixturevalue("engine")
        return
    with recent_engine() as engine:
        assert int(engine.client.host.version.partition(".")[0]) >= 28
        monkeypatch.setenv("DOCKER_HOST", engine.url)
        yield engine


def test_kills_are_named_across_restarts_and_after_the_end(either_engine, scan, auditor):
    engine, small = either_engine, {"Memory": 16 * MIB, "MemorySwap": 16 * MIB}
    once = "[ -e /ran ] && exec sleep 600; touch /ran; sleep 0.5"
    start(engine, "restarted", f"{once}; exec {hog(32)}", RestartPolicy=ALWAYS, **small)
    start(engine, "crashed", f"{once}; exit 137", RestartPolicy=ALWAYS, **small)
    start(engine, "looping", f"sleep 0.5; exec {hog(32)}", RestartPolicy=ALWAYS, **small)
    start(engine, "stopped", f"sleep 0.5; exec {hog(32)}", **small)
    for name in ("parent", "shot"):
        start(engine, name, f"sleep 0.5; {hog(32)}; {REST}", **small)
    settle(engine, "parent", "shot")
    engine.client.api.send("POST", "/containers/shot/kill")
    for name in ("stopped", "shot"):
        engine.client.api.send("POST", f"/containers/{name}/wait")
    for name in ("restarted", "crashed", "looping"):
        wait_until(lambda: engine.client.inspect(name).restart_count, f"{name} restarts")  # noqa: B023
    settle(engine, "restarted", "crashed")

    for result in (scan(), remote(engine, scan)):
        found = symptoms(result)
        # It may be caught on its way to the next kill.
        assert found.keys() - {("looping", "near-limit")} == {
            (name, "out-of-memory") for name in ("restarted", "looping", "stopped", "parent")
        }
        assert {each["severity"] for each in found.values()} == {"warning"}
        assert " ago, and has restarted 1 time." in found["restarted", "out-of-memory"]["message"]
        assert "has been stopped since" in found["stopped", "out-of-memory"]["message"]
    healthy = scan("--exclude", "looping")
    assert healthy.status == 0
    assert auditor("verify", healthy.path).status == 0
    assert symptoms(scan("--name", "crashed")) == {}


def test_a_swarm_task_carries_the_kills_of_those_that_it_replaced(scan, monkeypatch, tmp_path):
    with disposable_engine(network=True) as engine:
        monkeypatch.setenv("DOCKER_HOST", engine.url)
        become_manager(engine.client)
        script = f"[ -e /data/ran ] && exec sleep 600; touch /data/ran; sleep 0.5; exec {hog(64)}"
        mount = {"Type": "volume", "Source": "data", "Target": "/data"}
        task = {
            "ContainerSpec": {"Image": "busybox:latest", "Command": ["sh", "-c", script], "Mounts": [mount]},
            "Resources": {"Limits": {"MemoryBytes": 16 * MIB}},
            "RestartPolicy": {"Delay": 1000},
        }
        engine.client.api.send("POST", "/services/create", body={"Name": "web", "TaskTemplate": task})

        def states():
            return sorted(each.state for each in engine.client.containers(stopped_too=True))

        wait_until(lambda: states() == ["exited", "running"], "the task is replaced")
        result = scan()

    assert "was started again" in symptoms(result)["web", "out-of-memory"]["message"]
    assert result.record["ended"] == []


def test_a_kill_from_above_is_not_blamed_on_the_containers_limit(engine, scan, write_cgroup):
    limits = {"Memory": 96 * MIB, "CgroupParent": f"/{engine.daemon.cgroup}/crowded"}
    start(engine, "neighbour", f"dd if=/dev/zero of=/dev/shm/f bs=1M count=45; {REST}", **limits)
    victim = start(engine, "victim", REST, **limits)
    start(engine, "raised", f"{hog(32)}; {REST}", Memory=16 * MIB, MemorySwap=16 * MIB)
    settle(engine, "neighbour", "victim", "raised")
    write_cgroup(engine, "crowded", "memory", 100 * MIB)
    engine.client.execute(victim, hog(80).split())
    engine.client.api.send(
        "POST", "/containers/raised/update", body={"Memory": 64 * MIB, "MemorySwap": 64 * MIB}
    )

    found = symptoms(scan())

    assert found.keys() == {("victim", "killed-from-above"), ("raised", "out-of-memory")}
    assert "/crowded (100Mi)" in found["victim", "killed-from-above"]["message"]
    assert "would not help" in found["victim", "killed-from-above"]["fix"]
    assert found["raised", "out-of-memory"]["severity"] == "info"


def test_refused_forks_and_nearness_to_the_pids_limit(engine, scan):
    children = "for i in $(seq {}); do sleep 500 & done"
    start(engine, "refused", f"({children.format(30)}); exec sleep 600", PidsLimit=20)
    start(engine, "near", f"{children.format(18)}; exec sleep 600", PidsLimit=20)
    start(engine, "busy", f"{children.format(10)}; exec sleep 600", PidsLimit=20)
    settle(engine, "refused", "near", "busy")

    result = scan()

    assert symptoms(result).keys() - {("refused", "near-limit")} == {
        ("refused", "forks-refused"),
        ("near", "near-limit"),
    }
    assert result.check("near", "pids")["suggested"]["amount"] >= 38
    assert result.check("refused", "pids")["suggested"] is None
    assert "twice as much (40)" in symptoms(result)["refused", "forks-refused"]["fix"]
    for name in ("refused", "near"):
        engine.client.api.send("POST", f"/containers/{name}/update", body={"PidsLimit": 40})
    assert [each["severity"] for each in symptoms(scan()).values()] == ["info"]


def test_thrashing_is_told_from_a_file_that_fits(engine, scan):
    reread = "dd if=/dev/zero of=/f bs=1M count=32 conv=fsync; for i in 1 2 3; do dd if=/f of=/dev/null; done"
    reread = reread.replace("of=/dev/null", "of=/dev/null bs=64k")
    for name, limit in (("thrashing", 16), ("fits", 64)):
        forever = "while :; do dd if=/f of=/dev/null bs=64k; usleep 20000; done"
        start(engine, name, f"{reread}; sleep 600 & {forever}", Memory=limit * MIB)
    start(engine, "done", f"{reread}; {REST}", Memory=16 * MIB)
    settle(engine, "thrashing", "fits", "done")

    assert symptoms(scan()).keys() == {("thrashing", "memory-thrashing")}


def test_bursts_of_throttling_are_named_though_it_rests_now(engine, scan):
    burst = "timeout 1 sh -c 'while :; do :; done'"
    start(engine, "bursty", f"for i in 1 2 3 4; do {burst}; done; {REST}", NanoCpus=50_000_000)
    start(engine, "roomy", f"for i in $(seq 40); do usleep 100000; done; {REST}", NanoCpus=10**9)
    settle(engine, "bursty", "roomy")
    time.sleep(0.3)

    found = symptoms(scan())

    assert found.keys() == {("bursty", "cpu-throttled")}
    assert "periods in which it ran" in found["bursty", "cpu-throttled"]["message"]


def test_a_healthy_scan_neither_sleeps_nor_asks_for_more(engine, scan, monkeypatch):
    start(engine, "web", REST, Memory=64 * MIB, NanoCpus=10**9, env=["JAVA_TOOL_OPTIONS=-Xmx1g"])
    settle(engine, "web")
    monkeypatch.setattr(time, "sleep", lambda seconds: pytest.fail("it slept"))
    with FaultProxy(engine.socket) as proxy:
        assert symptoms(scan("--host", proxy.url)) == {}
    monkeypatch.undo()

    assert not [call for call in proxy.calls if "/top" in call.path or "/events" in call.path]


def test_a_proxy_that_bars_events_leaves_the_counter(engine, scan):
    start(engine, "parent", f"{hog(32)}; {REST}", Memory=16 * MIB, MemorySwap=16 * MIB)
    settle(engine, "parent")

    with FaultProxy(engine.socket, lambda call: Fault("fail") if "/events" in call.path else None) as proxy:
        assert symptoms(scan("--host", proxy.url)).keys() == {("parent", "out-of-memory")}


def settings(result):
    return {
        name: [(each["name"], each["amount"]) for each in replica["observation"].get("settings", ())]
        for (name, _), replica in result.replicas.items()
    }


def output_of(engine, name):
    wait_until(
        lambda: engine.client.execute(name, ["cat", "/out"]).output.strip().isdecimal(), f"{name} says"
    )
    return int(engine.client.execute(name, ["cat", "/out"]).output)


JAVA = (
    "class A { public static void main(String[] a) throws Exception {"
    " System.out.println(Runtime.getRuntime().maxMemory()); Thread.sleep(600000); } }"
)


def test_the_heap_that_is_recorded_is_the_one_that_the_jvm_took(engine, scan, tmp_path):
    cases = {
        "argument": ("-Xmx64m -Xmx1g A -Xmx64m hunter2", ["JAVA_TOOL_OPTIONS=-Xmx64m -Dpassword=hunter2"]),
        "expanded": ("$OPTS A", ["OPTS=-Xmx1g"]),
        "overruled": ("-Xmx1g A", ["_JAVA_OPTIONS=-Xmx64m", "JAVA_OPTS=-Xmx2g"]),
        "launcher": ("-XX:MaxRAMPercentage=10 A", ["JAVA_TOOL_OPTIONS=-Xmx64m", "JDK_JAVA_OPTIONS=-Xmx1g"]),
        "blind": ("-XX:-UseContainerSupport A", []),
    }
    shared = {"Mounts": [{"Type": "volume", "Source": "classes", "Target": "/app"}]}
    start_with_languages(engine, "compiler", f"echo '{JAVA}' >A.java; javac -d /app A.java", **shared)
    engine.client.api.send("POST", "/containers/compiler/wait")
    for name, (options, env) in cases.items():
        script = f"java -XX:+UseG1GC -cp /app {options} >/out; true"
        start_with_languages(engine, name, script, env=env, Memory=256 * MIB, **shared)
    heaps = {name: output_of(engine, name) for name in cases}

    for result in (scan(), remote(engine, scan)):
        assert {name: found[0][1] for name, found in settings(result).items()} == pytest.approx(
            heaps, rel=0.02
        )
        assert symptoms(result).keys() == {
            (name, "setting-above-limit") for name in cases if name != "overruled"
        }
        assert "hunter2" not in json.dumps(result.record)


def test_the_old_space_that_is_recorded_is_the_one_that_node_took(engine, scan):
    code = "console.log(String(require(`v8`).getHeapStatistics().heap_size_limit)); setInterval(Date, 1e6)"
    large = ["NODE_OPTIONS=--max-old-space-size=1024"]
    cases = {
        "variable": ("node a.js --max-old-space-size=64", large),
        "overruled": ("node --max_old_space_size=64 a.js", large),
        "retitled": ("node --max-old-space-size=1024 --title=shop a.js", []),
        "exported": ("export NODE_OPTIONS=--max-old-space-size=$((512 * 2)); node a.js", []),
    }
    for name, (command, env) in cases.items():
        script = f"echo '{code}' >a.js; {command} >/out; true"
        start_with_languages(engine, name, script, env=env, Memory=256 * MIB)
    heaps = {name: output_of(engine, name) for name in cases}

    result = scan()

    # The rest of the heap is the young generation.
    assert all(0 <= heaps[name] - found[0][1] <= 48 * MIB for name, found in settings(result).items())
    assert symptoms(result).keys() == {(name, "setting-above-limit") for name in cases if name != "overruled"}


def test_mounts_and_variables_that_permit_more_than_the_limit(engine, scan):
    mount = {"Type": "tmpfs", "Target": "/scratch", "TmpfsOptions": {"SizeBytes": 128 * MIB}}
    start(engine, "shm", REST, Memory=32 * MIB, ShmSize=128 * MIB)
    start(engine, "tmpfs", REST, Memory=32 * MIB, Tmpfs={"/scratch": "rw,size=128m"})
    start(engine, "mount", REST, Memory=32 * MIB, Mounts=[mount])
    start(engine, "go", REST, Memory=32 * MIB, env=["GOMEMLIMIT=128MiB"])
    start(engine, "defaults", REST, Memory=32 * MIB, Tmpfs={"/scratch": ""})
    start(engine, "within", REST, Memory=32 * MIB, ShmSize=16 * MIB, env=["GOMEMLIMIT=32MiB"])
    start(engine, "bare", REST, ShmSize=128 * MIB)

    found = symptoms(scan())

    assert found.keys() == {(name, "setting-above-limit") for name in ("shm", "tmpfs", "mount", "go")}
    assert all("128Mi" in each["message"] and "32Mi" in each["message"] for each in found.values())
