import json
from datetime import datetime
from pathlib import Path

import pytest

from auditor.model.result import InputError
from auditor.units.kubernetes import Quantity

DATA = Path(__file__).parent.parent.parent / "data/kubernetes"
# Each has an amount past 2^63-1, which is refused and never capped.
OUT_OF_RANGE = ("sum-beyond-int64", "binary-capped-fits")


def rows(name):
    found = map(json.loads, (DATA / name).read_text().splitlines())
    return {row["name"]: row for row in found}


PODS, WORKLOADS = rows("quota-cases.jsonl"), rows("workload-cases.jsonl")
SPECIAL = (*OUT_OF_RANGE, "stale-quota-without-status", "lr-two-conflicting-defaults", "no-quota")


def run(review, row):
    return review(
        [row["candidate"]], row["state"], now=datetime.fromisoformat(row.get("now", "2027-01-01T00:00Z"))
    )


@pytest.mark.parametrize("name", [name for name in PODS if name not in SPECIAL])
def test_pod(review, name):
    row = PODS[name]
    result = run(review, row)
    assert (result.admitted, result.exit_status) == (row["admitted"], 0 if row["admitted"] else 2)
    assert result.message in (row["message"], *row.get("other_messages", ()))
    for quota in result.quotas:
        if f"exceeded quota: {quota.name}," in row["message"]:
            assert [each.key for each in quota.rows if each.verdict == "exceeds"] == row["exceeded"]
        for each in filter(lambda each: each.used, quota.rows):
            assert each.computed == each.used or row.get("status_stale")
            if row["admitted"]:
                after = Quantity.parse(each.used) + Quantity.parse(each.candidate)
                assert after == Quantity.parse(row["used_after"][quota.name][each.key])
                assert each.verdict == "fits"


@pytest.mark.parametrize("name", WORKLOADS)
def test_workload(review, name):
    row = WORKLOADS[name]
    result = run(review, row)
    assert result.replicas_admitted == row["pods_admitted"]
    assert result.admitted == (not row["message"])
    assert result.message.partition(" is forbidden: ")[2] == row["message"].partition(" is forbidden: ")[2]
    assert set(row["exceeded"]) <= {each.key for each in result.quotas[0].rows if each.verdict == "exceeds"}


@pytest.mark.parametrize("name", OUT_OF_RANGE)
def test_an_amount_out_of_range_is_bad_input(review, name):
    with pytest.raises(InputError) as raised:
        run(review, PODS[name])
    assert raised.value.problems[0].category == "range"


def test_a_state_with_no_rule_is_no_pass(review):
    result = run(review, PODS["no-quota"])
    assert (result.admitted, result.exit_status) == (True, 3)
    assert "quota-nothing-checked" in [finding.code for finding in result.findings]


def test_a_quota_with_no_status_is_judged_on_its_spec(review):
    result = run(review, PODS["stale-quota-without-status"])
    assert not result.admitted
    assert [(row.used, row.computed, row.hard) for row in result.quotas[0].rows] == [(None, "0", "1")]


@pytest.mark.parametrize(
    ("name", "code"),
    [
        ("lr-two-conflicting-defaults", "quota-defaults-conflict"),
        ("stale-used-lower-than-pods", "quota-used-differs"),
        ("stale-status-hard-beats-spec-hard", "quota-status-stale"),
        ("extended-limits-key-is-inert", "quota-key-inert"),
    ],
)
def test_a_doubtful_state_is_pointed_out(review, name, code):
    assert code in [
        finding.code for finding in run(review, PODS[name]).findings if finding.severity == "warning"
    ]
