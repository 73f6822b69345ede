import json
import shutil

import pytest
from hypothesis import given
from hypothesis import strategies as st

from auditor.jobs.validate import validate
from auditor.model.record import Policy
from auditor.model.result import AuditorError, InputError
from auditor.sources import ReadOptions, load
from auditor.sources.documents import SourceFile, documents
from auditor.sources.nomad.reader import read

HCL = """variable "memory" {
  default = 128
}
job "web" {
  group "app" {
    count = 2
    task "café" {
      driver = "docker"
    }
    task "server" {
      driver = "docker"
      resources {
        cpu    = 500
        memory = var.memory
      }
    }
  }
}
"""


def job(resources=None, config=None, **task):
    task = {"Name": "server", "Driver": "docker", "Config": config, "Resources": resources} | task
    return {"Job": {"ID": "web", "Type": None, "TaskGroups": [{"Name": "app", "Count": 2, "Tasks": [task]}]}}


@pytest.fixture
def write(tmp_path, monkeypatch):
    def write(content, name="web.json", encoding="utf-8"):
        text = content if isinstance(content, str) else json.dumps(content, indent=1)
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text(text, encoding)
        return name

    monkeypatch.chdir(tmp_path)
    return write


def checked(*files, **policy):
    return validate(files, ReadOptions(), Policy(**policy))


def test_a_job_is_read_bare_wrapped_or_in_any_case(write):
    written = job({"MemoryMB": 64, "MemoryMaxMB": 96}, {"pids_limit": "20"}, LogConfig={})
    for form in (written, written["Job"], json.dumps(written).lower()):
        declared = load([write(form)])
        (workload,) = declared.workloads

        assert (workload.name, workload.replicas, workload.requests.memory_bytes) == ("web.app", 2, 64 << 20)
        assert (workload.limits.memory_bytes, workload.limits.pids) == (96 << 20, 20)
        assert [each.severity for each in declared.findings] == ["info"]


@pytest.mark.parametrize(
    ("written", "code", "status", "key", "fix"),
    [
        (job({"CPU": 500}), "shares-without-cap", 0, "CPU", "cpu_hard_limit = true"),
        (job({"Memory": 64}), "field-ignored", 2, "Memory", "Write MemoryMB."),
        (job({"memory_max": 64}), "field-ignored", 2, "memory_max", "Write MemoryMaxMB."),
        (job({"PidsLimit": 64}), "field-ignored", 2, "PidsLimit", "Write Config.pids_limit."),
        (job(Resource={"MemoryMB": 64}), "field-ignored", 2, "Resource", "Write Resources."),
        (job(MemoryMB=64), "field-ignored", 2, "MemoryMB", "Write Resources.MemoryMB."),
        (job(None, {"pid_limit": 64}), "nomad-cannot-start", 2, "pid_limit", "`pids_limit`"),
        (job(None, {"memory_hard_limit": "1g"}), "nomad-cannot-start", 2, "memory_hard_limit", "no unit"),
        (job(None, {"memory_hard_limit": 64}), "nomad-cannot-start", 2, "memory_hard_limit", "Lower"),
        (job(None, {"cpu_cfs_period": 50000}), "cpu-setting-ignored", 0, "cpu_cfs_period", "cpu_hard_limit"),
        (job(None, {"cpuset_cpus": "0"}), "cpu-setting-ignored", 0, "cpuset_cpus", "resources.cores"),
        (
            job({"MemoryMaxMB": 400}, {"memory_hard_limit": 512}),
            "settings-conflict",
            0,
            "memory_hard_limit",
            "one",
        ),
        (job({"MemoryMaxMB": -1}, {"memory_hard_limit": 512}), "limit-erased", 2, "memory_hard_limit", "-1"),
    ],
)
def test_a_slip_is_found_on_its_line(write, written, code, status, key, fix):
    result = checked(write(written))
    (finding,) = (each for each in result.findings if each.severity != "info")

    assert (finding.code, result.exit_status) == (code, status)
    assert f'"{key}"' in json.dumps(written, indent=1).splitlines()[finding.line - 1]
    assert fix in finding.fix


def test_a_hard_limit_satisfies_require_though_its_amount_is_unknown(write):
    require = ("cpu", "memory", "pids")
    loose = checked(write(job({"CPU": 500, "MemoryMaxMB": -1})), require=require)
    capped = checked(write(job({"CPU": 500}, {"cpu_hard_limit": True, "pids_limit": 9})), require=require)

    assert tuple(each.resource for each in loose.findings if each.code == "limit-required") == require
    assert (capped.exit_status, [each.severity for each in capped.findings]) == (0, ["info"])


@pytest.mark.parametrize("resources", [{"MemoryMB": "128Mi"}, {"CPU": 0.5}, {"MemoryMB": 4}, {"CPU": 0}, [1]])
def test_what_nomad_refuses_is_refused(write, resources):
    with pytest.raises(InputError) as refusal:
        load([write(job(resources))])

    assert "Resources" in refusal.value.problems[0].field


KEYS = st.sampled_from(
    ["CPU", "cores", "MemoryMB", "MemoryMaxMB", "Hook", "pids_limit", "cpu_hard_limit", "x"]
)
VALUES = st.recursive(
    st.none() | st.booleans() | st.integers() | st.text(max_size=3),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(KEYS, inner, max_size=3),
    max_leaves=4,
)


