"""A recent engine, an engine in a virtual machine, a snap, a socket proxy and a CI container."""

import json
import os
import shlex
import shutil
import subprocess
import sys
from pathlib import Path
from unittest.mock import patch

import pytest

from auditor.lab.stand_in import static_busybox
from auditor.runtimes.docker.swarm.api import become_manager
from harness.docker28 import like_29
from harness.engines import disposable_engine, import_busybox
from harness.proxy import Fault, FaultProxy
from harness.tools import ROOT

pytestmark = pytest.mark.system

LIMITS = {"Memory": 64 << 20, "NanoCpus": 500_000_000, "PidsLimit": 20}
ATLAS = (ROOT / "examples/atlas.yaml", "--expect=envelope=missing", "--expect=direct=enforced")
PROJECT = {"services": {"web": {"image": "x", "deploy": {"resources": {"limits": {"memory": "32M"}}}}}}


def checks(record, path=None):
    return [check for row in record["replicas"] if path in (None, row["path"]) for check in row["checks"]]


def script(path, text):
    path.parent.mkdir(exist_ok=True)
    path.write_text(f"#!/bin/sh\n{text}\n")
    path.chmod(0o755)
    return path


def in_own_mounts(set_up, *command, unshare=(), **options):
    fenced = ["unshare", "--mount", *unshare, "sh", "-ec", f'{set_up}; exec "$@"', "sh", *command]
    return subprocess.run(fenced, capture_output=True, text=True, timeout=180, **options)


def path_like_29():
    return os.pathsep.join([*map(str, like_29()), os.environ["PATH"]])


@pytest.fixture(scope="module")
def started_like_29():
    with patch.dict(os.environ, PATH=path_like_29()), disposable_engine() as engine:
        assert engine.client.api.get("/version", dict)["MinAPIVersion"] == "1.44"
        assert "io.containerd.snapshotter" in str(engine.client.api.get("/info", dict)["DriverStatus"])
        yield engine


@pytest.fixture
def recent(started_like_29, monkeypatch):
    monkeypatch.setenv("DOCKER_HOST", started_like_29.url)
    yield started_like_29
    started_like_29.remove_containers()


def test_the_main_job_is_proved_on_docker_28(recent, auditor):
    done = auditor("run", *ATLAS, "--prove", "--format=json")

    def probed(path):
        return {
            (c["resource"], c["verdict"], c["probe"]["result"]) for c in checks(done.json, path) if c["probe"]
        }

    assert int(done.json["engines"][0]["version"].partition(".")[0]) >= 28
    assert ("memory", "missing", "exceeded") in probed("envelope")
    assert ("memory", "enforced", "held") in probed("direct")
    # A busy machine may leave the CPU's probe unable to tell.
    assert probed("direct") & {("cpu", "enforced", "held"), ("cpu", "enforced", "inconclusive")}
    assert done.json["cleanup"]["verified"]
    assert not recent.container_ids()


def test_a_scan_of_docker_28(recent, auditor):
    recent.run("web", **LIMITS)
    recent.run("bare")

    done = auditor("scan", "--require=memory", "--format=json")

    assert sorted(check["verdict"] for check in checks(done.json)) == ["enforced"] * 3 + ["unlimited"] * 3
    assert (done.status, [finding["workload"] for finding in done.json["findings"]]) == (2, ["bare"])


def test_a_private_engine_with_the_containerd_store_works_in_a_folder_on_overlayfs(tmp_path_factory):
    folder = tmp_path_factory.mktemp("o")
    overlay = (
        "mount -t tmpfs tmpfs /mnt; mkdir /mnt/low /mnt/up /mnt/work /mnt/tmp;"
        " mount -t overlay -o lowerdir=/mnt/low,upperdir=/mnt/up,workdir=/mnt/work overlay /mnt/tmp"
    )
    command = [sys.executable, "-m", "auditor", "run", *ATLAS, "--private-engine", "--format=json"]
    environment = os.environ | {"TMPDIR": "/mnt/tmp", "PATH": path_like_29()}

    done = in_own_mounts(overlay, *command, cwd=folder, env=environment)

    assert (done.returncode, json.loads(done.stdout)["cleanup"]["verified"]) == (0, True), done.stderr


def test_a_scan_outside_the_engines_machine_says_so_once_with_a_command_that_works(engine, tmp_path):
    """As on a Mac, there is a local socket, and neither the engine's processes nor its cgroups."""
    for name in ("web", "db", "cache"):
        engine.run(name, **LIMITS)

    def outside(*arguments):
        command = [sys.executable, "-m", *arguments]
        own_processes = ("--pid", "--fork", "--mount-proc")
        return in_own_mounts(
            "mount -t tmpfs tmpfs /sys/fs/cgroup", *command, unshare=own_processes, cwd=tmp_path
        )

    plain = outside("auditor", "scan", "--exclude", "ca*")
    advised = [line for line in plain.stdout.splitlines() if line.strip().startswith("auditor ")]

    assert plain.returncode == 3
    assert " ".join(plain.stdout.split()).count("in a virtual machine") == 1
    assert [line.strip() for line in advised] == ["auditor scan --agent --pull --exclude 'ca*'"]
    followed = outside(*shlex.split(advised[0]), "--format=json")
    assert [check["verdict"] for check in checks(json.loads(followed.stdout))] == ["enforced"] * 6
    assert (followed.returncode, len(engine.container_ids())) == (0, 3)


