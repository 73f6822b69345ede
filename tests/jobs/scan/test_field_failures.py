"""Each way in which limits get lost in the field, as a scan of a real engine sees it."""

import shutil

import pytest

from auditor.lab.stand_in import search_path
from harness.engines import disposable_engine

pytestmark = pytest.mark.system

MIB = 1 << 20
QUARTER = 250_000_000
ENFORCED = ("enforced", None)


def test_dropped_before_the_create_request(engine, scan, compose_file, compose_labels):
    engine.run("neither", compose_labels("web", 1))
    engine.run("memory-only", compose_labels("web", 2), Memory=96 * MIB)
    engine.run("fixed", compose_labels("web", 3), Memory=512 * MIB, NanoCpus=QUARTER)

    result = scan(compose_file(web={"cpus": 0.25, "mem_limit": "96m", "scale": 3}))

    assert result.status == 2
    assert [[result.verdict("web", r, number) for r in ("cpu", "memory")] for number in (1, 2, 3)] == [
        [("missing", "engine"), ("missing", "engine")],
        [("missing", "engine"), ENFORCED],
        [ENFORCED, ("different", "engine")],
    ]


def test_lost_or_stale_after_an_update(engine, scan, compose_file, compose_labels):
    engine.run("stale", compose_labels("web", 1), NanoCpus=QUARTER, PidsLimit=20)
    updated = engine.run("updated", compose_labels("web", 2), NanoCpus=QUARTER)
    engine.run("made-again", compose_labels("web", 3))
    engine.client.api.send("POST", f"/containers/{updated}/update", body={"NanoCpus": 10**9})

    result = scan(compose_file(web={"cpus": 0.25, "scale": 3}))

    assert [result.verdict("web", "cpu", number) for number in (1, 2, 3)] == [
        ENFORCED,
        ("different", "engine"),
        ("missing", "engine"),
    ]
    assert result.verdict("web", "pids") == ("undeclared", None)
    assert result.messages("limit-undeclared")[0].startswith("web replica 1:")


def test_number_or_unit_misread(engine, scan, compose_file, compose_labels):
    engine.run("millicores", NanoCpus=250)
    engine.run("decimal", compose_labels("web"), Memory=128_000_000)
    engine.run("halved", compose_labels("db"))

    result = scan(compose_file(web={"mem_limit": "128m"}, db={"mem_limit": "0.5"}), "--name", "*")

    assert result.verdict("millicores", "cpu") == ("missing", "kernel")
    assert result.verdict("web", "memory") == ("different", "engine")
    assert len(result.messages("unit-slip")) == 2
    assert [f["severity"] for f in result.record["findings"] if f.get("workload") == "db"] == ["error"]


def test_kernel_changed_behind_dockers_record(engine, scan, write_cgroup):
    write_cgroup(engine, engine.run("opened", NanoCpus=QUARTER), "cpu", None)
    write_cgroup(engine, engine.run("raised", PidsLimit=20), "pids", 200)
    write_cgroup(engine, engine.run("widened", CpusetCpus="0"), "cpuset", "0-1")

    result = scan()

    assert result.status == 2
    assert result.verdict("opened", "cpu") == ("missing", "kernel")
    assert result.check("raised", "pids")["values"] == {"declared": 20, "engine": 20, "kernel": 200}
    assert result.verdict("widened", "cpuset") == ("different", "kernel")


def test_applied_but_not_what_was_meant(engine, scan, compose_file, compose_labels):
    engine.run("weighted", compose_labels("web"), CpuShares=256)
    engine.run("huge", Memory=4 * engine.client.host.memory_bytes)

    result = scan(compose_file(web={"cpu_shares": 256}), "--name", "*")

    # A weight is no limit, so the file has nothing to check.
    assert result.status == 3
    assert result.verdict("web", "cpu_shares") == ("soft", None)
    assert result.verdict("web", "cpu") == ("unlimited", None)
    assert "huge" in result.messages("container-unmatched")[0]
    assert "caps nothing" in result.messages("limit-above-host")[0]


def test_enforced_in_another_form_raises_no_alarm(engine, scan, compose_file, compose_labels):
    engine.run("quota", compose_labels("web"), CpuQuota=25_000, Memory=100_000_000)
    engine.run("float", compose_labels("db"), NanoCpus=333_333_344)

    result = scan(compose_file(web={"cpus": 0.25, "mem_limit": 100_000_000}, db={"cpus": 0.333333333}))

    assert result.status == 0
    assert {result.verdict("web", "cpu"), result.verdict("web", "memory"), result.verdict("db", "cpu")} == {
        ENFORCED
    }


def test_a_parents_cap_counts_and_never_satisfies_require(engine, scan, write_cgroup):
    parent = f"/{engine.daemon.cgroup}/tight"
    engine.run("capped", PidsLimit=40, CgroupParent=parent)
    engine.run("sharing", CgroupParent=parent)
    write_cgroup(engine, "tight", "pids", 15)

    result = scan("--require", "pids")

    assert result.verdict("capped", "pids") == ("different", "kernel")
    assert result.check("sharing", "pids")["shared_cap"]["amount"] == 15
    assert result.messages("limit-required")[0].startswith("sharing:")


def test_the_host_cannot_enforce_it(scan, compose_file, compose_labels, tmp_path, monkeypatch):
    # A private engine starts in a mount namespace of its own, where this hides the memory controller.
    (tmp_path / "dockerd").write_text(f"""#!/bin/sh -e
        if [ -e /sys/fs/cgroup/cgroup.controllers ]; then
            echo cpu pids >/run/controllers
            mount --bind /run/controllers /sys/fs/cgroup/cgroup.controllers
        else
            umount /sys/fs/cgroup/memory
        fi
        exec {shutil.which("dockerd", path=search_path())} "$@"
    """)
    (tmp_path / "dockerd").chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path), prepend=":")
    with disposable_engine() as engine:
        engine.run("web", compose_labels("web"), Memory=64 * MIB)

        result = scan(compose_file(web={"mem_limit": "64m"}), "--host", engine.url)

    assert result.verdict("web", "memory")[0] == "missing"
    assert "the host" in result.messages("host-cannot-enforce")[0]
