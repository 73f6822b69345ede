"""Reading `.auditor.yaml`."""

import json
import re
from pathlib import Path

import jsonschema
import pytest
import yaml
from hypothesis import given
from hypothesis import strategies as st

import auditor as library
from auditor.model.resources import Limits
from auditor.model.result import InputError
from auditor.sources.config import read_config
from harness import schema
from harness.tools import ROOT

SHOWN = re.search(r"(?s)```yaml\n(require: .*?)```", (ROOT / "docs/ci.md").read_text())[1]


@pytest.mark.parametrize(
    ("text", "line", "words"),
    [
        ("require: []\nfail_on: warning", 2, "Did you mean 'fail-on'"),
        ("require: [memroy]", 1, "Choose from cpu, memory, pids"),
        ("accept:\n  - {code: a, workload: b}", 2, "reason is required"),
        ("accept:\n  - {code: a, workload: b, reason: ' '}", 2, "reason"),
        ("accept:\n  - code: a\n    workload: b\n    reason: c\n    until: 01/02/2027", 5, "2027-06-30"),
        ("accept:\n  - code: a\n    workload: b\n    reason: c\n    untill: 2027-01-01", 5, "'until'"),
        ("limits:\n  a: {cpu: 1}\n  b:\n    memory: 96m", 4, "Write 96Mi"),
        ("limits:\n  a: {cpu: 1}\n  b:\n    mem: 96Mi", 4, "Did you mean 'memory'"),
        ("limits:\n  a: {cpu: 1, memory: }", 2, "lacks an amount"),
        ("limits:\n  a: 96Mi", 2, "lacks an amount"),
        ("limits:\n  a: {pids: -1}", 2, "above zero"),
        ("limits:\n  a: {cpu: 0.0001}", 2, "no CPU limit"),
        ("require: [cpu]\nrequire: []", 2, "already on line 1"),
        ("require: [cpu]\n---\nrequire: []", 3, "one document"),
        ("- a", 1, "Expected"),
    ],
)
def test_a_mistake_is_refused_with_its_line(write, text, line, words):
    write({".auditor.yaml": text})
    with pytest.raises(InputError) as refused:
        library.load()
    (problem,) = refused.value.problems
    assert (problem.file, problem.line) == (".auditor.yaml", line)
    assert words in problem.message


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_it_reads_the_same_as_windows_saves_it(write, encoding):
    write({"c.yaml": SHOWN})
    clean = read_config("c.yaml")
    Path("c.yaml").write_text(SHOWN, encoding, newline="\r\n")
    assert read_config("c.yaml") == clean
    assert clean.limits[0].limits == Limits(500_000_000, 96 << 20, 200)


@given(millicores=st.integers(1, 512_000))
def test_cores_are_exact(tmp_path_factory, millicores):
    file = tmp_path_factory.getbasetemp() / "cores.yaml"
    file.write_text(f"limits: {{a: {{cpu: {millicores / 1000}}}}}")
    assert read_config(str(file)).limits[0].limits.nano_cpus == millicores * 1_000_000


def test_options_beat_it(write, deployment):
    write({"a.yaml": deployment(memory="memory: 0"), ".auditor.yaml": "require: [memory]\nfail-on: warning"})
    write({".empty.yaml": "# nothing yet\n"})
    assert library.load(require="cpu").exit_status == 2
    assert library.load(fail_on="error").exit_status == 2
    assert library.load(require="none", fail_on="error").exit_status == 0
    other = library.load(config=Path(".empty.yaml"))
    assert (other.exit_status, other.config) == (0, ".empty.yaml")


@pytest.mark.parametrize(
    "command",
    [
        "validate",
        "plan a --nodes b",
        "quota a --state b",
        "run a",
        "scan",
        "doctor",
        "report a",
        "diff a b",
        "cleanup",
        "verify a",
    ],
)
def test_every_command_takes_one(auditor, command):
    outcome = auditor(*command.split(), "--config", "absent.yaml", "--format", "json")
    assert (outcome.status, outcome.json["errors"][0]["file"]) == (1, "absent.yaml")


def test_the_schema_is_current_and_agrees_with_the_reader():
    assert schema.CONFIG_SCHEMA.read_bytes() == schema.config_schema_text(), "Run `make schema`."
    validator = jsonschema.Draft202012Validator(json.loads(schema.config_schema_text()))
    shown = json.loads(json.dumps(yaml.safe_load(SHOWN), default=str))
    assert validator.is_valid(shown | {"x-anchors": {}})
    assert not validator.is_valid(shown | {"fail_on": "warning"})
    assert not validator.is_valid({"accept": [{"code": "a", "workload": "b"}]})
