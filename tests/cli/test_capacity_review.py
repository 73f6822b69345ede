"""What `validate`, `plan` and `quota` must not pass in silence."""

import json

import pytest
import yaml

from auditor import reports
from auditor.jobs.plan import plan
from auditor.jobs.quota import review_quota
from auditor.model.record import Policy
from auditor.model.result import InputError
from auditor.naming import listed
from auditor.reports import table
from auditor.reports.view import Cell, Lines
from auditor.sources import ReadOptions, load

APP = {"name": "app", "resources": {"limits": {"cpu": 1, "memory": "64Mi"}}}
POD = """apiVersion: v1
kind: Pod
metadata: {name: web}
spec:
  containers:
    - name: app
      resources: {limits: {cpu: 1}}
"""


def item(kind, version, spec, name="web", **metadata):
    return {"apiVersion": version, "kind": kind, "metadata": {"name": name, **metadata}, "spec": spec}


def deployment(kind="Deployment", container=APP, name="web", **spec):
    return item(kind, "apps/v1", {"template": {"spec": {"containers": [container]}}, **spec}, name)


def autoscaler(least=6, most=10, kind="Deployment", version="autoscaling/v2", **metadata):
    spec = {"scaleTargetRef": {"kind": kind, "name": "web"}, "minReplicas": least, "maxReplicas": most}
    return item("HorizontalPodAutoscaler", version, spec, **metadata)


def quota(**hard):
    return item("ResourceQuota", "v1", {"hard": hard})


def nodes(cpu, count=1, memory="4Gi"):
    return {"nodes": [{"name": f"w{number}", "cpu": cpu, "memory": memory} for number in range(count)]}


def codes(result):
    return [finding.code for finding in result.findings if finding.severity != "info"]


@pytest.fixture
def saved(tmp_path):
    def save(*documents):
        path = tmp_path / f"{len(list(tmp_path.iterdir()))}.yaml"
        path.write_text(documents[0] if isinstance(documents[0], str) else yaml.dump_all(documents))
        return [str(path)]

    return save


@pytest.fixture
def planned(saved):
    return lambda workloads, cluster, strategy="planner": plan(
        saved(*workloads), ReadOptions(), saved(cluster), strategy, Policy()
    )


@pytest.fixture
def reviewed(saved):
    return lambda candidates, state: review_quota(saved(*candidates), saved(*state))


def test_validate_counts_an_autoscalers_minimum(auditor, saved):
    outcome = auditor("validate", *saved(deployment()), *saved(autoscaler()), "--format", "json")
    assert (outcome.status, outcome.json["workloads"][0]["replicas"]) == (0, 6)
    assert outcome.json["total"]["requests"]["nano_cpus"] == 6 * 10**9
    assert "may reach 10" in outcome.json["findings"][0]["message"]


KEDA = item("ScaledObject", "keda.sh/v1alpha1", {"scaleTargetRef": {"name": "web"}, "minReplicaCount": 3})


@pytest.mark.parametrize(
    ("written", "scaler", "expected"),
    [
        (8, autoscaler(version="autoscaling/v1"), (8, 10)),
        (20, autoscaler(), (10, 10)),
        (0, autoscaler(), (0, None)),
        (0, KEDA, (3, 100)),
        (1, autoscaler(kind="StatefulSet"), (1, None)),
        (1, autoscaler(namespace="other"), (1, None)),
    ],
)
def test_the_replicas_that_an_autoscaler_settles_on(saved, written, scaler, expected):
    target = deployment(replicas=written)
    target["metadata"]["namespace"] = "shop"
    (workload,) = load(saved(target, scaler)).workloads
    assert (workload.replicas, workload.max_replicas) == expected


def test_an_autoscaler_that_is_not_applied_is_named(saved):
    vertical = item("VerticalPodAutoscaler", "autoscaling.k8s.io/v1", {})
    advisory = vertical | {"spec": {"updatePolicy": {"updateMode": "Off"}}}
    declared = load(saved(deployment(name="api"), autoscaler(), vertical, advisory))
    assert codes(declared) == ["kubernetes-kind-not-read", "autoscaler-target-missing"]


