"""The observer, the reader container and the probes, against a real engine and this machine's kernel."""

from pathlib import Path

import pytest
from msgspec.structs import replace

from auditor.jobs.flow import look, look_closer
from auditor.judge.verdicts import checks_of
from auditor.kernel import cgroup, reader
from auditor.kernel.layout import UNIFIED
from auditor.kernel.local import LocalKernel
from auditor.kernel.probes import memory, probed
from auditor.kernel.probes.shell import Target
from auditor.lab.session import Session
from auditor.model.host import Endpoint
from auditor.model.instance import Declaration, Instance
from auditor.model.observation import Observation
from auditor.model.placement import Placement
from auditor.model.resources import Resources
from auditor.model.workload import Container
from auditor.naming import new_run_id
from auditor.runtimes.deployment import PathOptions
from auditor.runtimes.docker.client import Engine
from auditor.runtimes.docker.inspection import inspect, read_kernel, with_stats
from auditor.runtimes.docker.lab import DockerLab
from auditor.runtimes.docker.runtime import Docker
from auditor.runtimes.docker.stand_in import container_body
from auditor.runtimes.docker.testbed import DockerTestbed
from harness.engines import IMAGE

pytestmark = pytest.mark.system

DECLARED = Resources(nano_cpus=250_000_000, memory_bytes=50_000_000, pids=20)
HOST_CONFIG = {"NanoCpus": 250_000_000, "Memory": 50_000_000, "PidsLimit": 20}


@pytest.fixture
def lab(engine, tmp_path):
    session = Session(new_run_id(), timeout=120, journals=tmp_path)
    lab = DockerLab(session, Engine(engine.client.host.endpoint, 120))
    lab.image_id = IMAGE
    yield lab
    session.clean_up()
    session.close(finished=True)


def replica(container_id, path="direct", declared=DECLARED):
    return Instance(
        workload="api",
        path=path,
        placement=Placement(strategy="observed", node="here"),
        id=container_id,
        declaration=declared and Declaration(None, Container(declared)),
        observation=Observation(declared=declared, state="running"),
    )


def observe(engine, instances):
    return with_stats(engine, read_kernel(engine, inspect(engine, instances)))


def observe_owned(lab, instances, *, prove):
    runtime, testbed = Docker.of_lab(lab), DockerTestbed({}, PathOptions(print, timeout=120))
    testbed.lab = lab
    seen = look_closer(runtime, look(runtime, instances), lab.session)
    return probed(seen, testbed) if prove else seen


def owned(lab, resources, **host_config):
    body = container_body(IMAGE, resources)
    body["HostConfig"] |= host_config
    container_id = lab.create_container("test", body).id
    lab.engine.start(container_id)
    return container_id


def verdicts(observed, lab):
    return [(check.verdict, check.lost_at) for check in checks_of(observed.observation, lab.engine.host)]


def as_if_remote(lab):
    lab.engine.host = replace(lab.engine.host, endpoint=Endpoint("ssh://elsewhere"))


def write_limit(path, controller, text):
    mounts = LocalKernel().mounts
    name = (
        "memory.limit_in_bytes" if controller == "memory" and UNIFIED not in mounts else f"{controller}.max"
    )
    mount = mounts.get(UNIFIED) or mounts[controller]
    Path(mount.point + path.removeprefix(mount.root), name).write_text(text)


def test_a_cgroup_changed_behind_the_engine_is_lost_at_kernel(engine, lab):
    watched = [replica(engine.run("api", **HOST_CONFIG), declared=None)]
    (before,) = observe(lab.engine, watched)
    assert (before.name, before.host_config["Memory"]) == ("api", 50_000_000)
    assert verdicts(before, lab) == [("enforced", None)] * 3
    write_limit(before.observation.kernel.cgroup, "pids", "max")
    write_limit(before.observation.kernel.cgroup, "memory", str(64 << 20))
    expected = [("enforced", None), ("different", "kernel"), ("missing", "kernel")]
    assert verdicts(observe(lab.engine, watched)[0], lab) == expected
    as_if_remote(lab)
    assert verdicts(observe(lab.engine, [before])[0], lab) == [("configured", None), *expected[1:]]


