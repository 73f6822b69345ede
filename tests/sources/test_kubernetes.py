import json

import pytest
import yaml

from auditor.model.resources import Limits, Requests
from auditor.model.result import InputError
from auditor.model.workload import Constraint, Port, Toleration
from auditor.sources import load

MI = 1 << 20
SPEC = {"containers": [{"name": "app", "resources": {"limits": {"cpu": "250m", "memory": "128M"}}}]}
POD = "apiVersion: v1\nkind: Pod\nmetadata: {name: web}\nspec:\n"
APP = f"{POD}  containers:\n  - name: app\n"


@pytest.fixture
def read(tmp_path):
    def run(*documents):
        text = "\n---\n".join(each if isinstance(each, str) else yaml.dump(each) for each in documents)
        (tmp_path / "input.yaml").write_text(text)
        return load([str(tmp_path / "input.yaml")])

    return run


def item(kind, name="web", namespace=None, pod=SPEC, **fields):
    version = {"Pod": "v1", "Job": "batch/v1", "CronJob": "batch/v1"}.get(kind, "apps/v1")
    spec = pod if kind == "Pod" else {"template": {"spec": pod}} | fields
    spec = {"jobTemplate": {"spec": spec}} if kind == "CronJob" else spec
    return {
        "apiVersion": version,
        "kind": kind,
        "metadata": {"name": name, "namespace": namespace},
        "spec": spec,
    }


@pytest.mark.parametrize(
    ("kind", "fields", "replicas"),
    [
        ("Pod", {}, 1),
        ("Deployment", {}, 1),
        ("StatefulSet", {"replicas": 3.0}, 3),
        ("ReplicaSet", {"replicas": 0}, 0),
        ("DaemonSet", {}, 1),
        ("Job", {"parallelism": 5, "completions": 2}, 2),
        ("CronJob", {"parallelism": 4}, 4),
    ],
)
def test_each_kind_in_yaml_and_in_a_json_list(read, kind, fields, replicas):
    listing = json.dumps({"apiVersion": "v1", "kind": "List", "items": [item(kind, **fields)]})
    for document in (item(kind, **fields), listing):
        (workload,) = read(document).workloads
        assert (workload.name, workload.replicas) == ("web", replicas)
        assert workload.requests == Requests(250_000_000, 128_000_000)
        assert workload.limits == Limits(250_000_000, 128_000_000)


def test_the_effective_request_and_each_container_s_own_limits(examples):
    (workload,) = load([str(examples / "kubernetes/atlas.yaml")]).workloads
    assert workload.requests == Requests(450_000_000, 160 * MI)
    assert [(each.name, each.resources.memory_bytes) for each in workload.containers] == [
        ("proxy", 32 * MI),
        ("migrate", 128 * MI),
        ("app", 128 * MI),
    ]


def test_one_container_without_a_limit_leaves_the_pod_without_one(read):
    two = {"containers": [*SPEC["containers"], {"name": "other"}]}
    assert read(item("Pod", pod=two)).workloads[0].limits == Limits()
    capped = two | {"resources": {"limits": {"cpu": 2}}, "overhead": {"cpu": "100m", "memory": "1M"}}
    (workload,) = read(item("Pod", pod=capped)).workloads
    assert (workload.requests, workload.limits) == (Requests(350_000_000, 129_000_000), Limits(2_100_000_000))
    assert workload.containers[1].resources.nano_cpus is None
    assert workload.containers[1].not_tried == ("spec.resources.limits.cpu",)


def test_names_are_qualified_only_where_they_clash(read):
    declared = read(
        item("Pod", "a"), item("Pod", "b", "x"), item("Pod", "b", "z"), item("Pod", "c"), item("Job", "c")
    )
    assert [workload.name for workload in declared.workloads] == ["a", "x/b", "z/b", "pod/c", "job/c"]


def test_a_deployment_listed_with_its_pods_counts_once(read):
    pod = item("Pod", "web-5d8f-x")
    pod["metadata"]["ownerReferences"] = [{"kind": "ReplicaSet", "name": "web-5d8f"}]
    assert [workload.name for workload in read(item("Deployment"), pod).workloads] == ["web"]


def test_only_host_ports_are_ports(read):
    ports = "    ports:\n    - {containerPort: 80}\n"
    ports += "    - {containerPort: 53, hostPort: 53, protocol: UDP, hostIP: 127.0.0.1}\n"
    udp = Port("udp", 53, 53, host_ip="127.0.0.1")
    assert read(APP + ports).workloads[0].ports == (udp,)
    assert read(APP + ports + "  hostNetwork: yes").workloads[0].ports == (Port("tcp", 80, 80), udp)