def test_an_autoscaler_that_the_server_refuses_is_bad_input(saved):
    with pytest.raises(InputError, match="minimum of 6 replicas is above its maximum of 2"):
        load(saved(deployment(), autoscaler(6, 2)))


@pytest.mark.parametrize(
    ("cpus", "most", "placed", "expected"),
    [(4, 10, 4, ["replica-unplaced"]), (8, 10, 6, ["autoscaler-max-unplaced"]), (8, 8, 6, [])],
)
def test_a_plan_places_the_minimum_and_tries_the_maximum(planned, cpus, most, placed, expected):
    result = planned([deployment(), autoscaler(6, most)], nodes(cpus))
    assert (len(result.replicas), result.nodes[0].planned, codes(result)) == (6, placed, expected)
    assert all("maximum to 8" in each.fix for each in result.findings if each.severity == "warning")


@pytest.mark.parametrize(
    ("cpus", "most", "admitted", "expected"),
    [(4, 10, 4, ["quota-exceeded"]), (8, 10, 6, ["autoscaler-max-over-quota"]), (8, 8, 6, [])],
)
@pytest.mark.parametrize("in_state", [None, "Deployment", "HorizontalPodAutoscaler"])
def test_a_quota_admits_the_minimum_and_tries_the_maximum(reviewed, in_state, cpus, most, admitted, expected):
    both = [deployment(), autoscaler(6, most)]
    state = [quota(cpu=cpus), *(each for each in both if each["kind"] == in_state)]
    result = reviewed([each for each in both if each not in state], state)
    assert (result.replicas, result.replicas_admitted, codes(result)) == (6, admitted, expected)
    assert all("maximum to 8" in each.fix for each in result.findings if each.severity == "warning")


def test_claims_bound_a_statefulsets_growth(reviewed):
    claims = [
        {"metadata": {"name": name}, "spec": {"resources": {"requests": {"storage": "1Gi"}}}} for name in "ab"
    ]
    candidates = [deployment("StatefulSet", volumeClaimTemplates=claims), autoscaler(2, 9, "StatefulSet")]
    result = reviewed(candidates, [quota(persistentvolumeclaims=9)])
    assert "room for 4 of the 9" in result.findings[0].message


def test_a_quota_cannot_check_an_autoscaler_with_no_target(reviewed):
    assert reviewed([autoscaler()], [quota(cpu=1)]).exit_status == 3


def test_orchs_autoscaler_is_tried_too(planned, saved, examples):
    scaling = {"enabled": True, "maxReplicas": 900, "targetCPUUtilization": 70}
    service = {"name": "web", "image": "busybox", "replicas": 1, "autoscaling": scaling}
    assert codes(planned([service], nodes(2))) == ["autoscaler-max-unplaced"]
    result = review_quota(saved(service), [str(examples / "quota/orch-quota.json")])
    assert codes(result) == ["autoscaler-max-over-quota"]


@pytest.mark.parametrize(
    ("limit", "strategy", "expected"),
    [
        ("cpus: 3", "planner", ["replica-unplaced"]),
        ("cpus: 3", "round-robin", ["round-robin-overbooks"]),
        ("cpus: 2", "planner", []),
        ("cpu_quota: 300000", "planner", []),
    ],
)
def test_a_cpu_limit_that_docker_refuses_has_no_node(planned, limit, strategy, expected):
    result = planned([f"services: {{web: {{image: busybox, {limit}}}}}"], nodes(2), strategy)
    assert (codes(result), result.exit_status) == (expected, 2 if expected else 0)
    assert all("lower the CPU limit" in each.fix for each in result.findings if each.severity == "error")


