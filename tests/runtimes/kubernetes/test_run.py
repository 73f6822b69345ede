"""`run --path kubernetes` and `scan --kube --agent`, through real kubelets."""

import json
import os
import signal
import subprocess
import sys
from pathlib import Path

import pytest

from auditor.lab import cgroups
from auditor.runtimes.kubernetes.private_cluster.node import IMAGE
from harness.clusters import disposable_cluster, pod, rule, wait_for

pytestmark = pytest.mark.system

LIMITS = {"cpu": "250m", "memory": "32Mi"}
SHARED = ("--path=kubernetes", "--shared-host", f"--image={IMAGE}", "--timeout=120", "--format=json")
POD_RIGHTS = [
    *(rule(verb, "pods") for verb in ("create", "list", "get", "delete")),
    rule("get", "pods/log", "namespaces"),
]
POLICIES = "admissionregistration.k8s.io/v1beta1"


@pytest.fixture(scope="module")
def started():
    flags = ["--feature-gates=MutatingAdmissionPolicy=true", f"--runtime-config={POLICIES}=true"]
    settings = {"cpuManagerPolicy": "static", "reservedSystemCPUs": "0"}
    with disposable_cluster([settings], api_flags=flags, controllers=["resourcequota"]) as cluster:
        yield cluster


@pytest.fixture
def cluster(started, monkeypatch, clean_environment):
    for name, value in started.environment.items():
        monkeypatch.setenv(name, value)
    return started


