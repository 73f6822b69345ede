"""Annotations, SARIF, the action and the hook."""

import json
import os
import shlex
import subprocess
import sys
from pathlib import Path

import jsonschema
import pytest
import yaml

import auditor as library
from auditor import reports
from auditor.judge.catalogue.limits import LIMIT_REQUIRED
from auditor.model.result import Problem, Result, Status
from harness.tools import ROOT, SARIF_SCHEMA

HOSTILE = "a,b:c%0A\n::error::[x](y){0}\r"


def shown(result, name):
    return reports.render(result, name, reports.Screen())


def results(result):
    return json.loads(shown(result, "sarif"))["runs"][0]["results"]


@pytest.mark.system
@pytest.mark.parametrize(
    ("arguments", "status"),
    [("validate --require memory", 2), ("validate absent", 1), ("validate --wrong", 1), ("scan", 3)],
)
def test_sarif_passes_the_schema_and_has_what_github_requires(write, deployment, auditor, arguments, status):
    write({"my dir/é.yaml": deployment(memory="")})
    outcome = auditor(*arguments.split(), "--format", "sarif")
    jsonschema.Draft4Validator(json.loads(SARIF_SCHEMA.read_text())).validate(outcome.json)
    (run,) = outcome.json["runs"]
    (rule,), (result,) = run["tool"]["driver"]["rules"], run["results"]
    assert all(rule[key]["text"] for key in ("shortDescription", "fullDescription", "help"))
    assert (outcome.status, result["level"], result["ruleId"]) == (status, "error", rule["id"])
    assert run["invocations"][0]["executionSuccessful"] == (status == 2)
    assert result["partialFingerprints"]["primaryLocationLineHash"]
    place = result["locations"][0]["physicalLocation"]
    assert len(place["region"]) == 4
    assert status != 2 or place["artifactLocation"]["uri"] == "my%20dir/%C3%A9.yaml"


def test_a_fingerprint_outlasts_an_edit_elsewhere(write, deployment):
    def fingerprints(text):
        write({"a.yaml": text})
        return [each["partialFingerprints"] for each in results(library.load(require="memory"))]

    (before,) = fingerprints(deployment(memory=""))
    other, after = fingerprints(f"{deployment('other', '')}---\n{deployment(memory='')}")
    assert before == after != other


def test_an_annotation_is_on_the_limit_and_named_from_the_top(write, deployment, monkeypatch):
    write({".git/HEAD": "", "k8s/a.yaml": deployment(memory="memory:")})
    monkeypatch.chdir("k8s")
    assert "\n::error file=k8s/a.yaml,line=15,title=limit-erased::" in shown(library.load(), "github")


def test_names_stay_text(write):
    result = Result(exit_status=Status.FINDING, findings=(LIMIT_REQUIRED(HOSTILE, "", HOSTILE, 1),))
    _, line = shown(result, "github").splitlines()
    _, properties, message = line.split("::", 2)
    assert (properties.count(","), message) == (2, r"a,b:c%250A%0A::error::[x](y){0}\r")
    assert r"\[x\](y){{0}}" in results(result)[0]["message"]["text"]


@pytest.mark.parametrize("errors", [(), (Problem("engine", "No engine."),)])
def test_what_was_not_checked_is_an_error(errors):
    result = Result(exit_status=Status.COULD_NOT_CHECK, errors=errors)
    assert [each["level"] for each in results(result)] == ["error"]
    assert "\n::error title=not-done::Not checked: " in shown(result, "github")


@pytest.fixture
def action(tmp_path):
    """Run the action's own script as the runner does, with this checkout as what it installed."""
    described = yaml.safe_load((ROOT / "action.yml").read_text())
    step = described["runs"]["steps"][-1]
    (tmp_path / ".temp").mkdir()
    (tmp_path / ".temp/auditor").symlink_to(sys.prefix)

    def run(given, cwd=tmp_path):
        inputs = {name: each["default"] for name, each in described["inputs"].items()} | given
        variables = {
            name: inputs[text.strip("${} ").removeprefix("inputs.")] for name, text in step["env"].items()
        }
        variables |= {"RUNNER_TEMP": f"{tmp_path}/.temp", "GITHUB_STEP_SUMMARY": f"{tmp_path}/summary.md"}
        bash = ["bash", "--noprofile", "--norc", "-eo", "pipefail", "-c", step["run"]]
        return subprocess.run(bash, cwd=cwd, env=os.environ | variables, capture_output=True, text=True)

    return run


def test_the_action_fails_annotates_and_reports(write, deployment, action):
    write({"$(a) b/a.yaml": deployment(memory=""), "c.yaml": deployment("c")})
    done = action({"path": "$(a) b\nc.yaml\n", "require": "memory, cpu", "sarif-file": "out.sarif"})
    assert (done.returncode, done.stdout.count("::error file=$(a) b/a.yaml,line=11,")) == (2, 1)
    assert "FAIL" in Path("summary.md").read_text()
    assert len(json.loads(Path("out.sarif").read_text())["runs"][0]["results"]) == 1


@pytest.mark.system
def test_the_workflow_is_valid_and_its_gate_passes(action):
    workflow = ROOT / ".github/workflows/test.yml"
    checked = subprocess.run(["actionlint", workflow], cwd=ROOT, capture_output=True, text=True)
    assert checked.returncode == 0, checked.stdout
    done = action(yaml.safe_load(workflow.read_text())["jobs"]["gate"]["steps"][-1]["with"], ROOT)
    assert (done.returncode, "::warning" in done.stdout) == (0, False), done.stdout


def test_the_hook_checks_the_files_that_it_is_given(write, deployment, auditor):
    (hook,) = yaml.safe_load((ROOT / ".pre-commit-hooks.yaml").read_text())
    write({"good.yaml": deployment(), "bad.yaml": deployment("b", "memory:"), "site.yml": "title: a"})
    command = shlex.split(hook["entry"])[1:]
    assert [auditor(*command, name).status for name in ("good.yaml", "site.yml", "bad.yaml")] == [0, 0, 2]