@pytest.mark.parametrize(("memory", "expected"), [("4Gi", ["memory-overcommitted"]), ("1Gi", [])])
def test_limits_above_a_nodes_memory_are_a_warning(planned, memory, expected):
    resources = {"requests": {"cpu": "100m", "memory": "64Mi"}, "limits": {"cpu": 3, "memory": memory}}
    result = planned([deployment(container=APP | {"resources": resources}, replicas=4)], nodes(2))
    assert (codes(result), result.exit_status) == (expected, 0)


def test_only_a_state_with_some_rule_can_pass(reviewed):
    bounds = item("LimitRange", "v1", {"limits": [{"type": "Container", "max": {"cpu": 2}}]})
    nothing = {"apiVersion": "v1", "kind": "List", "items": []}
    assert [reviewed([POD], [state]).exit_status for state in (nothing, bounds, quota(cpu=1))] == [3, 0, 0]
    assert reviewed([item("Namespace", "v1", {})], [quota(cpu=1)]).exit_status == 3


def test_the_server_sums_a_pods_fine_requests_before_it_rounds_them(reviewed, saved):
    containers = [{"name": name, "resources": {"requests": {"cpu": "0.1m"}}} for name in "ab"]
    spec = {"containers": containers, "resources": {"limits": {"cpu": 1}}}
    refusal = '"1m": must be greater than or equal to aggregate container requests of 2m'
    assert reviewed([item("Pod", "v1", spec)], [quota(cpu=1)]).message.endswith(refusal)
    with pytest.raises(InputError, match=refusal):
        load(saved(item("Pod", "v1", spec)))
    assert reviewed([deployment(template={"spec": spec})], [quota(cpu=1)]).admitted


@pytest.mark.parametrize(
    ("wanted", "reason", "counted"), [(1, "Deferred", "3"), (4, "Deferred", "4"), (4, "Infeasible", "3")]
)
def test_a_pod_level_resize_holds_the_larger_amount(reviewed, wanted, reason, counted):
    old = item(
        "Pod", "v1", {"containers": [{"name": "app"}], "resources": {"requests": {"cpu": wanted}}}, "old"
    )
    old["status"] = {
        "phase": "Running",
        "resources": {"requests": {"cpu": 2}},
        "allocatedResources": {"cpu": 3},
        "conditions": [{"type": "PodResizePending", "reason": reason}],
    }
    result = reviewed([POD], [quota(cpu=3), old])
    assert (result.quotas[0].rows[0].computed, result.admitted) == (counted, False)


def test_a_partition_keeps_its_pods(reviewed):
    small = APP | {"resources": {"limits": {"cpu": "500m"}}}
    state = [quota(cpu=4), deployment("StatefulSet", replicas=4)]
    update = deployment("StatefulSet", small, replicas=4, updateStrategy={"rollingUpdate": {"partition": 3}})
    (row,) = reviewed([update], state).quotas[0].rows
    assert (row.released, row.candidate) == ("1", "500m")


@pytest.mark.parametrize(
    ("text", "line"),
    [
        (POD.replace("cpu: 1", "cpu: 010"), 7),
        (yaml.dump(deployment(replicas=77)).replace("77", "010"), 6),
        (POD.replace("cpu: 1", "cpu: '010'"), None),
        (POD.replace("cpu: 1", "cpu: 01"), None),
    ],
)
def test_an_octal_number_is_named(saved, reviewed, text, line):
    for result in (load(saved(text)), reviewed([text], [quota(cpu=99)])):
        assert [each.line for each in result.findings if each.code == "number-misread"] == [line] * bool(line)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (POD + "  schedulingGroup: {podGroupName: a}\n", "kubernetes-unknown-field"),
        (POD + "  workloadRef: {name: a}\n", "kubernetes-unknown-field"),
        (POD + "      resourcePolicy: Strict\n", "kubernetes-unknown-field"),
        (POD.replace("{limits", "{pools: [a], limits"), "kubernetes-unknown-field"),
        (yaml.dump(deployment(replicaCount=3)), "kubernetes-size-in-doubt"),
    ],
)
def test_a_newer_field_does_not_stop_the_audit(saved, text, expected):
    declared = load(saved(text))
    assert (declared.workloads[0].limits.nano_cpus, codes(declared)) == (10**9, [expected])


