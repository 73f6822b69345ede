import subprocess
import sys

import pytest

HEAD = "name: web\nimage: busybox\n"


def test_atlas(auditor, examples):
    outcome = auditor("validate", examples / "atlas.yaml")
    assert outcome.status == 0
    assert all(text in outcome.stdout for text in ("atlas-api", "250m", "128Mi", "750m", "384Mi"))


def test_the_broken_atlas_files_fail_in_four_ways(auditor, examples):
    files = [examples / f"atlas-invalid-{name}.yaml" for name in ("cpu", "memory", "port", "field")]
    outcome = auditor("validate", *files, "--format", "json")
    assert outcome.status == 1
    assert [(error["category"], error["line"], error["field"]) for error in outcome.json["errors"]] == [
        ("quantity", 8, "resources.cpu"),
        ("quantity", 9, "resources.memory"),
        ("range", 5, "ports[0].container"),
        ("unknown-field", 3, "replica"),
    ]
    assert all(text in outcome.stderr for text in ("bananas", "1.5Mi", "70000", "Did you mean 'replicas'?"))


@pytest.mark.parametrize(("memory", "total"), [("64Mi", 335_544_320), ("64M", 320_000_000)])
def test_budget(auditor, memory, total):
    text = f"{HEAD}replicas: 5\nresources: {{cpu: 0.4, memory: {memory}}}\n"
    budget = auditor("validate", "-", "--format", "json", stdin=text).json["workloads"][0]["budget"]
    amounts = {"nano_cpus": 2_000_000_000, "memory_bytes": total}
    assert budget == {"requests": amounts, "limits": amounts | {"pids": None}}


def test_one_unlimited_replica_leaves_the_total_unlimited(auditor, examples):
    pod = "apiVersion: v1\nkind: Pod\nmetadata: {name: p}\nspec:\n  containers:\n  - name: c\n    image: a\n"
    pod += "    resources: {limits: {cpu: 1}}\n"
    total = auditor("validate", examples / "atlas.yaml", "-", "--format", "json", stdin=pod).json["total"]
    assert total["requests"] == {"nano_cpus": 1_750_000_000, "memory_bytes": 384 << 20}
    assert total["limits"] == {"nano_cpus": 1_750_000_000, "memory_bytes": None, "pids": None}


def test_the_total_adds_the_limits_that_there_are_and_counts_the_rest(auditor):
    pod = "---\napiVersion: v1\nkind: Pod\nmetadata: {name: %s}\n"
    pod += "spec: {containers: [{name: c, image: a%s}]}\n"
    text = pod % ("a", ", resources: {limits: {memory: 1Gi}}") + pod % ("b", "")
    table = auditor("validate", "-", stdin=text, COLUMNS="200").stdout
    assert "1Gi, and 1 without a limit" in next(line for line in table.splitlines() if "Total" in line)


def test_a_warning_fails_only_on_request(auditor):
    statuses = [auditor("validate", "-", *more, stdin=HEAD).status for more in ([], ["--fail-on", "warning"])]
    assert statuses == [0, 2]


def test_only_the_dialect_in_use_is_imported(examples):
    arguments = ["-X", "importtime", "-m", "auditor", "validate", examples / "atlas.yaml", "--format", "json"]
    imported = subprocess.run([sys.executable, *arguments], capture_output=True, text=True, check=True).stderr
    assert "auditor.sources.orch.reader" in imported
    assert not any(
        name in imported for name in ("compose.reader", "sources.kubernetes", " rich", " docker\n")
    )


@pytest.mark.system
def test_the_erased_limits_example(auditor, examples):
    outcome = auditor("validate", examples / "erased-limits", "--format", "json")
    assert outcome.status == 2
    assert [(found["code"], found["workload"], found["line"]) for found in outcome.json["findings"]] == [
        ("limit-erased", "web", 12),
        ("limit-erased", "worker", 16),
    ]


def test_the_service_json_example(auditor, examples):
    (atlas,) = auditor("validate", examples / "atlas-service.json", "--format", "json").json["workloads"]
    assert (atlas["requests"]["nano_cpus"], atlas["limits"]["nano_cpus"]) == (250_000_000, 500_000_000)


def test_no_workload_is_no_pass(auditor, examples):
    text = "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: a}\n"
    for command in (["validate"], ["plan", "--nodes", examples / "nodes.yaml"]):
        outcome = auditor(*command, "-", "--format", "json", stdin=text)
        assert (outcome.status, outcome.json["findings"][0]["code"]) == (3, "no-workloads")


def test_many_workloads_are_summed_by_folder_and_no_finding_is_left_out(auditor, tmp_path):
    for number in range(30):
        (folder := tmp_path / f"team-{number % 25}").mkdir(exist_ok=True)
        memory = ", memory: 64Mi" if number % 2 else ""
        text = f"apiVersion: v1\nkind: Pod\nmetadata: {{name: app-{number}}}\nspec:\n  containers:\n"
        text += f"  - {{name: c, image: a, resources: {{limits: {{cpu: 1{memory}}}}}}}\n"
        (folder / f"{number}.yaml").write_text(text)

    summed = auditor("validate", tmp_path).stdout
    rows = [" ".join(line.split()) for line in summed.splitlines()]
    assert "app-" not in summed
    assert any(row.startswith("6 others 6 6 CPU 6 CPU") for row in rows)
    assert any(row.startswith("Total 30 30 CPU 30 CPU") for row in rows)
    assert auditor("validate", tmp_path, "--all").stdout.count("app-") == 60
    failed = auditor("validate", tmp_path, "--require=memory")
    assert failed.status == 2
    assert all(f"app-{number}/c:" in failed.stdout for number in range(0, 30, 2))