def test_containers_in_every_state(engine, lab):
    paused, stopped = engine.run("paused", **HOST_CONFIG), engine.run("stopped")
    engine.client.api.send("POST", f"/containers/{paused}/pause")
    engine.client.api.send("POST", f"/containers/{stopped}/stop")
    created = engine.client.create("created", container_body(IMAGE, DECLARED)).id
    unplaced = replica(None)
    observed = observe(lab.engine, [*map(replica, (paused, stopped, created, "f" * 64)), unplaced])
    assert [each.observation.state for each in observed[:4]] == [
        "paused",
        "not-running",
        "unsettled",
        "vanished",
    ]
    assert [verdicts(each, lab)[0][0] for each in observed[:4]] == [
        "enforced",
        "not-running",
        *["unchecked"] * 2,
    ]
    assert observed[4] == unplaced


def test_the_reader_container_sees_what_local_files_do(engine, lab):
    parent = f"/{engine.daemon.cgroup}/tight"
    declared = replace(DECLARED, cpuset="0", cpu_shares=256)
    watched = [replica(owned(lab, declared, CgroupParent=parent), declared=declared)]
    write_limit(parent, "pids", "10")
    (near,) = observe(lab.engine, watched)
    as_if_remote(lab)
    (far,) = observe_owned(lab, watched, prove=False)
    checks = checks_of(far.observation, lab.engine.host)
    assert checks == checks_of(near.observation, lab.engine.host)
    assert (checks[2].verdict, checks[2].shared_cap.set_by) == ("different", parent)
    assert far.observation.kernel.ancestors == near.observation.kernel.ancestors
    assert far.observation.kernel.files.keys() == near.observation.kernel.files.keys()
    assert far.observation.kernel.page_size == near.observation.kernel.page_size


def test_the_readers_mounts_cannot_write_a_limit(lab):
    watched = [replica(owned(lab, DECLARED))]
    path = observe(lab.engine, watched)[0].observation.kernel.cgroup
    inside = owned(lab, Resources(), Mounts=reader.mounts(lab.engine.host))
    script = f'for file in /cgroup/*{path}/pids.max; do cat "$file"; echo 99 >"$file"; done'
    attempt = lab.engine.execute(inside, ["sh", "-c", script])
    assert "20\n" in attempt.output
    assert attempt.exit_code != 0
    mounted = [
        line.split() for line in lab.engine.execute(inside, ["cat", "/proc/mounts"]).output.splitlines()
    ]
    assert {fields[3][:2] for fields in mounted if fields[1].startswith("/cgroup/")} == {"ro"}
    assert cgroup.cap(observe(lab.engine, watched)[0].observation.kernel.files, "pids") == 20


def test_probes_hold_where_there_are_limits_and_get_past_where_there_are_none(engine, lab):
    foreign = engine.run("foreign", **HOST_CONFIG)
    watched = [
        replica(owned(lab, DECLARED)),
        replica(owned(lab, DECLARED)),
        replica(owned(lab, Resources()), "envelope"),
        replica(foreign, "command"),
    ]
    first, second, unlimited, listed = (
        each.observation.probes for each in observe_owned(lab, watched, prove=True)
    )
    assert (first["memory"].result, first["pids"].result) == ("held", "held")
    assert (unlimited["memory"].result, unlimited["pids"].result) == ("exceeded", "exceeded")
    # A busy machine may leave CPU open, and must never give the opposite.
    assert first["cpu"].result != "exceeded"
    assert unlimited["cpu"].result != "held"
    assert first["cpu"].counters["periods"] > 0
    assert unlimited["cpu"].counters["used_ns"] > 0
    assert second == {}
    assert [probe.reason.startswith("skipped") for probe in listed.values()] == [True] * 3
    assert lab.engine.api.get(f"/containers/{foreign}/json", dict)["ExecIDs"] is None
    left = lab.engine.execute(watched[2].id, ["ps", "-o", "comm"]).output.split()
    assert left[1:] == ["sh", "ps"]


def test_a_memory_probe_is_skipped_where_the_host_lacks_the_headroom(lab, monkeypatch):
    container_id = owned(lab, DECLARED)
    kernel = observe(lab.engine, [replica(container_id)])[0].observation.kernel
    monkeypatch.setattr(memory, "capacity", lambda host: host.memory_bytes)
    host = lab.engine.host
    probe = memory.probe(
        Target(50_000_000, kernel, host, lambda command: lab.engine.execute(container_id, command).output)
    )
    assert probe.result == "inconclusive"
    assert "of free memory" in probe.reason
    assert cgroup.oom_kills(observe(lab.engine, [replica(container_id)])[0].observation.kernel.files) == 0
