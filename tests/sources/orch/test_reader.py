import json
from pathlib import Path

import pytest

from auditor.model.resources import Limits, Requests
from auditor.model.result import InputError
from auditor.model.workload import Constraint, Port
from auditor.sources import load
from auditor.sources.documents import SourceFile, documents
from auditor.sources.orch import reader

HEAD = "name: web\nimage: busybox\nreplicas: 1\n"
# 17179869184Gi wraps to 0 in orch, which then uses its default.
STRICTER = {"memory-wraps-to-default": "range"}


def recorded(name):
    rows = map(json.loads, (Path(__file__).parents[2] / "data/orch" / name).read_text().splitlines())
    return pytest.mark.parametrize("row", list(rows), ids=lambda row: row["name"])


@pytest.fixture
def read(tmp_path):
    def read(content):
        path = tmp_path / ("service.yaml" if isinstance(content, str) else "service.json")
        path.write_bytes((content if isinstance(content, str) else json.dumps(content, indent=1)).encode())
        return load([str(path)])

    return read


def request(**spec):
    return {"spec": {"name": "web", "image": "busybox", "replicas": 1, **spec}}


def assert_refused_as(row, reading):
    with pytest.raises(InputError) as raised:
        reading()
    first = raised.value.problems[0]
    assert first.category == (STRICTER.get(row["name"]) or row["category"])
    assert first.line >= 1
    if "field" in row:
        assert first.field.endswith(row["field"])


@recorded("manifests.jsonl")
def test_deploy_files_agree_with_orch(row, read):
    if not row["ok"] or row["name"] in STRICTER:
        assert_refused_as(row, lambda: read(row["yaml"]))
        return
    (workload,) = read(row["yaml"]).workloads
    amounts = (row["cpu_millis"] * 10**6, row["memory_bytes"])
    assert (workload.name, workload.replicas) == (row["service"], row["replicas"])
    assert (workload.requests, workload.limits) == (Requests(*amounts), Limits(*amounts))
    assert workload.ports == tuple(Port(**port) for port in row["ports"])
    assert {rule.key: rule.values[0] for rule in workload.placement.constraints} == row["labels"]


@recorded("services.jsonl")
def test_service_json_agrees_with_orch(row):
    def reading():
        return reader.read_services(documents(SourceFile("s.json", row["json"].encode())))

    if not row["ok"]:
        assert_refused_as(row, reading)
        return
    (workload,) = reading().workloads
    assert (workload.name, workload.replicas) == (row["service"], row["replicas"])
    assert workload.requests == Requests(row["request_cpu_millis"] * 10**6, row["request_memory_bytes"])
    assert workload.limits == Limits(row["limit_cpu_millis"] * 10**6, row["limit_memory_bytes"])


@pytest.mark.parametrize(
    ("text", "code", "line", "fix"),
    [
        (HEAD + "resources:\n  cpu: 2.01\n", "cpu-truncated", 5, "2010m"),
        (HEAD + "resources:\n  cpu: 0.0001\n", "cpu-replaced-by-default", 5, "millicores"),
        (HEAD + "resources:\n  cpu: 250\n", "cpu-read-as-cores", 5, "250m"),
        (HEAD + "resources:\n  cpu: 5m\n", "below-docker-minimum", 5, "10m"),
        (HEAD + "resources:\n  memory: 128\n", "below-docker-minimum", 5, "6Mi"),
        (HEAD + "env:\n  A: {valu: x}\n", "field-ignored", 5, "value"),
        (HEAD + "---\nname: other\n", "document-ignored", 5, "file of its own"),
        ("name: web\nimage: busybox\n", "replicas-absent", 1, "replicas"),
        ("name: web\nimage: busybox\nreplicas: 010\n", "number-misread", 3, "leading zero"),
    ],
)
def test_slips_are_warnings_with_a_fix(read, text, code, line, fix):
    (finding,) = read(text).findings
    assert (finding.code, finding.severity, finding.line, finding.workload) == (code, "warning", line, "web")
    assert fix in finding.fix


@pytest.mark.parametrize("cpu", ["0.25", "2", "1.1", "250m", "1e-1", "64"])
def test_exact_amounts_give_no_finding(read, cpu):
    assert read(f"{HEAD}resources: {{cpu: {cpu}}}\n").findings == ()


def test_a_typo_inside_limits_erases_the_limit(read):
    declared = read(request(resource_requirements={"limits": {"cpus": 2000}}))
    (finding,) = declared.findings
    assert (finding.code, finding.severity, finding.line) == ("field-ignored", "error", 8)
    assert finding.fix == 'Write "cpu".'
    assert declared.workloads[0].limits.nano_cpus == 100_000_000


def test_a_cpu_number_of_one_is_pointed_out(read):
    declared = read(request(resource_requirements={"requests": {"cpu": 1}}))
    assert [finding.code for finding in declared.findings] == ["cpu-read-as-millicores"]


def test_all_errors_come_at_once_and_without_echoes(read):
    with pytest.raises(InputError) as raised:
        read(
            "name: web\nimage: [a]\nreplica: 1\nports:\n- container: x\nresources: {cpu: a, memory: 1.5Mi}\n"
        )
    assert [(problem.category, problem.line, problem.field) for problem in raised.value.problems] == [
        ("unknown-field", 3, "replica"),
        ("type", 2, "image"),
        ("type", 5, "ports[0].container"),
        ("quantity", 6, "resources.cpu"),
        ("quantity", 6, "resources.memory"),
    ]


@pytest.mark.parametrize(
    "content",
    [
        HEAD + "env: hunter2\n",
        HEAD + "env: [A=hunter2]\n",
        HEAD + "env: {A: {value: hunter2, secretRef: s}}\n",
        HEAD + "env:\n  A: *hunter2\n",
        HEAD + "env:\n  A: 'hunter2\n",
        request(env="hunter2"),
        request(env={"A": 2000222}),
    ],
)
def test_environment_values_are_never_quoted(read, content):
    with pytest.raises(InputError) as raised:
        read(content)
    assert "hunter2" not in str(raised.value)
    assert "2000222" not in str(raised.value)


@pytest.mark.parametrize("wrap", [lambda services: services, lambda services: {"services": services}])
def test_stored_services(read, wrap):
    stored = {"namespace": "default", "status": "active", "created_at": "2026-01-01T00:00:00Z"}
    spec = request(
        resource_requirements={"requests": {"cpu": 250}, "limits": {"cpu": 500, "memory": 1 << 28}},
        ports=[{"protocol": "udp", "container_port": 53}],
        placement_constraints=[{"key": "zone", "operator": "not_equals", "value": "a"}],
    )
    declared = read(
        wrap(
            [
                {**stored, **spec, "id": "1"},
                {**stored, **spec, "id": "2", "status": "deleted"},
                {**stored, **spec, "id": "3", "namespace": "shop"},
            ]
        )
    )
    first, second = declared.workloads
    assert [(first.name, first.service_id), (second.name, second.service_id)] == [
        ("web", "1"),
        ("shop/web", "3"),
    ]
    assert (first.limits, first.ports) == (Limits(500_000_000, 1 << 28), (Port("udp", 53, 0),))
    assert first.placement.constraints == (Constraint("zone", "not-in", ("a",)),)
    assert [finding.code for finding in declared.findings] == ["service-deleted"]
