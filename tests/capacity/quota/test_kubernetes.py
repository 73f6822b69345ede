import pytest

from auditor.model.result import InputError, UsageError


def item(kind, name, version="v1", namespace=None, **body):
    return {"apiVersion": version, "kind": kind, "metadata": {"name": name, "namespace": namespace}} | body


def spec(cpu, **extra):
    return {"containers": [{"name": "app", "resources": {"requests": {"cpu": cpu}}}]} | extra


def pod(name, cpu, namespace=None, **extra):
    return item("Pod", name, namespace=namespace, spec=spec(cpu, **extra))


def running(name, cpu, owner=("ReplicaSet", "web-5d8f"), **extra):
    stored = pod(name, cpu, **extra) | {"status": {"phase": "Running"}}
    stored["metadata"]["ownerReferences"] = [{"kind": owner[0], "name": owner[1]}]
    return stored


def controller(cpu, kind="Deployment", **fields):
    return item(
        kind,
        "web",
        "batch/v1" if kind == "Job" else "apps/v1",
        spec={"template": {"spec": spec(cpu)}} | fields,
    )


def quota(hard, used=None, namespace=None):
    return item(
        "ResourceQuota",
        "q",
        namespace=namespace,
        spec={"hard": hard},
        status=used and {"hard": hard, "used": used},
    )


def rolling(surge, unavailable):
    return {"rollingUpdate": {"maxSurge": surge, "maxUnavailable": unavailable}}


def codes(result):
    return [finding.code for finding in result.findings if finding.severity != "info"]


CLAIM = {"metadata": {"name": "data"}, "spec": {"resources": {"requests": {"storage": "10Gi"}}}}
FOUR_RUNNING = [quota({"cpu": "4"}, {"cpu": "4"}), *(running(f"web-5d8f-{number}", 1) for number in range(4))]


def test_candidates_add_up_and_a_refused_one_takes_nothing(review):
    result = review([pod("a", "600m"), pod("b", "600m"), pod("c", "400m")], [quota({"cpu": 1})])
    assert [each.replicas_admitted for each in result.candidates] == [1, 0, 1]
    assert result.message.endswith("requested: cpu=600m, used: cpu=600m, limited: cpu=1")
    assert (result.quotas[0].rows[0].candidate, result.exit_status) == ("1600m", 2)


@pytest.mark.parametrize(
    ("hard", "strategy", "warning"),
    [
        (5, None, None),
        (4, None, "room for 0 of the 1 extra pods"),
        (5, rolling("50%", 1), "be slowed"),
        (4, rolling(1, 0), "stall"),
        (4, rolling(0, 1), None),
        (4, {"type": "Recreate"}, None),
    ],
)
def test_a_surge_that_would_not_fit_is_a_warning(review, hard, strategy, warning):
    result = review([controller(1, replicas=4, strategy=strategy)], [quota({"cpu": hard})])
    assert (result.admitted, result.exit_status, codes(result)) == (
        True,
        0,
        ["quota-surge"] if warning else [],
    )
    assert (warning or "") in result.findings[0].message


@pytest.mark.parametrize(
    ("cpu", "replicas", "strategy", "admitted"),
    [
        (1, 4, None, 4),
        (1, 5, None, 4),
        (1, 2, None, 2),
        ("500m", 4, None, 4),
        ("500m", 4, rolling(1, 0), 0),
        (2, 4, {"type": "Recreate"}, 2),
    ],
)
def test_an_update_replaces_the_pods_that_run(review, cpu, replicas, strategy, admitted):
    result = review([controller(cpu, replicas=replicas, strategy=strategy)], FOUR_RUNNING)
    assert (result.replicas_admitted, result.admitted) == (admitted, admitted == replicas)


def test_a_manifest_frees_nothing_that_the_server_has_counted(review):
    state = [quota({"cpu": "4"}, {"cpu": "4"}), controller(1, replicas=4)]
    assert review([controller(1, replicas=4)], state).replicas_admitted == 0


def test_a_workload_in_git_counts_as_its_pods_with_their_defaults(review):
    defaults = item("LimitRange", "d", spec={"limits": [{"type": "Container", "default": {"memory": "1Gi"}}]})
    result = review([pod("a", 1)], [quota({"cpu": 4, "memory": "3Gi"}), defaults, controller(1, replicas=3)])
    assert [(row.computed, row.verdict) for row in result.quotas[0].rows] == [
        ("3", "fits"),
        ("3Gi", "exceeds"),
    ]


def test_a_quota_among_the_candidates_sets_new_limits_and_keeps_what_is_used(review):
    state = [quota({"cpu": 4}, {"cpu": 4})]
    assert review([quota({"cpu": 5}), pod("a", 1)], state).admitted
    assert not review([quota({"cpu": 5}), pod("a", 2)], state).admitted


