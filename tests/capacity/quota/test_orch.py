import json

import pytest

from auditor.jobs.quota import review_quota
from auditor.model.result import InputError

API = """name: api
image: api
replicas: 2
resources: {cpu: 250m}
ports: [{container: 80, public: 80}, {container: 81}]
"""


def stored(name, status="active", namespace="shop", replicas=3):
    return {
        "id": name,
        "namespace": namespace,
        "status": status,
        "spec": {"name": name, "image": "x", "replicas": replicas},
    }


@pytest.fixture
def review(tmp_path):
    def run(*state):
        (tmp_path / "api.yaml").write_text(API)
        (tmp_path / "state.json").write_text("\n".join(map(json.dumps, state)))
        return review_quota([str(tmp_path / "api.yaml")], [str(tmp_path / "state.json")])

    return run


@pytest.mark.parametrize(("used", "admitted"), [(500, 2), (501, 0)])
def test_a_service_gets_in_whole_or_not_at_all(review, used, admitted):
    quota = {"namespace": "shop", "max_replicas": 0, "max_cpu_millicores": 1000, "max_public_ports": 1}
    result = review({"quota": quota, "usage": {"cpu_millicores": used}})
    assert [(row.key, row.candidate) for row in result.quotas[0].rows] == [
        ("cpu_millicores", "500"),
        ("public_ports", "1"),
    ]
    assert (result.replicas_admitted, result.exit_status) == (admitted, 0 if admitted else 2)


def test_the_first_breach_is_named_even_if_the_service_adds_nothing_to_it(review):
    result = review({"quota": {"namespace": "shop", "max_secrets": 1}, "usage": {"secrets": 2}})
    assert result.message == 'namespace "shop" quota exceeded for secrets: limit 1, used 2, requested 2'


def test_use_is_computed_from_the_namespace_s_services_that_are_not_yet_deleted(review):
    services = [stored("a"), stored("b", "deleting"), stored("c", "deleted"), stored("d", namespace="other")]
    result = review({"namespace": "shop", "max_replicas": 7}, services)
    assert [(row.used, row.computed, row.verdict) for row in result.quotas[0].rows] == [
        (None, "6", "exceeds")
    ]


def test_a_service_of_the_same_name_is_replaced(review):
    result = review(
        {"quota": {"namespace": "shop", "max_replicas": 4}, "usage": {"replicas": 4}}, [stored("api")]
    )
    assert (result.admitted, result.quotas[0].rows[0].released) == (True, "3")
    assert [finding.code for finding in result.findings] == ["quota-used-differs"]


@pytest.mark.parametrize(
    ("state", "category"),
    [
        ({"max_cpu": 1}, "unknown-field"),
        ({"quota": {"max_replicas": -1}}, "range"),
        ([stored("a")], "required"),
        ({"apiVersion": "v1", "kind": "List", "items": []}, "type"),
    ],
)
def test_a_bad_state_is_refused(review, state, category):
    with pytest.raises(InputError) as raised:
        review(state)
    assert raised.value.problems[0].category == category


def test_every_listing_of_a_piped_candidate_counts(tmp_path):
    (tmp_path / "new.json").write_text("\n".join(json.dumps([stored(name)]) for name in "ab"))
    (tmp_path / "quota.json").write_text(json.dumps({"namespace": "shop", "max_replicas": 5}))
    result = review_quota([str(tmp_path / "new.json")], [str(tmp_path / "quota.json")])
    assert (result.admitted, result.replicas_admitted) == (False, 3)