def test_placement(read):
    required = "requiredDuringSchedulingIgnoredDuringExecution"
    terms = [{"matchExpressions": [{"key": "zone", "operator": "NotIn", "values": ["a"]}]}]
    pod = {
        "containers": [{"name": "app", "resources": {"limits": {"example.com/gpu": 1}}}],
        "nodeSelector": {"role": "worker"},
        "tolerations": [{"operator": "Exists"}, {"key": "gpu", "effect": "NoSchedule"}],
        "affinity": {
            "nodeAffinity": {required: {"nodeSelectorTerms": terms}},
            "podAntiAffinity": {required: [{}]},
        },
    }
    rules = read(item("DaemonSet", pod=pod)).workloads[0].placement
    assert rules.every_node
    assert rules.constraints == (Constraint("role", "in", ("worker",)),)
    assert rules.any_of == ((Constraint("zone", "not-in", ("a",)),),)
    assert rules.tolerations[:2] == (Toleration(), Toleration("gpu", "", "NoSchedule"))
    assert Toleration("node.kubernetes.io/unschedulable", effect="NoSchedule") in rules.tolerations
    assert rules.not_modelled == ("affinity.podAntiAffinity",)
    assert [name for name, _ in rules.other_requests] == ["example.com/gpu"]


@pytest.mark.parametrize(
    ("text", "category", "line", "words"),
    [
        (APP + "    resources: {limits: {memory: 1GB}}", "quantity", 7, "'1GB'"),
        (APP + "    resources: {limits: {memory: 16Ei}}", "range", 7, "2^63-1"),
        (APP + "    resources: {limits: {cpu: -1}}", "range", 7, "greater than or equal to 0"),
        (APP + "    resources: {limits: {cpus: 1}}", "unknown-field", 7, "Did you mean 'cpu'?"),
        (APP + "    resources: {limit: {cpu: 1}}", "unknown-field", 7, "Did you mean 'limits'?"),
        (APP + "    resources:\n    limits: {cpu: 1}", "unknown-field", 8, "indentation"),
        (
            APP + "    resources: {requests: {cpu: 2}, limits: {cpu: 1}}",
            "request-over-limit",
            7,
            "cpu limit of 1",
        ),
        (APP + "    ports: [{containerPort: 70000}]", "range", 7, "70000"),
        (APP + "    ports: [{containerPort: '80'}]", "type", 7, '"80"'),
        (APP + "    ports: [{containerPort: 80, protocol: tcp}]", "value", 7, "TCP, UDP, SCTP"),
        (APP + "  nodeSelector: {gpu: yes}", "type", 7, "Quote it"),
        (POD + "  containers: []", "required", 5, "at least one"),
        (POD + "  container: [{name: app}]", "unknown-field", 5, "Did you mean 'containers'?"),
        (APP.replace("Pod", "pod"), "value", 2, "Did you mean 'Pod'?"),
        (APP.replace("Pod", "Deployment"), "value", 1, "Write apps/v1"),
        (APP.replace("Pod", "Workload"), "value", 2, "no kind"),
        (APP.replace("v1", "core/v1"), "value", 1, "Write v1"),
        (APP.replace("name: web", ""), "required", 3, "metadata.name"),
        (f"{APP}---\n{APP}", "duplicate-name", 10, "input.yaml:1"),
    ],
)
def test_a_mistake_has_its_category_and_line(read, text, category, line, words):
    with pytest.raises(InputError) as raised:
        read(text)
    (problem,) = raised.value.problems
    assert (problem.category, problem.line) == (category, line)
    assert words in problem.message


def test_all_mistakes_come_at_once_and_quote_no_environment(read):
    first = APP + "    env: [{name: A, value: hunter2}]\n    resources: {limits: {cpu: x, memory: y}}"
    with pytest.raises(InputError) as raised:
        read(first, item("Deployment", replica=2))
    assert [problem.category for problem in raised.value.problems] == [
        "quantity",
        "quantity",
        "unknown-field",
    ]
    assert "hunter2" not in str(raised.value)


