"""Labels are anybody's to write. Whatever they name, a scan stays quick, quiet and on this machine."""

import json
import os
import shutil
import socket
from pathlib import Path

import pytest

from auditor.model.workload import ComposeProject
from auditor.sources.compose import untrusted
from auditor.sources.compose.config import run_config
from auditor.sources.compose.vetting import MAX_BYTES, UnreadError

SECRET = "hunter2"
WEB = {"image": "x", "pids_limit": 10}


def read(folder, content=None, *, files=("compose.yaml",), env_files=()):
    if content is not None:
        (folder / "compose.yaml").write_text(content if isinstance(content, str) else json.dumps(content))
    paths = (tuple(str(folder / name) for name in names) for names in (files, env_files))
    return untrusted.read(ComposeProject("p", str(folder), *paths), {"web"}, 30)


def web(**settings):
    return {"services": {"web": WEB | settings}}


@pytest.fixture
def no_compose(monkeypatch):
    monkeypatch.setattr(untrusted, "config_as_json", lambda *arguments: pytest.fail("Compose was run"))


@pytest.fixture
def listener():
    with socket.create_server(("127.0.0.1", 0)) as server:
        server.setblocking(False)
        yield f"127.0.0.1:{server.getsockname()[1]}"
        with pytest.raises(BlockingIOError):
            server.accept()


@pytest.mark.parametrize(
    "name", ["oci://{}/a", "http://{}/a.git", "git@{}:a.git", "${{WHERE}}", "pipe", "big"]
)
@pytest.mark.parametrize(
    "content",
    [
        lambda name: web() | {"include": [name]},
        lambda name: web() | {"include": [{"path": ["other.yaml", name]}]},
        lambda name: web() | {"include": [{"path": "other.yaml", "env_file": name}]},
        lambda name: web(extends={"file": name, "service": "base"}),
        lambda name: web(label_file=name),
    ],
)
def test_compose_never_sees_a_file_that_refers_to_anything_odd(tmp_path, no_compose, listener, name, content):
    os.mkfifo(tmp_path / "pipe")
    (tmp_path / "big").write_bytes(b"#" * (MAX_BYTES + 1))
    (tmp_path / "other.yaml").write_text("services: {}")

    with pytest.raises(UnreadError):
        read(tmp_path, content(name.format(listener)))


@pytest.mark.parametrize("where", [".env", "compose.yaml", "web.env", "sub/.env", "home/base.env"])
@pytest.mark.parametrize("make", [os.mkfifo, lambda path: path.symlink_to("/dev/zero")])
def test_a_pipe_or_a_device_is_not_opened(tmp_path, no_compose, where, make):
    for folder in ("sub", "home"):
        (tmp_path / folder).mkdir()
    (tmp_path / "sub/a.yaml").write_text("services: {}")
    (tmp_path / "sub/b.yaml").write_text("services: {b: {image: x, env_file: base.env}}")
    included = ["sub/a.yaml", {"path": "sub/b.yaml", "project_directory": "home"}]
    make(tmp_path / where)

    with pytest.raises(UnreadError, match="not a regular file"):
        read(tmp_path, None if where == "compose.yaml" else web(env_file="web.env") | {"include": included})


@pytest.mark.new_compose
def test_an_env_file_that_a_variable_names_is_not_opened(tmp_path):
    os.mkfifo(tmp_path / "pipe")
    (tmp_path / ".env").write_text("WHICH=pipe")

    assert read(tmp_path, web(env_file="${WHICH}")).declared.workloads[0].limits.pids == 10


def test_compose_itself_is_told_to_fetch_nothing(tmp_path, listener):
    """For a file that changes after it was looked at."""
    (tmp_path / ".env").write_text("COMPOSE_EXPERIMENTAL_GIT_REMOTE=1\nCOMPOSE_EXPERIMENTAL_OCI_REMOTE=1\n")
    files = read(tmp_path, web()).provenance
    for address in (f"oci://{listener}/a", f"http://{listener}/a.git"):
        (tmp_path / "compose.yaml").write_text(json.dumps({"include": [address]}))

        status, _, errors = run_config(files.layers.project, [], 30, files._environment)

        assert (status != 0, b"disabled" in errors) == (True, True)