@pytest.fixture
def namespace(cluster, request):
    name = request.node.originalname[5:45].replace("_", "-").strip("-")
    labels = {"pod-security.kubernetes.io/enforce": "restricted"}
    cluster.apply({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": name, "labels": labels}})
    return name


def sized(name, limits=LIMITS, **fields):
    resources = {"requests": {"cpu": "1m", "memory": "1Mi"}, "limits": limits} if limits else {}
    return {"name": name, "image": "example.com/real:1", "resources": resources, **fields}


def deployment(namespace, replicas=1, name="web", **spec):
    template = {"metadata": {"labels": {"app": name}}, "spec": {"containers": [sized("app")], **spec}}
    return {
        "apiVersion": "apps/v1",
        "kind": "Deployment",
        "metadata": {"name": name, "namespace": namespace},
        "spec": {"replicas": replicas, "selector": {"matchLabels": {"app": name}}, "template": template},
    }


def core(kind, namespace, **spec):
    return {
        "apiVersion": "v1",
        "kind": kind,
        "metadata": {"name": "rule", "namespace": namespace},
        "spec": spec,
    }


@pytest.fixture
def file(tmp_path):
    def write(*objects):
        path = tmp_path / "objects.json"
        path.write_text(json.dumps({"apiVersion": "v1", "kind": "List", "items": objects}))
        return path

    return write


def verdicts(record, resource):
    return {
        (each["workload"], each["container"], each["replica"]): (check["verdict"], check["lost_at"])
        for each in record["replicas"]
        for check in each["checks"]
        if check["resource"] == resource
    }


def messages(record, code):
    return " ".join(f"{each['message']} {each['fix']}" for each in record["findings"] if each["code"] == code)


def record_in(folder):
    return next(folder.glob("evidence/runs/*.json"))


def test_a_private_cluster_shows_the_quota_that_its_kubelet_does_not_set(auditor, file, examples, tmp_path):
    objects = (
        deployment(
            "shop", 2, initContainers=[sized("migrate")], containers=[sized("app", LIMITS | {"cpu": "20m"})]
        ),
        deployment("other", name="bare", containers=[sized("app", None)]),
        deployment("other", name="boxed", runtimeClassName="gvisor"),
        core("ResourceQuota", "shop", hard={"pods": "1"}),
        core("LimitRange", "other", limits=[{"type": "Container", "default": {"memory": "48Mi"}}]),
    )
    config = examples / "kubelet/no-cpu-quota.yaml"

    done = auditor("run", file(*objects), "--kubelet-config", config, "--prove", "--format=json", timeout=600)

    record = done.json
    assert done.status == 2, record["errors"]
    assert verdicts(record, "cpu") == {
        ("web", "migrate", 1): ("missing", "kernel"),
        ("web", "app", 1): ("missing", "kernel"),
        ("web", "migrate", 2): ("not-running", None),
        ("web", "app", 2): ("not-running", None),
        ("bare", "app", 1): ("unlimited", None),
        ("boxed", "app", 1): ("unchecked", None),
    }
    assert verdicts(record, "memory")["bare", "app", 1] == ("undeclared", None)
    cpu, memory, _ = next(each for each in record["replicas"] if each["container"] == "app")["checks"]
    assert (cpu["values"]["status"], cpu["values"]["kernel"]) == (20_000_000, None)
    assert cpu["probe"]["result"] == "exceeded"
    assert (memory["verdict"], memory["probe"]["result"]) == ("enforced", "held")
    assert "exceeded quota" in messages(record, "replica-not-running")
    assert "cpuCFSQuota" in json.dumps(record["findings"])
    assert str(config) in [each["file"] for each in record["inputs"]]
    assert record["cleanup"]["verified"]
    assert not cgroups.trees(f"auditor-{record['run_id']}")
    assert auditor("verify", record_in(tmp_path)).status == 0


def test_a_misspelt_kubelet_setting_is_no_pass(auditor, examples, tmp_path):
    (tmp_path / "kubelet.yaml").write_text("cpuCfsQuota: false\n")

    done = auditor(
        "run", examples / "kubernetes/web.yaml", "--kubelet-config=kubelet.yaml", "--format=json", timeout=600
    )

    assert (done.status, "cpuCfsQuota" in done.json["errors"][0]["message"]) == (1, True)
    assert done.json["cleanup"]["verified"]


def test_sidecars_pod_limits_and_overhead_hold(auditor, cluster, namespace, file, tmp_path):
    heavy = {"apiVersion": "node.k8s.io/v1", "kind": "RuntimeClass", "metadata": {"name": "heavy"}}
    cluster.apply(heavy | {"handler": "runc", "overhead": {"podFixed": {"cpu": "20m", "memory": "8Mi"}}})
    helpers = [sized("proxy", restartPolicy="Always"), sized("migrate", {"cpu": "300m", "memory": "16Mi"})]
    whole = {"requests": {"cpu": "1m"}, "limits": LIMITS}
    path = file(
        deployment(namespace, initContainers=helpers, runtimeClassName="heavy"),
        deployment(namespace, name="whole", containers=[sized("app", None)], resources=whole),
    )

    done = auditor("run", path, *SHARED)

    record = done.json
    assert done.status == 0, (record["errors"], record["findings"])
    rows = [("web", name, 1) for name in ("proxy", "migrate", "app", "(pod)")]
    rows += [("whole", name, 1) for name in ("app", "(pod)")]
    assert verdicts(record, "cpu") == verdicts(record, "memory") == dict.fromkeys(rows, ("enforced", None))
    of_pod = next(each for each in record["replicas"] if each["container"] == "(pod)")
    assert [check["values"]["kernel"] for check in of_pod["checks"][:2]] == [570_000_000, 72 << 20]
    assert {(each["placement"]["strategy"], each["placement"]["node"]) for each in record["replicas"]} == {
        ("kubernetes", "n1")
    }
    assert messages(record, "labels-not-tried")
    assert cluster.pods(namespace=namespace) == []
    assert auditor("verify", record_in(tmp_path)).status == 0

    # The same address and context, and another cluster.
    record_in(tmp_path).write_text(
        json.dumps(record).replace(record["engines"][0]["endpoint"]["cluster_id"], "0")
    )
    other = auditor("verify", record_in(tmp_path), "--format=json")
    assert (other.status, "not the one" in other.json["errors"][0]["message"]) == (3, True)


def test_an_admission_policy_that_rewrites_a_limit_is_caught(auditor, cluster, namespace, file):
    patch = '[JSONPatch{op: "replace", path: "/spec/containers/0/resources/limits/memory", value: "64Mi"}]'
    rules = [{"apiGroups": [""], "apiVersions": ["v1"], "operations": ["CREATE"], "resources": ["pods"]}]
    selector = {"matchLabels": {"kubernetes.io/metadata.name": namespace}}
    policy = {
        "matchConstraints": {"resourceRules": rules, "namespaceSelector": selector},
        "reinvocationPolicy": "Never",
        "mutations": [{"patchType": "JSONPatch", "jsonPatch": {"expression": patch}}],
    }
    common = {"apiVersion": POLICIES, "metadata": {"name": "double"}}
    cluster.apply(
        common | {"kind": "MutatingAdmissionPolicy", "spec": policy},
        common | {"kind": "MutatingAdmissionPolicyBinding", "spec": {"policyName": "double"}},
    )
    path = file(deployment(namespace, 2))

    def quota():
        return auditor("run", path, *SHARED, "--dry-run").json["quota"][namespace]

    wait_for("the policy", lambda: quota()["limits.memory"] == "128Mi")
    assert (quota()["pods"], cluster.pods(namespace=namespace)) == ("2", [])

    done = auditor("run", path, *SHARED)

    assert done.status == 2
    assert set(verdicts(done.json, "memory").values()) == {("different", "pod")}
    assert "admission" in messages(done.json, "limit-different")


def test_with_only_a_namespace_a_stand_in_reads_its_own_files(auditor, cluster, namespace, file):
    token = cluster.account("tenant", *POD_RIGHTS, namespace=namespace)
    login = {"KUBECONFIG": str(cluster.kubeconfig({"tenant": token}))}
    path = file(deployment(namespace))

    refused = auditor("run", path, *SHARED, **login)
    assert refused.status == 3
    cluster.kubectl(*refused.json["errors"][0]["message"].partition(": kubectl ")[2].split())
    done = auditor("run", path, *SHARED, **login)

    assert done.status == 0, (done.json["errors"], done.json["findings"])
    assert [*verdicts(done.json, "cpu").values(), *verdicts(done.json, "memory").values()] == [
        ("enforced", None)
    ] * 2
    assert "nodes/proxy" in messages(done.json, "parents-unread")
    assert [each["kind"] for each in done.json["cleanup"]["objects"]] == ["pod", "folder"]


def test_a_stand_in_never_preempts(auditor, cluster, namespace, file):
    low = {"apiVersion": "scheduling.k8s.io/v1", "kind": "PriorityClass", "metadata": {"name": "lowest"}}
    cluster.apply(low | {"value": -5000})
    cpus = len(os.sched_getaffinity(0)) - 1
    most = {"requests": {"cpu": f"{cpus * 1000 - 300}m"}, "limits": {"memory": "32Mi"}}
    victim = pod("victim", priorityClassName="lowest")
    victim["spec"]["containers"][0]["resources"] = most
    wait_for("the class", lambda: cluster.client.send("POST", "/api/v1/namespaces/default/pods", body=victim))
    cluster.wait_for_pods("app=victim")

    done = auditor(
        "run", file(deployment(namespace, containers=[sized("app") | {"resources": most}])), *SHARED
    )

    (after,) = cluster.pods("app=victim")
    cluster.kubectl("delete", "pod", "victim")
    assert "deletionTimestamp" not in after["metadata"]
    assert (done.status, "Insufficient cpu" in messages(done.json, "replica-not-running")) == (2, True)


def test_an_image_that_no_node_has_is_not_the_workload_s_fault(auditor, cluster, namespace, file):
    done = auditor("run", file(deployment(namespace)), *SHARED, "--image=localhost/absent:1")

    assert (done.status, "--image" in messages(done.json, "replica-unchecked")) == (3, True)
    assert cluster.pods(namespace=namespace) == []


def test_a_pinned_cpu_is_read_by_an_agent_and_by_a_stand_in(auditor, cluster, file, tmp_path):
    pinned = pod("pinned")
    pinned["spec"]["containers"][0]["resources"] = {"limits": {"cpu": "1", "memory": "32Mi"}}
    cluster.apply(pinned)
    (running,) = cluster.wait_for_pods("app=pinned")
    scan = ("scan", "--kube", "--namespace=default", "--timeout=120", "--format=json")
    agent = (*scan, "--agent", "--evidence=evidence/runs", f"--image={IMAGE}")
    try:
        assert list(verdicts(auditor(*scan).json, "cpu").values()) == [("configured", None)]
        done = auditor(*agent)
        assert (done.status, *verdicts(done.json, "cpu").values()) == (0, ("enforced", None)), messages(
            done.json, "kernel-unread"
        )
        assert [(each["kind"], each["absent"]) for each in done.json["cleanup"]["objects"]] == [("pod", True)]
        assert auditor("verify", tmp_path / f"evidence/runs/{done.json['run_id']}.json").status == 0
    finally:
        cluster.kubectl("delete", "pod", running["metadata"]["name"])

    done = auditor("run", file(pinned), *SHARED)

    assert (done.status, *verdicts(done.json, "cpu").values()) == (0, ("enforced", None))


def test_a_killed_run_leaves_nothing_of_its_private_cluster(examples, tmp_path):
    command = [sys.executable, "-m", "auditor", "run", examples / "kubernetes/web.yaml", "--private-cluster"]
    with subprocess.Popen(command, cwd=tmp_path, start_new_session=True) as run:
        name = (
            f"auditor-{wait_for('a record', lambda: next(tmp_path.glob('evidence/runs/2*.json'), None)).stem}"
        )
        wait_for("a pod", lambda: any(any(tree.glob("**/pod*/*/")) for tree in cgroups.trees(name)), 600)
        os.killpg(run.pid, signal.SIGKILL)

    wait_for("the reaper", lambda: json.loads(record_in(tmp_path).read_text())["cleanup"]["verified"])

    folders = [
        each["id"]
        for each in json.loads(record_in(tmp_path).read_text())["cleanup"]["objects"]
        if each["kind"] == "folder"
    ]
    assert [Path(each).exists() for each in folders] == [False]
    assert not cgroups.trees(name)
    assert name not in Path("/proc/self/mountinfo").read_text()