@pytest.mark.parametrize(
    ("text", "code", "severity", "limits"),
    [
        ("resources: {limits: {memory: 128m}}", "kubernetes-millibytes", "warning", Limits(None, 1)),
        ("resources: {limits: {cpu: 250}}", "kubernetes-many-cores", "warning", Limits(250 * 10**9)),
        ("resources: {limits: {cpu: 0}}", "kubernetes-zero-limit", "warning", Limits()),
        ("resources: {requests: {memory: 1Gi}, limits: {memory: }}", "limit-erased", "error", Limits()),
        (
            "<<: {resources: {limits: {cpu: 1}}}\n    resources: {requests: {cpu: 1}}",
            "limit-erased",
            "error",
            Limits(),
        ),
        ("resources: {limits: {cpu: 2, <<: {cpu: 1}}}", "kubernetes-late-merge", "warning", Limits(10**9)),
        ("xyzzy: 1", "kubernetes-unknown-field", "warning", Limits()),
    ],
)
def test_a_surprise_has_the_deployer_s_value_and_a_finding(read, text, code, severity, limits):
    declared = read(f"{APP}    {text}")
    assert declared.workloads[0].limits == limits
    assert (declared.findings[0].code, declared.findings[0].severity) == (code, severity)


def test_a_merge_at_the_top_yields_to_the_keys_below_it(read):
    declared = read(APP + "    resources: {limits: {<<: {cpu: 1, memory: 1Gi}, cpu: 2}}")
    assert (declared.workloads[0].limits, declared.findings) == (Limits(2 * 10**9, 1024 * MI), ())


def test_other_kinds_are_passed_over_but_not_their_containers(read):
    account = {"apiVersion": "v1", "kind": "ServiceAccount", "metadata": {"name": "web"}}
    rollout = item("Rollout", pod={"containers": [{"name": "a", "image": "a"}]}) | {
        "apiVersion": "argoproj.io/v1alpha1"
    }
    declared = read(account, rollout, item("Pod"))
    assert len(declared.workloads) == 1
    assert [finding.code for finding in declared.findings] == ["kubernetes-kind-not-read"]


LIMITED = "    resources: {limits: {memory: 1Gi}}\n"


@pytest.mark.parametrize(
    ("text", "memory", "found"),
    [
        (f"{APP}{LIMITED}    resources: {{limits: {{memory: 2Gi}}}}\n", 2048 * MI, [("key-repeated", 8)]),
        (f"{APP}{LIMITED}    resources: {{}}\n", None, [("key-repeated", 8), ("limit-erased", 8)]),
        (f"{APP}{LIMITED}  containers: [{{name: app}}]\n", None, [("key-repeated", 8), ("limit-erased", 8)]),
        (f"{APP}    <<: {{resources: {{limits: {{memory: 1Gi}}}}}}\n    <<: {{image: a}}\n", 1024 * MI, []),
        (
            '{"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "web"}, "spec": {"containers": [\n'
            '{"name": "app", "resources": {"limits": {"memory": "1Gi"}},\n"resources": {}}]}}',
            None,
            [("key-repeated", 3), ("limit-erased", 3)],
        ),
    ],
)
def test_the_last_of_repeated_keys_counts_as_in_kubectl(read, text, memory, found):
    declared = read(text)
    assert declared.workloads[0].limits.memory_bytes == memory
    assert [(finding.code, finding.line) for finding in declared.findings] == found


@pytest.mark.parametrize("gap", ["", "\n", "\n---\n"])
def test_json_values_may_follow_one_another(read, gap):
    first, second = read(gap.join(json.dumps(item("Pod", name)) for name in "ab")).workloads
    assert (first.name, second.name, second.origin.line) == ("a", "b", 1 + gap.count("\n"))


@pytest.mark.parametrize(
    "text",
    [
        "apiVersion: kustomize.config.k8s.io/v1beta1\nkind: Kustomization\nreplicas: [{name: web, count: 9}]",
        "apiVersion: example.com/v1\nkind: Database\nspec: {primary: {resources: {limits: {memory: 4Gi}}}}",
        "apiVersion: example.com/v1\nkind: WorkList\nspec: {containers: [{image: a}]}",
    ],
)
def test_what_may_change_the_pods_unseen_is_not_a_pass(read, text):
    (finding,) = read(item("Deployment"), text).findings
    assert (finding.code, finding.severity) == ("kubernetes-kind-not-read", "unchecked")


def test_a_chart_s_values_in_a_folder_are_no_orch_file(tmp_path):
    (tmp_path / "pod.yaml").write_text(APP)
    (tmp_path / "values.yaml").write_text("replicaCount: 1\nimage: {repository: a}\nresources: {}\n")
    assert [finding.code for finding in load([str(tmp_path)]).findings] == ["file-skipped"]
