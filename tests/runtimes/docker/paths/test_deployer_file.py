from types import SimpleNamespace

import msgspec
import pytest

from auditor.jobs.run import layout
from auditor.model.host import Endpoint, Host
from auditor.model.result import InputError
from auditor.runtimes.docker.paths.deployer_file import filled_in, read_deployer
from auditor.runtimes.docker.paths.manifests import MANIFESTS, Subject
from auditor.runtimes.docker.paths.services import services_of
from auditor.sources import load


@pytest.mark.parametrize(
    ("text", "line", "words"),
    [
        ("deploy: [sh]\n", 1, "teardown is required"),
        ("deploy: sh -c up\nteardown: [sh]\n", 1, "Expected `array`"),
        ("deploy: [sh]\nteardown: []\n", 2, "length >= 1"),
        ("deploy: [sh]\nteardown: [./absent.sh]\n", 2, "not a program"),
        ("deploy: [sh --token abc]\nteardown: [sh]\n", 1, "an item of its own"),
        ("deploy:\n- sh\n- '{manifets}'\nteardown: [sh]\n", 3, "Did you mean {manifest}?"),
        ("deploy: [sh]\nteardown: [sh]\nmanifests: orch\n", 3, "manifest"),
        ('deploy: [sh, "a\\0"]\nteardown: [sh]\n', 1, "deploy[1]"),
    ],
)
def test_a_mistake_is_named_with_its_line(tmp_path, text, line, words):
    (tmp_path / "deployer.yaml").write_text(text)

    with pytest.raises(InputError) as refused:
        read_deployer(str(tmp_path / "deployer.yaml"))

    [problem] = refused.value.problems
    assert problem.line == line
    assert words in problem.message
    assert "abc" not in problem.message


def test_a_file_saved_on_windows_reads_the_same(tmp_path):
    (tmp_path / "é.yaml").write_bytes(b"\xef\xbb\xbfdeploy: [sh, -c, 3]\r\nteardown: [sh] # none\r\n")

    file = read_deployer(str(tmp_path / "é.yaml"))

    assert (file.name, file.deploy, file.directory) == ("é.yaml", ("sh", "-c", "3"), str(tmp_path))


def test_only_our_own_placeholders_are_filled_in():
    arguments = ["--name={name}-1", "${name}", "{{name}}", "{{.ID}}", "{print}", "{label}"]

    filled = filled_in(arguments, {"name": "a", "label": "{name}"})

    assert filled == ("--name=a-1", "${name}", "{{name}}", "{{.ID}}", "{print}", "{name}")


@pytest.mark.parametrize("dialect", ["orch", "kubernetes"])
def test_a_manifest_declares_what_the_workload_does(examples, tmp_path, dialect):
    [workload] = load([str(examples / "atlas.yaml")]).workloads
    placed = layout.placed([workload], None, Host(endpoint=Endpoint("unix://")), None)
    [service] = services_of(layout.planned_by_path({"command": [workload]}, placed, publish=False)["command"])
    lab = SimpleNamespace(labels={"auditor.run": "1"}, image_reference="busybox")
    manifest = MANIFESTS[dialect](Subject(lab, "auditor-1", service, None))
    (tmp_path / "manifest.yaml").write_bytes(msgspec.json.encode(manifest))

    [stand_in] = load([str(tmp_path / "manifest.yaml")]).workloads

    assert (stand_in.dialect, stand_in.replicas) == (dialect, 3)
    assert (stand_in.limits, stand_in.requests) == (workload.limits, workload.requests)
