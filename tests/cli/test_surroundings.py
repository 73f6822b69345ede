"""The program in a process that lacks something: memory, a home, a working folder, a stream, or time."""

import json
import os
import subprocess
import sys

import pytest

START = "from auditor.__main__ import start; start()"
LITTLE_MEMORY = "import resource; resource.setrlimit(resource.RLIMIT_DATA, (90 << 20,) * 2)"
ON_IMPORT = """
import os, signal, sys
def hook(event, arguments):
    if event == "import" and arguments[0] == {module!r}:
        {action}
sys.addaudithook(hook)
"""
NO_HOME = """
import os, pwd
for name in ("HOME", "XDG_STATE_HOME", "DOCKER_CONFIG"):
    os.environ.pop(name, None)
pwd.getpwuid = {}.__getitem__
"""


@pytest.fixture
def after(tmp_path):
    def run(preparation, *arguments, **options):
        command = [sys.executable, "-c", f"{preparation}\n{START}", *map(str, arguments)]
        done = subprocess.run(command, capture_output=True, text=True, cwd=tmp_path, timeout=120, **options)
        assert "Traceback" not in done.stderr
        assert "bug in auditor" not in done.stderr + done.stdout
        return done

    return run


@pytest.mark.parametrize("module", ["typer", "auditor.cli.options", "yaml"])
def test_ctrl_c_during_start_up_gives_a_result(after, examples, module):
    action = "signal.signal(2, signal.default_int_handler); os.kill(os.getpid(), 2)"
    hook = ON_IMPORT.format(module=module, action=action)

    done = after(hook, "validate", examples / "atlas.yaml", "--format=json")

    assert done.returncode == 3
    assert json.loads(done.stdout)["errors"][0]["category"] == "interrupted"


@pytest.mark.parametrize("module", ["typer", "auditor.cli.options", "yaml"])
def test_no_memory_during_start_up_is_said(after, examples, module):
    done = after(
        ON_IMPORT.format(module=module, action="raise MemoryError"), "validate", examples / "atlas.yaml"
    )

    assert done.returncode == 3
    assert "Out of memory" in done.stderr


def test_a_file_that_needs_more_memory_than_there_is(after, tmp_path):
    (tmp_path / "big.yaml").write_text("kind: List\nitems:\n" + "- {a: [b, c, d]}\n" * 400_000)

    done = after(LITTLE_MEMORY, "validate", "big.yaml")

    assert done.returncode == 3
    assert "Out of memory" in done.stderr


def test_a_user_with_no_home_can_scan_and_is_told_what_a_run_needs(after, engine, examples):
    engine.run("web", PidsLimit=20)
    no_context = f"{NO_HOME}\nfrom auditor.runtimes.docker.endpoint import named_endpoint\n"
    no_context += "del os.environ['DOCKER_HOST']; assert named_endpoint() is None"

    assert after(no_context, "--version").returncode == 0
    assert after(NO_HOME, "scan").returncode == 0
    for arguments in (["cleanup"], ["run", examples / "atlas.yaml", "--shared-host"]):
        done = after(NO_HOME, *arguments)
        assert done.returncode == 3
        assert "Set XDG_STATE_HOME" in done.stderr


def test_a_deleted_working_folder_is_named(after, examples, engine):
    delete = "import os; os.mkdir('gone'); os.chdir('gone'); os.rmdir('../gone')"

    assert after(delete, "validate", examples / "atlas.yaml").returncode == 0
    done = after(delete, "run", examples / "atlas.yaml")
    assert done.returncode == 3
    assert "working folder has been deleted" in done.stderr


@pytest.mark.parametrize("command", ["validate", "report"])
def test_a_closed_standard_input_is_bad_input(after, command):
    assert after("", command, "-", preexec_fn=lambda: os.close(0)).returncode == 1


def test_a_small_file_needs_little_memory(after, examples):
    assert after(LITTLE_MEMORY, "validate", examples / "atlas.yaml").returncode == 0


def test_a_time_out_leaves_no_earlier_pass(after, examples, tmp_path):
    command = "validate", examples / "atlas.yaml", "--format=json", "--output=out"
    assert after("", *command).returncode == 0

    done = after(ON_IMPORT.format(module="yaml", action="os.kill(os.getpid(), signal.SIGTERM)"), *command)

    assert done.returncode == json.loads((tmp_path / "out").read_text())["exit_status"] == 3