def test_a_stateful_set_that_grows_claims_only_for_its_new_pods(review):
    state = [quota({"requests.storage": "35Gi"}, {"requests.storage": "20Gi"})]
    state += [running(f"web-{number}", 1, ("StatefulSet", "web")) for number in range(2)]
    result = review([controller(1, "StatefulSet", replicas=4, volumeClaimTemplates=[CLAIM])], state)
    assert result.replicas_admitted == 3
    assert result.message.startswith('persistentvolumeclaims "data-web-3" is forbidden')


def test_an_ephemeral_volume_is_a_claim(review):
    volumes = [{"name": "scratch", "ephemeral": {"volumeClaimTemplate": CLAIM}}]
    result = review([pod("a", 1, volumes=volumes)], [quota({"requests.storage": "5Gi"})])
    assert result.message.startswith('persistentvolumeclaims "a-scratch" is forbidden')


def test_the_default_storage_class_must_be_known(review):
    claim = item("PersistentVolumeClaim", "data", spec=CLAIM["spec"])
    state = [quota({"fast.storageclass.storage.k8s.io/requests.storage": "5Gi"})]
    assert review([claim], state).exit_status == 3
    fast = item("StorageClass", "fast", "storage.k8s.io/v1")
    fast["metadata"]["annotations"] = {"storageclass.kubernetes.io/is-default-class": "true"}
    assert codes(review([claim], [*state, fast])) == ["quota-exceeded"]


@pytest.mark.parametrize(
    ("candidate", "key"),
    [
        (item("Secret", "a"), "secrets"),
        (item("NetworkPolicy", "a", "networking.k8s.io/v1"), "count/networkpolicies.networking.k8s.io"),
        (item("Gateway", "a", "example.com/v1"), "count/gateways.example.com"),
        (item("Service", "a", spec={"type": "LoadBalancer", "ports": [{"port": 80}]}), "services.nodeports"),
    ],
)
def test_an_object_counts_unless_it_is_there_already(review, candidate, key):
    state = [quota({key: 1}, {key: 1})]
    assert f"requested: {key}=1" in review([candidate], state).message
    stored = candidate | {"metadata": {"name": "a", "uid": "1"}}
    assert review([candidate], [*state, stored]).admitted


def test_a_daemon_set_needs_the_nodes(review):
    daemon, state = controller(1, "DaemonSet"), [quota({"cpu": 2})]
    assert review([daemon], state).exit_status == 3
    result = review([daemon], [*state, *(item("Node", name) for name in "abc")])
    assert (result.replicas, result.replicas_admitted) == (3, 2)


def test_a_class_that_a_running_pod_uses_exists(review):
    classes = {"priorityClassName": "high", "runtimeClassName": "kata"}
    state = [quota({"cpu": 9}), running("old", 1, overhead={"cpu": "250m"}, **classes)]
    result = review([pod("a", 1, **classes)], state)
    assert (result.admitted, result.quotas[0].rows[0].candidate) == (True, "1250m")


def test_each_namespace_has_its_own_quota(review):
    state = [quota({"cpu": 1}, namespace="small"), quota({"cpu": 9}, namespace="large")]
    result = review([pod("a", 2, "small"), pod("b", 2)], state, namespace="large")
    assert [(each.namespace, each.replicas_admitted) for each in result.candidates] == [
        ("small", 0),
        ("large", 1),
    ]
    with pytest.raises(UsageError, match="--namespace"):
        review([pod("b", 2)], state)
    elsewhere = review([pod("a", 2, "other")], state)
    assert (elsewhere.exit_status, codes(elsewhere)) == (3, ["quota-wrong-namespace"])


@pytest.mark.parametrize(
    ("candidate", "category"),
    [(controller("6E", replicas=2), "range"), (controller(1, replicas=2**31 - 1), "limit")],
)
def test_absurd_totals_are_bad_input(review, candidate, category):
    with pytest.raises(InputError) as raised:
        review([candidate], [quota({"cpu": 1})])
    assert raised.value.problems[0].category == category


def test_a_new_image_starts_a_rollout_though_the_size_is_the_same(review):
    candidate = controller(1, replicas=4, strategy=rolling(1, 0))
    assert codes(review([candidate], FOUR_RUNNING)) == ["quota-surge"]
    candidate["spec"]["template"]["spec"]["containers"][0]["image"] = "web:2"
    assert "stalls with 4 old pods left" in review([candidate], FOUR_RUNNING).findings[0].message


def test_containers_that_a_webhook_may_add_are_pointed_out(review):
    state = [quota({"cpu": 9}), running("web-5d8f-0", 1, initContainers=[{"name": "mesh"}])]
    assert codes(review([controller(1)], state)) == ["quota-injected-containers"]
