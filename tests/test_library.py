import doctest
import inspect
import os
import signal
import subprocess
import sys
import threading
from pathlib import Path

import pytest

import auditor
from harness.proxy import Fault, FaultProxy
from harness.tools import ROOT

ATLAS = ROOT / "examples/atlas.yaml"
SIGNALS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)


@pytest.fixture(autouse=True)
def in_own_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def python(script):
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert done.stderr == ""
    return done.stdout


def signal_state():
    return [*map(signal.getsignal, SIGNALS), signal.pthread_sigmask(signal.SIG_BLOCK, ())]


@pytest.mark.system
def test_the_examples_in_the_manual_are_true(engine, monkeypatch):
    monkeypatch.chdir(ROOT)
    result = doctest.testfile("docs/commands.md", module_relative=False)

    assert result.attempted > 0
    assert result.failed == 0


def test_everything_but_the_command_line_imports_without_typer():
    script = """
import importlib, pkgutil, sys
sys.modules["typer"] = sys.modules["click"] = None
import auditor
for module in pkgutil.walk_packages(auditor.__path__, "auditor."):
    if not module.name.startswith("auditor.cli"):
        importlib.import_module(module.name)
print("auditor.api" in sys.modules)
"""
    assert python(script) == "True\n"


def test_the_package_imports_nothing_until_it_is_used():
    loaded = python("import sys, auditor; print(*sys.modules)").split()

    assert [name for name in loaded if name.startswith(("auditor.", "msgspec", "logging"))] == []


@pytest.mark.parametrize(
    "files", [str(ATLAS), ATLAS, [str(ATLAS)], (ATLAS,), ATLAS.parent.glob("atlas.yaml")], ids=type
)
def test_files_may_be_given_in_any_form(files):
    loaded = auditor.load(files)

    assert (loaded.exit_status, [each.name for each in loaded.workloads]) == (0, ["atlas-api"])


@pytest.mark.parametrize(
    ("function", "given", "words"),
    [
        ("run", {"files": "absent.yaml"}, "No such file"),
        ("run", {"files": []}, "No file"),
        ("run", {"files": ATLAS, "path": "driect"}, "does not know 'driect'"),
        ("run", {"files": ATLAS, "host": ""}, "empty"),
        ("run", {"files": ATLAS, "max_containers": 0}, "--max-containers"),
        ("scan", {"fail_on": "warn"}, "--fail-on"),
        ("scan", {"allow_unverified": "no"}, "--allow-unverified"),
        ("scan", {"timeout": float("nan")}, "--timeout"),
        ("scan", {"name": 7}, "--name"),
        ("scan", {"pull": True}, "--agent"),
        ("scan", {"label": "=x"}, "label filter"),
        ("load", {"files": ATLAS, "dialect": "helm"}, "--dialect"),
        ("verify", {"record": Path("absent.json")}, "Cannot read"),
        ("read_record", {"file": ATLAS}, "not JSON"),
    ],
)
def test_bad_input_raises(function, given, words):
    with pytest.raises(auditor.InputError, match=words):
        getattr(auditor, function)(**given)
    assert list(Path().iterdir()) == []


def test_an_engine_that_is_down_is_a_result():
    for record in (auditor.scan(), auditor.run(ATLAS)):
        assert record.exit_status == auditor.Status.COULD_NOT_CHECK
        assert "No engine answers" in record.errors[0].message


@pytest.mark.parametrize(
    ("command", "function"), [("run", "run"), ("scan", "scan"), ("verify", "verify"), ("validate", "load")]
)
def test_the_keywords_are_the_options_of_the_command(command, function):
    from typer.main import get_command

    from auditor.cli.main import build_app

    options = get_command(build_app((command,))).commands[command].params
    names = {each.opts[0].removeprefix("--").replace("-", "_") for each in options}

    assert names - {"all", "format", "output", "verbose"} == set(
        inspect.signature(getattr(auditor, function)).parameters
    )


@pytest.mark.system
def test_a_program_keeps_its_output_signals_and_arguments(engine, capfd, monkeypatch):
    monkeypatch.setattr(sys, "argv", ["deploy", "--token", "hunter2"])
    before, during = signal_state(), []

    def note_handlers(call):
        during.append([*map(signal.getsignal, SIGNALS)])

    with FaultProxy(engine.socket, note_handlers) as proxy:
        record = auditor.run(ATLAS, host=proxy.url, expect={"envelope": "missing", "direct": "enforced"})
        saved = Path(f"evidence/runs/{record.run_id}.json")
        assert auditor.verify(saved, host=proxy.url).verified

    assert (record.exit_status, record.command) == (0, ())
    assert auditor.read_record(saved) == record
    assert "hunter2" not in saved.read_text()
    assert signal_state() == before
    assert during
    assert all(handlers == before[:-1] for handlers in during)
    assert capfd.readouterr() == ("", "")
    assert auditor.run(ATLAS, dry_run=True).would_make


@pytest.mark.system
def test_several_threads_work_at_once_from_a_cold_start_and_without_typer(engine):
    engine.run("web", Memory=64 << 20)
    script = f"""
import sys
from concurrent.futures import ThreadPoolExecutor
sys.modules["typer"] = sys.modules["click"] = None
import auditor

def run():
    record = auditor.run({str(ATLAS)!r}, path="direct", shared_host=True)
    return max(record.exit_status, auditor.verify(record).exit_status)

def scan(required):
    return auditor.scan(name="web", require=required).exit_status

with ThreadPoolExecutor(4) as pool:
    jobs = [pool.submit(run), pool.submit(scan, "memory"), pool.submit(run), pool.submit(scan, "pids")]
print(*(int(job.result()) for job in jobs))
"""

    assert python(script) == "0 0 0 2\n"
    assert len(list(Path("evidence/runs").iterdir())) == 2
    assert len(engine.container_ids()) == 1


@pytest.mark.system
@pytest.mark.parametrize("moments", [("/start",), ("DELETE",), ("/start", "DELETE")], ids="+".join)
def test_ctrl_c_is_raised_again_after_a_whole_clean_up(engine, moments):
    waiting, lock = list(moments), threading.Lock()

    def press_ctrl_c(call):
        with lock:
            if waiting and waiting[0] in call.method + call.path:
                waiting.pop(0)
                signal.pthread_kill(threading.main_thread().ident, signal.SIGINT)
                return Fault("delay", 0.2)
        return None

    previous = signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        with FaultProxy(engine.socket, press_ctrl_c) as proxy, pytest.raises(KeyboardInterrupt):
            auditor.run(ATLAS, path="direct", host=proxy.url)
        assert signal.getsignal(signal.SIGINT) is signal.default_int_handler
    finally:
        signal.signal(signal.SIGINT, previous)

    (record,) = map(auditor.read_record, Path("evidence/runs").iterdir())
    assert waiting == []
    assert (record.status, record.cleanup.verified) == ("interrupted", True)
    assert engine.container_ids() == set()
    assert [each for each in Path(os.environ["XDG_STATE_HOME"]).rglob("*") if each.is_file()] == []