@given(VALUES, VALUES, VALUES)
def test_any_values_are_read_or_refused(resources, config, lifecycle):
    source = SourceFile("web.json", json.dumps(job(resources, config, Lifecycle=lifecycle)).encode())
    try:
        lines = [each.origin.line for each in read(documents(source))[0].workloads]
    except InputError as error:
        lines = [each.line for each in error.problems]

    assert set(lines) == {1}


@pytest.mark.system
@pytest.mark.parametrize(("name", "encoding"), [("web.nomad.hcl", "utf-8-sig"), ("web::x.nomad", "utf-16")])
def test_hcl_is_resolved_by_nomad(write, monkeypatch, name, encoding):
    monkeypatch.setenv("NOMAD_VAR_memory", "200")
    declared = load([write(HCL.replace("\n", "\r\n"), name, encoding)])
    (workload,) = declared.workloads

    assert (workload.replicas, workload.limits.memory_bytes) == (2, 500 << 20)
    assert [dict(each.origins)["memory"].line for each in workload.containers] == [7, 14]
    assert [(each.code, each.line) for each in declared.findings] == [("shares-without-cap", 13)]


@pytest.mark.system
def test_nomad_s_refusal_names_the_line_and_quotes_no_value(write):
    with pytest.raises(InputError, match='Did you mean "memory"') as refusal:
        load([write(HCL.replace("memory = var", "memry = var"), "web.hcl")])
    assert refusal.value.problems[0].line == 14
    with pytest.raises(InputError) as refusal:
        load([write(HCL.replace("var.memory", 'file("hunter2")'), "web.hcl")])
    assert "hunter2" not in str(refusal.value)


@pytest.mark.system
def test_a_repository_s_jobs_are_found_among_other_files(write):
    write(HCL.replace("var.memory", 'file("size")'), "jobs/web.nomad.hcl")
    write("64", "jobs/size")
    write(job(), "jobs/web.json")
    write(HCL.replace("2", "[[ .count ]]"), "jobs/pack.nomad")
    write('client { enabled = true }\nnamespace "*" {}', "agent.hcl")
    write("{{ not even HCL", "terragrunt.hcl")
    write({"taskGroups": [{"taskSpec": {}}]}, "batch.json")
    write({"family": "x", "containerDefinitions": [], "volumes": []}, "ecs.json")
    result = checked()

    assert result.exit_status == 0
    assert sorted(each.limits.memory_bytes >> 20 for each in result.workloads) == [300, 364]
    write(HCL.replace("default = 128", ""), "jobs/unset.nomad")
    result = checked()
    assert (result.exit_status, len(result.workloads)) == (3, 2)
    assert any("NOMAD_VAR_memory" in each.fix for each in result.findings)


def test_without_the_program_hcl_is_unchecked_and_json_is_read(write, monkeypatch):
    monkeypatch.setattr(shutil, "which", lambda name: None)
    write(job())
    with pytest.raises(AuditorError, match="no `nomad` is on PATH"):
        load([write(HCL, "web.nomad")])
    result = checked()

    assert (result.exit_status, len(result.workloads)) == (3, 1)


@pytest.mark.parametrize(
    ("name", "text", "what"),
    [
        (
            "task.json",
            '{"family": "web", "containerDefinitions": [], "volumes": []}',
            "an ECS task definition",
        ),
        ("task.json", '{"taskDefinition": {"containerDefinitions": []}}', "an ECS task definition"),
        ("web.container", "[Unit]\nDescription=x\n\n[Container]\nMemory=1g\n", "a Podman Quadlet"),
        ("web.service", "[Service]\nExecStart=/usr/bin/docker run -m 1g x\n", "a systemd unit"),
        ("unit", "# mine\r\n[Unit]\r\nAfter=x\r\n", "a systemd unit"),
        ("deploy", f"#!/usr/bin/env bash\nnomad job run - <<E\n{HCL}E\n", "a shell script"),
        ("up.sh", "set -e\ndocker run -m 1g x\n", "a shell script"),
    ],
)
def test_another_format_is_named_with_a_pointer(write, name, text, what):
    with pytest.raises(InputError, match=f"This is {what}.*`limits:`"):
        load([write(text, name)])


def test_a_broken_manifest_that_holds_a_unit_keeps_its_own_error(write):
    with pytest.raises(InputError, match="YAML"):
        load([write("apiVersion: v1\ndata:\n  unit: |\n[Unit]\nAfter=x\n", "map.yaml")])


@pytest.mark.system
def test_run_says_that_nomad_took_no_part(write, auditor, engine):
    plain = auditor("run", write(job({"MemoryMB": 64})), "--format=json").json
    capped = auditor("run", write(job({"MemoryMaxMB": 400}, {"cpu_hard_limit": True})), "--format=json").json

    assert [each["checks"][1]["verdict"] for each in plain["replicas"]] == ["enforced"] * 2
    assert (plain["exit_status"], "leaves out Nomad" in str(plain["findings"])) == (0, True)
    assert (capped["exit_status"], "its CPU and memory limit" in str(capped["findings"])) == (3, True)