def test_a_name_cannot_start_a_line_of_a_table(planned):
    cluster = {"nodes": [{"name": "w1\nOK:", "cpu": 1, "memory": "1Gi"}]}
    plan = planned([deployment(replicas=2)], cluster)
    assert "w1\n" not in table.render(plan, reports.Screen())
    view = reports.view_of(plan)
    cells = [cell for each in view.tables for row in each.rows for cell in map(reports.view.as_cell, row)]
    assert [cell.text for cell in cells].count("w1\\nOK:") == 3
    assert not any("\n" in cell.text for cell in cells)
    assert Cell("a\nb", note=Lines.of(["c\nd", "", "e"])) == Cell("a\\nb", note=Lines("c\\nd\ne"))


@pytest.mark.parametrize("tainted", [False, True])
def test_a_full_clusters_json_grows_with_its_input(auditor, saved, tainted):
    def output(count):
        cluster = nodes("500m", count)
        for node in cluster["nodes"] * tainted:
            node["taints"] = [f"only={node['name']}:NoSchedule"]
        workloads = saved(*(deployment(name=f"app{number}") for number in range(count)))
        return auditor("plan", *workloads, "--nodes", *saved(cluster), "--format", "json").stdout

    small, large = output(25), output(250)
    assert len(large) < 11 * len(small)
    assert sum(refusal["count"] for refusal in json.loads(large)["unplaced"][0]["refusals"]) == 250


def test_a_list_counts_what_it_leaves_out():
    assert [listed("abc"), listed("abc", 3, "; "), listed("abc", 3, ", ", total=9)] == [
        "a, b and c",
        "a; b; c",
        "a, b and 7 more",
    ]


@pytest.mark.parametrize(
    ("selector", "key", "placed"),
    [
        ({"matchLabels": {"app": "web"}}, "kubernetes.io/hostname", 3),
        ({"matchExpressions": [{"key": "app", "operator": "In", "values": ["web"]}]}, "zone", 2),
        ({"matchExpressions": [{"key": "app", "operator": "DoesNotExist"}]}, "zone", 4),
        ({"matchLabels": {"app": "db"}}, "zone", 4),
        ({"matchLabels": {"app": "web"}}, "rack", 4),
    ],
)
def test_replicas_that_repel_each_other_need_their_own_nodes(planned, selector, key, placed):
    rule = {
        "requiredDuringSchedulingIgnoredDuringExecution": [{"labelSelector": selector, "topologyKey": key}]
    }
    spec = {"containers": [APP], "affinity": {"podAntiAffinity": rule}}
    cluster = nodes(8, 3)
    for node, zone in zip(cluster["nodes"], "aab", strict=True):
        node["labels"] = {"zone": zone}
    web = deployment(replicas=4, template={"metadata": {"labels": {"app": "web"}}, "spec": spec})
    assert sum(node.planned for node in planned([web], cluster).nodes) == placed


def test_a_gpu_is_booked_where_the_nodes_say_what_they_have(planned):
    trainer = {"name": "app", "resources": {"limits": {"example.com/gpu": 1}}}
    ready = [{"type": "Ready", "status": "True"}]
    items = [
        item("Node", "v1", {}, name) | {"status": {"allocatable": {"cpu": 2} | gpus, "conditions": ready}}
        for name, gpus in (("plain", {}), ("gpu", {"example.com/gpu": "3"}))
    ]
    items.append(item("Pod", "v1", {"containers": [trainer], "nodeName": "gpu"}, "old"))
    web = deployment(container=trainer, replicas=3)
    result = planned([web], {"apiVersion": "v1", "kind": "List", "items": items})
    assert [replica.node for replica in result.replicas] == ["gpu", "gpu", None]
    assert (codes(result), codes(planned([web], nodes(2)))) == (["replica-unplaced"], ["rule-not-modelled"])
