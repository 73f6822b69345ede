"""What `--output` replaces, and what it never does."""

import json
import subprocess
import sys
from pathlib import Path

import msgspec
import pytest

from auditor import reports
from auditor.cli.main import run
from auditor.cli.overwriting import format_in
from auditor.model.result import Problem, Result, Status
from tests.reports.records import atlas, clean, scan

FORMATS = ("table", "json", "markdown", "html", "csv", "junit", "prometheus")
POD = {
    "apiVersion": "v1",
    "kind": "Pod",
    "metadata": {"name": "web"},
    "spec": {"containers": [{"name": "web", "image": "busybox"}]},
}


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("k8s").mkdir()
    Path("shop").mkdir()
    for name in ("pod", "mine", "elsewhere", "k8s/pod.json", "k8s/pod.yaml"):
        Path(name).write_text(json.dumps(POD))
    Path("k8s/linked.yaml").symlink_to("../elsewhere")
    Path("soft").symlink_to("mine")
    Path("hard").hardlink_to("mine")
    Path("shop/compose.yaml").write_text("services: {web: {extends: {file: base, service: web}}}")
    Path("shop/base").write_text("services: {web: {image: busybox, env_file: [settings]}}")
    for name in ("shop/settings", "shop/.env"):
        Path(name).write_text("A=1\n")
    Path("a.json").write_bytes(msgspec.json.encode(clean()))
    Path("b.json").write_bytes(b"\xef\xbb\xbf" + msgspec.json.encode(scan(format=99)))


@pytest.mark.parametrize(
    ("command", "output"),
    [
        ("validate mine", "mine"),
        ("validate mine", "soft"),
        ("validate soft", "hard"),
        ("validate k8s", "k8s/pod.json"),
        ("validate k8s", "elsewhere"),
        ("validate --no-such-option", "mine"),
        ("validate pod", "k8s/pod.yaml"),
        ("validate shop", "shop/.env"),
        ("validate shop", "shop/base"),
        ("validate shop/compose.yaml", "shop/settings"),
        ("validate shop --env-file mine", "mine"),
        ("plan pod --nodes mine", "mine"),
        ("quota pod --state mine", "mine"),
        ("quota mine --state pod", "mine"),
        ("run pod --contract mine", "mine"),
        ("run pod --deployer mine", "mine"),
        ("run pod --nodes mine", "mine"),
        ("run k8s --require nothing", "k8s/pod.json"),
        ("scan mine", "mine"),
        ("verify mine", "mine"),
        ("verify a.json", "a.json"),
        ("diff a.json mine", "mine"),
        ("report mine", "a.json"),
        ("report a.json --format json", "b.json"),
        ("report", "a.json"),
        ("scan", "a.json"),
        ("run pod --dry-run --format json", "a.json"),
        ("doctor --format json", "a.json"),
    ],
)
def test_an_input_or_a_record_is_kept(command, output):
    before = Path(output).read_bytes()

    assert run([*command.split(), "--output", output]) == 1
    assert Path(output).read_bytes() == before


def test_the_file_behind_standard_input_is_kept():
    with Path("mine").open() as file:
        done = subprocess.run([sys.executable, "-m", "auditor", "validate", "-", "--output=mine"], stdin=file)

    assert done.returncode == 1
    assert json.loads(Path("mine").read_text()) == POD


def test_a_failed_scan_keeps_the_baseline_and_prints_its_failure(auditor):
    before = Path("a.json").read_bytes()

    outcome = auditor("scan", "--format", "json", "--output", "a.json")

    assert outcome.status == outcome.json["exit_status"] == 3
    assert "the earlier record is kept" in outcome.stderr
    assert Path("a.json").read_bytes() == before


def test_a_finished_scan_replaces_the_baseline_whatever_it_found(auditor, engine):
    engine.run("bare")

    assert auditor("scan", "--require=memory", "--format=json", "--output=a.json").status == 2
    assert json.loads(Path("a.json").read_text())["replicas"][0]["workload"] == "bare"


def test_a_report_in_the_folder_that_is_read_is_replaced():
    Path("k8s/pod.json").unlink()
    Path("k8s/linked.yaml").unlink()
    command = ["validate", "k8s", "--format=json", "--output=k8s/report.json"]
    assert run(command) == 0
    Path("k8s/pod.yaml").write_text("{")

    assert run(command) == 1
    assert json.loads(Path("k8s/report.json").read_text())["exit_status"] == 1


@pytest.mark.parametrize("format_name", FORMATS)
@pytest.mark.parametrize("mistake", ["absent.json", "--no-such-option", "--format=nothing"])
def test_no_failure_leaves_an_earlier_pass(format_name, mistake):
    command = ["validate", "pod"] if format_name == "json" else ["report", "a.json"]
    command += ["--format", format_name, "--output", "out"]
    assert run(command) == 0
    passed = Path("out").read_text()

    assert run([*command, mistake]) == 1
    assert Path("out").read_text() != passed
    assert format_in(Path("out")) == format_name


@pytest.mark.parametrize("format_name", FORMATS)
@pytest.mark.parametrize("result", [clean(), atlas(), Result(errors=(Problem("file", "No."),))])
def test_each_format_is_known_by_its_opening(format_name, result):
    Path("out").write_text(reports.render(result, format_name, reports.Screen()))

    assert format_in(Path("out")) == format_name


@pytest.mark.parametrize("error", [MemoryError, KeyboardInterrupt])
def test_a_failure_while_rendering_leaves_no_earlier_pass(monkeypatch, error):
    command = ["report", "a.json", "--format=prometheus", "--output=out"]
    run(command)
    render = reports.render

    def failing(result, *arguments):
        if type(result) is not Result:
            raise error
        return render(result, *arguments)

    monkeypatch.setattr(reports, "render", failing)

    assert run(command) == Status.COULD_NOT_CHECK
    assert "auditor_ok 0" in Path("out").read_text()
