import pytest

from auditor.jobs.quota import review_quota
from harness.differential import Answer, disagreements
from harness.quota_cases import case

REFUSAL = (
    'pods "big2" is forbidden: exceeded quota: compute-quota, requested: requests.cpu=1,requests.memory=1Gi, '
    "used: requests.cpu=1500m,requests.memory=1536Mi, limited: requests.cpu=2,requests.memory=2Gi"
)


@pytest.mark.parametrize(
    ("refusals", "pods", "expected"),
    [([REFUSAL], 0, 0), ([REFUSAL.replace("1500m", "1400m")], 0, 1), ([REFUSAL], 1, 1), ([], 1, 2)],
)
def test_the_comparison_sees_a_difference(examples, refusals, pods, expected):
    review = review_quota([str(examples / "quota/big2.yaml")], [str(examples / "quota/tenant-a.json")])
    used = {quota.name: {row.key: row.used for row in quota.rows} for quota in review.quotas}
    answer = Answer(refusals=[refusals], pods=pods, used_after=used)
    assert len(list(disagreements(review, answer))) == expected


def test_a_seed_decides_the_cases():
    assert case(7, 3) == case(7, 3) != case(8, 3)