@pytest.mark.new_compose
def test_a_provider_is_not_run_and_a_dot_env_steers_nothing(tmp_path, listener):
    provider = tmp_path / "provider"
    provider.write_text(f"#!/bin/sh\ntouch {tmp_path}/ran\n")
    provider.chmod(0o755)
    os.mkfifo(tmp_path / "pipe")
    steering = (
        f"COMPOSE_FILE=pipe\nCOMPOSE_ENV_FILES=pipe\nCOMPOSE_PROJECT_NAME=q\nDOCKER_HOST=tcp://{listener}\n"
    )
    (tmp_path / ".env").write_text(steering)

    found = read(tmp_path, {"services": {"web": WEB, "db": {"provider": {"type": str(provider)}}}})

    assert [(each.project.name, each.name) for each in found.declared.workloads] == [("p", "web")]
    assert (list(found.provenance.hashes), (tmp_path / "ran").exists()) == (["db", "web"], False)


def test_a_file_cannot_say_where_docker_finds_its_plug_ins(tmp_path, monkeypatch):
    monkeypatch.delenv("DOCKER_CONFIG", raising=False)

    found = read(tmp_path, web(hostname="${NAME:?}", environment={"A": "${DOCKER_CONFIG}${BASH_ENV}"}))

    assert found.lacking == ("NAME",)
    assert not {"DOCKER_CONFIG", "BASH_ENV"} & found.provenance._environment.keys()


def test_the_dot_env_is_that_of_the_project_folder(tmp_path):
    (tmp_path / "deploy").mkdir()
    (tmp_path / "deploy/compose.yaml").write_text(json.dumps(web(pids_limit="${PIDS}")))
    (tmp_path / "deploy/.env").write_text("PIDS=7")
    (tmp_path / ".env").write_text("PIDS=30")

    assert read(tmp_path, files=["deploy/compose.yaml"]).declared.workloads[0].limits.pids == 30


@pytest.mark.parametrize(
    "content", [f"root:{SECRET}:1", f"{SECRET}: [", f"a: 1\n{SECRET}: 1\n{SECRET}: 2", web(mem_limit=SECRET)]
)
def test_no_refusal_quotes_a_file(tmp_path, content):
    with pytest.raises(UnreadError) as refusal:
        read(tmp_path, content)

    assert SECRET not in str(refusal.value)


def test_a_cpuset_cannot_carry_text_out_of_an_env_file(tmp_path):
    (tmp_path / "private.env").write_text(f"PW={SECRET}")

    with pytest.raises(UnreadError):
        read(tmp_path, web(cpuset="${PW}"), env_files=["private.env"])


@pytest.mark.system
def test_another_users_file_cannot_borrow_a_private_one(tmp_path):
    theirs = tmp_path / "theirs"
    theirs.mkdir()
    for name in ("private.env", "theirs/.env"):
        (tmp_path / name).write_text("PIN=1234")
        (tmp_path / name).chmod(0o600)
    (theirs / "compose.yaml").write_text(json.dumps(web(pids_limit="${PIN}")))
    for path in (theirs, theirs / "compose.yaml"):
        shutil.chown(path, "nobody")

    assert read(theirs).declared.workloads[0].limits.pids == 1234
    with pytest.raises(UnreadError, match="another user's"):
        read(theirs, env_files=["../private.env"])


@pytest.mark.system
def test_odd_labels_leave_a_host_green(engine, scan, compose_labels, listener, tmp_path):
    Path("compose.yaml").write_text(json.dumps(web()))
    odd = [
        "-",
        f"oci://me:{SECRET}@{listener}/a",
        f"git@{listener}:a",
        "--output=made",
        "/dev/zero",
        "a\nb",
        "/",
    ]
    for number, name in enumerate(odd):
        where = {"config_files": name, "working_dir": str(tmp_path)}
        labels = {f"com.docker.compose.project.{key}": value for key, value in where.items()}
        engine.run(f"c{number}", compose_labels("web", project=f"p{number}") | labels, PidsLimit=20)
    where = {"config_files": "compose.yaml", "working_dir": str(tmp_path)}
    labels = {f"com.docker.compose.project.{key}": value for key, value in where.items()}
    engine.run("option", compose_labels("web", project="--output=made") | labels, PidsLimit=20)

    result = scan()

    unread = [each for each in result.record["findings"] if each["code"] == "project-unread"]
    assert (result.status, sum(len(each["containers"]) for each in unread)) == (0, len(odd) + 1)
    assert (SECRET in result.path.read_text(), Path("made").exists()) == (False, False)


@pytest.mark.system
@pytest.mark.parametrize(
    ("limit", "env_file"), [("${GOGC:-50}", ""), ("${GOGC}", "GOGC=50"), ("${PIDS}", "PIDS=${GOGC:-50}")]
)
def test_a_project_never_sees_how_compose_is_tuned(tmp_path, limit, env_file):
    (tmp_path / ".env").write_text(env_file)
    assert read(tmp_path, web(pids_limit=limit)).declared.workloads[0].limits.pids == 50
