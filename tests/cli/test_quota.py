import json

import pytest
import yaml

from harness.bench import quota_inputs


def computed(outcome):
    return {row["key"]: row["computed"] for row in outcome.json["quotas"][0]["rows"]}


@pytest.fixture
def big2(auditor, examples):
    return lambda state, *more, **how: auditor(
        "quota", examples / "quota/big2.yaml", "--state", state, *more, **how
    )


def test_tenant_a_refuses_big2(big2, examples):
    outcome = big2(examples / "quota/tenant-a.json", "--format", "json")
    assert (outcome.status, outcome.json["admitted"], outcome.json["replicas_admitted"]) == (2, False, 0)
    assert [list(row.values()) for row in outcome.json["quotas"][0]["rows"]] == [
        ["limits.cpu", "2", "2", "4", "1", "fits"],
        ["limits.memory", "2Gi", "2Gi", "4Gi", "1Gi", "fits"],
        ["requests.cpu", "1500m", "1500m", "2", "1", "exceeds"],
        ["requests.memory", "1536Mi", "1536Mi", "2Gi", "1Gi", "exceeds"],
    ]
    lines = big2(examples / "quota/tenant-a.json").stdout.splitlines()
    assert ["key", "used", "computed", "hard", "candidate", "verdict"] in [line.split() for line in lines]


@pytest.mark.parametrize(
    "saved",
    [
        json.dumps,
        yaml.dump,
        lambda listing: yaml.dump(listing | {"metadata": {"resourceVersion": ""}}),
        lambda listing: yaml.dump_all(listing["items"]),
        lambda listing: "\n".join(json.dumps(item, indent=2) for item in listing["items"]),
    ],
)
def test_tenant_d_is_the_same_however_it_is_piped(big2, examples, saved):
    state = saved(json.loads((examples / "quota/tenant-d.json").read_text()))
    outcome = big2("-", "--format", "json", stdin=state)
    assert (outcome.status, computed(outcome)) == (0, {"requests.cpu": "900m", "requests.memory": "512Mi"})


def test_a_mistake_in_a_listing_has_its_line(big2, examples):
    state = "{}\n".format(json.dumps({"apiVersion": "v1", "kind": "List", "items": []}))
    state += (examples / "quota/tenant-d.json").read_text().replace("900m", "900x")
    (error,) = big2("-", "--format", "json", stdin=state).json["errors"]
    assert error["category"] == "quantity"
    assert "900x" in state.splitlines()[error["line"] - 1]


def test_the_output_of_a_failed_kubectl_is_no_pass(big2):
    outcome = big2("-", stdin="")
    assert outcome.status == 1
    assert "The state is empty" in outcome.stderr


def test_the_examples_do_what_they_say(auditor, examples):
    partly = auditor("quota", "kubernetes/atlas.yaml", "--state", "quota/namespace.yaml", cwd=examples)
    assert partly.status == 2
    assert "4 of 5 replicas" in partly.stdout
    orch = auditor(
        "quota", "atlas.yaml", "--state", "quota/orch-quota.json", "--format", "json", cwd=examples
    )
    assert "quota exceeded for cpu_millicores" in orch.json["message"]


def test_the_benchmark_s_input_is_consistent(auditor, tmp_path):
    outcome = auditor(*quota_inputs.write(tmp_path, 100), "--format", "json")
    assert outcome.json["replicas_admitted"] == 10
    assert [finding["code"] for finding in outcome.json["findings"]] == ["quota-exceeded"]