def test_the_demo_pulls_busybox_where_there_is_none(tmp_path):
    hide = f"mount --bind /dev/null {static_busybox()}"
    make = ["make", "-C", ROOT, "--old-file=.venv/installed", f"BIN={Path(sys.executable).parent}", "demo"]

    def registry(call):
        if "fromImage=busybox" not in call.path:
            return None
        import_busybox(empty.client)
        return Fault("fail", status=200)

    with disposable_engine(busybox=False) as empty, FaultProxy(empty.socket, registry) as proxy:
        environment = os.environ | {"DOCKER_HOST": proxy.url}
        done = in_own_mounts(hide, *make, f"ARGS=--evidence={tmp_path}", env=environment)

    assert done.returncode == 0, done.stdout + done.stderr
    assert "Pulling busybox" in done.stdout
    assert json.loads(next(tmp_path.glob("*.json")).read_text())["image"]["source"] == "pulled"


def test_a_proxy_that_forbids_info_is_named_with_the_variable_that_mends_it(engine, auditor):
    engine.run("web", **LIMITS)
    allowed = {"VERSION", "CONTAINERS"}

    def socket_proxy(call):
        return None if call.path.split("/")[1].upper() in allowed else Fault("page", status=403)

    with FaultProxy(engine.socket, socket_proxy) as proxy:
        refused = auditor("scan", "--host", proxy.url)
        allowed.add("INFO")
        mended = auditor("scan", "--host", proxy.url)

    assert (refused.status, mended.status) == (3, 0)
    assert "INFO=1" in refused.stdout
    assert "did not answer" not in refused.stdout
    assert "Bring the host back" not in refused.stdout


def test_stand_ins_gain_no_privileges(engine, auditor, tmp_path):
    (tmp_path / "compose.yaml").write_text(json.dumps(PROJECT))
    options = []

    def inspect(call):
        if call.path.endswith("/start"):
            options.append(engine.client.inspect(call.path.split("/")[2]).host_config.security_opt)

    with FaultProxy(engine.socket, inspect) as proxy:
        auditor("run", "compose.yaml", "--path=compose", "--path=direct", "--host", proxy.url)

    assert options == [["no-new-privileges"]] * 2


@pytest.fixture
def snap_clients(tmp_path, tmp_path_factory, monkeypatch):
    """An imitation: links to a `snap` that sees neither our temporary folder nor `outside`."""
    scratch, outside, home = tmp_path_factory.mktemp("t"), tmp_path / "outside", tmp_path / "home"
    for folder in (outside, home):
        folder.mkdir()
        (folder / "compose.yaml").write_text(json.dumps(PROJECT))
    hide = f'mount -t tmpfs tmpfs {scratch}; mount -t tmpfs tmpfs {outside}; cd "$PWD" || cd /; exec "$@"'
    real = f"$(PATH={shlex.quote(os.environ['PATH'])} command -v ${{0##*/}})"
    snap = script(tmp_path / "snap-bin/snap", f"exec unshare --mount sh -c '{hide}' sh {real} \"$@\"")
    for program in ("docker", "docker-compose"):
        snap.with_name(program).symlink_to(snap)
    monkeypatch.setenv("PATH", str(snap.parent), prepend=os.pathsep)
    return {"HOME": str(home), "TMPDIR": str(scratch)}


def test_the_snap_runs_stand_ins_through_compose_and_swarm(snap_clients, auditor, tmp_path):
    """Its engine is imitated too: it calls its system Ubuntu Core, and refuses `no-new-privileges`."""
    refuse = """grep -qs '"noNewPrivileges": *true' config.json && exit 1"""
    runtime = script(tmp_path / "confined", f'case " $* " in *" create "*) {refuse};; esac\nexec runc "$@"')
    (tmp_path / "os-release").write_text('PRETTY_NAME="Ubuntu Core 24"\n')
    paths = ("--path=compose", "--path=swarm", "--path=direct")

    options = [f"--add-runtime=confined={runtime}", "--default-runtime=confined"]
    with disposable_engine(network=True, options=options) as engine:
        arguments = ("run", "home/compose.yaml", "--host", engine.url, "--format=json")
        unrecognised = auditor(*arguments, "--path=direct", **snap_clients)
        mount = ["mount", "--bind", tmp_path / "os-release", "/etc/os-release"]
        subprocess.run(["nsenter", "--mount", f"--target={engine.pid}", *mount], check=True)
        become_manager(engine.client)
        done = auditor(*arguments, *paths, **snap_clients)

    # The workload is not to blame.
    assert unrecognised.status == 3
    assert done.status == 0, done.stderr
    assert [check["verdict"] for check in checks(done.json) if check["resource"] == "memory"] == [
        "enforced"
    ] * 3


def test_a_project_that_the_snaps_compose_cannot_see_is_not_called_broken(snap_clients, auditor, tmp_path):
    hidden = auditor("validate", "outside/compose.yaml", **snap_clients)
    shutil.move(tmp_path / "outside/compose.yaml", tmp_path / "home/moved.yaml")

    assert hidden.status == 3
    assert "is a snap" in hidden.stderr
    assert auditor("validate", "home/moved.yaml", **snap_clients).status == 0


def test_mypy_passes_for_a_mac():
    mypy = [sys.executable, "-m", "mypy", "--platform=darwin", "--cache-dir=.mypy_cache/darwin"]

    done = subprocess.run(mypy, cwd=ROOT, capture_output=True, text=True)

    assert done.returncode == 0, done.stdout
