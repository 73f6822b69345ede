"""`scan --kube` and `doctor --kube` against a real cluster, whose second node sets no CPU quota."""

import json
import subprocess
import sys
from pathlib import Path

import pytest
import yaml

from harness.clusters import deployment, pod, rule, wait_for

pytestmark = pytest.mark.system

DEPLOY = Path(__file__).parents[3] / "deploy/kubernetes"
USUAL = {"cpu": "250m", "memory": "128Mi"}
HELD = "enforced enforced"


class Space:
    """A namespace of one test's own."""

    def __init__(self, cluster, auditor, folder, name):
        self.cluster, self.auditor, self.folder, self.name = cluster, auditor, folder, name

    def apply(self, *objects):
        self.cluster.apply(*objects, namespace=self.name)

    def kubectl(self, *arguments):
        return self.cluster.kubectl(f"--namespace={self.name}", *arguments)

    def running(self, app, count=1):
        pods = self.cluster.wait_for_pods(f"app={app}", count, self.name)
        for each in pods:
            self.cluster.page_with(each)
        return pods

    def start(self, item):
        self.apply(item)
        return self.running(item["metadata"]["name"], item["spec"].get("replicas", 1))

    def file(self, *objects):
        (self.folder / "app.yaml").write_text(yaml.safe_dump_all(objects))
        return self.folder / "app.yaml"

    def scan(self, *arguments, **environment):
        options = ("--kube", f"--namespace={self.name}", "--format=json")
        return self.auditor("scan", *options, *arguments, **environment).json

    def mend(self, record, app):
        """Run the record's commands, and wait until only new pods are left."""
        old = {each["metadata"]["uid"] for each in self.cluster.pods(f"app={app}", self.name)}
        commands = {each["command"] for each in record["findings"] if each["command"]}
        assert commands
        for command in commands:
            subprocess.run(command, shell=True, check=True, capture_output=True)

        def replaced():
            return not any(
                each["metadata"]["uid"] in old for each in self.cluster.pods(f"app={app}", self.name)
            )

        wait_for("new pods", replaced)
        self.running(app)


@pytest.fixture
def space(cluster, auditor, tmp_path, request):
    name = request.node.name.replace("_", "-")[5:45].strip("-")
    cluster.kubectl("create", "namespace", name)
    yield Space(cluster, auditor, tmp_path, name)
    cluster.kubectl("delete", "namespace", name, "--wait=false")


def verdicts(record):
    return sorted(
        " ".join(
            each["verdict"] + (f"@{each['lost_at']}" if each["lost_at"] else "")
            for each in replica["checks"][:2]
        )
        for replica in record["replicas"]
    )


def alarms(record):
    return [each for each in record["findings"] if each["severity"] in ("error", "unchecked")]


def test_a_nodes_fault_is_one_finding_in_every_format(space, auditor, tmp_path):
    web = deployment("web", USUAL, nodeName="n1")
    web["spec"]["template"]["spec"]["containers"][0]["env"] = [{"name": "KEY", "value": "hunter2"}]
    web["spec"]["template"]["metadata"]["annotations"] = {"note": "hunter2"}
    space.apply(web, deployment("api", USUAL, 2, nodeName="n2"), pod("solo", USUAL, nodeName="n2"))
    for app, count in (("web", 1), ("api", 2), ("solo", 1)):
        space.running(app, count)
    record = space.scan()
    assert verdicts(record) == [HELD, *["missing@kernel enforced"] * 3]
    [finding] = alarms(record)
    assert (finding["code"], finding["node"], len(finding["containers"])) == ("host-cannot-enforce", "n2", 3)
    assert "hunter2" not in json.dumps(record)
    (tmp_path / "all.json").write_text(json.dumps(record))
    for format_name in ("table", "markdown", "csv", "html", "junit", "prometheus", "sarif"):
        shown = auditor("report", "all.json", f"--format={format_name}").stdout
        assert "n2" in shown
        assert "HostConfig" not in shown or format_name == "csv"
    assert auditor("verify", "all.json").status == 0

    by_file = space.scan(space.file(web))
    [replica] = by_file["replicas"]
    assert list(replica["checks"][0]["values"]) == ["declared", "template", "pod", "status", "kernel"]
    assert (by_file["exit_status"], replica["namespace"]) == (0, space.name)

    doctor = auditor("doctor", "--kube")
    assert doctor.status == 2
    assert "n2: its kubelet has `cpuCFSQuota: false`" in doctor.stdout


def test_an_edited_cgroup_is_found_and_its_command_mends_it(space, cluster, auditor, tmp_path):
    [running] = space.start(deployment("web", USUAL, nodeName="n1"))
    (tmp_path / "old.json").write_text(json.dumps(space.scan()))
    cluster.set_limits(running, "app", cpu=None)
    # That alone looks the same as a pod from before `cpuCFSQuota` was switched on.
    assert "before the kubelet's CPU settings changed" in space.scan()["findings"][0]["message"]
    cluster.set_limits(running, "app", memory=64 << 20)
    record = space.scan()
    assert verdicts(record) == ["missing@kernel different@kernel"]
    (tmp_path / "new.json").write_text(json.dumps(record))
    assert auditor("diff", "old.json", "new.json").status == 2
    space.mend(record, "web")
    assert verdicts(space.scan()) == [HELD]


def test_a_file_that_was_never_applied_and_its_command(space):
    space.start(deployment("web", USUAL, nodeName="n1"))
    file = space.file(deployment("web", {"cpu": "100m", "memory": "64Mi"}))
    record = space.scan(file)
    assert verdicts(record) == ["different@template different@template"]
    space.mend(record, "web")
    assert space.scan(file)["exit_status"] == 0
    [absent] = alarms(space.scan(space.file(deployment("other", USUAL))))
    assert "has no Deployment named other" in absent["message"]


def test_a_paused_rollout_and_its_command(space):
    space.start(deployment("web", USUAL, nodeName="n1"))
    space.kubectl("rollout", "pause", "deployment/web")
    space.kubectl("set", "resources", "deployment/web", "--limits=memory=64Mi")
    record = space.scan()
    assert verdicts(record) == ["enforced different@pod"]
    space.mend(record, "web")
    assert verdicts(space.scan()) == [HELD]


@pytest.mark.parametrize("kind", ["StatefulSet", "DaemonSet"])
def test_pods_that_wait_to_be_deleted_and_their_command(cluster, auditor, tmp_path, kind):
    space = Space(cluster, auditor, tmp_path, kind.lower())
    cluster.kubectl("create", "namespace", space.name)
    item = deployment("db", USUAL, nodeSelector={"kubernetes.io/hostname": "n1"}) | {"kind": kind}
    item["spec"].pop("replicas")
    item["spec"]["updateStrategy"] = {"type": "OnDelete"}
    space.start(item)
    space.kubectl("set", "resources", f"{kind}/db", "--limits=memory=64Mi")
    record = space.scan()
    assert verdicts(record) == ["enforced different@pod"]
    assert "OnDelete" in alarms(record)[0]["message"]
    space.mend(record, "db")
    assert not space.scan(space.file(json.loads(space.kubectl("get", f"{kind}/db", "-ojson"))))["exit_status"]
    cluster.kubectl("delete", "namespace", space.name, "--wait=false")


def test_a_quota_a_limit_range_and_a_stuck_rollout_are_named(space):
    limits = {"limits": [{"type": "Container", "default": {"cpu": "100m"}, "defaultRequest": {"cpu": "1m"}}]}
    space.apply({"apiVersion": "v1", "kind": "LimitRange", "metadata": {"name": "usual"}, "spec": limits})
    space.start(deployment("web", {"memory": "64Mi"}, nodeName="n1"))
    space.apply(
        {
            "apiVersion": "v1",
            "kind": "ResourceQuota",
            "metadata": {"name": "q"},
            "spec": {"hard": {"pods": 1}},
        }
    )
    wait_for("the quota's count", lambda: space.kubectl("get", "quota/q", "-ojsonpath={.status.used}"))
    space.apply(
        deployment("db", USUAL) | {"kind": "StatefulSet"},
        deployment("web", {"memory": "32Mi"}, nodeName="n1"),
    )
    events = ("get", "events", "--field-selector=reason=FailedCreate", "-ojsonpath={..involvedObject.kind}")
    wait_for("both refusals", lambda: len(set(space.kubectl(*events).split())) == 2)
    wait_for("the condition", lambda: "ReplicaFailure" in space.kubectl("get", "deployment/web", "-ojson"))
    record = space.scan()
    assert verdicts(record) == ["not-running not-running", "undeclared different@pod"]
    said = " ".join(each["message"] for each in record["findings"])
    assert all(words in said for words in ("exceeded quota: q", "LimitRange", "rollout is stuck"))


def test_what_is_right_raises_no_alarm(space):
    app = pod("app", USUAL, nodeName="n1")
    [main] = app["spec"]["containers"]
    once = main | {"name": "setup", "command": ["true"]}
    app["spec"]["initContainers"] = [once, main | {"name": "side", "restartPolicy": "Always"}]
    whole = pod("whole", nodeName="n1", resources={"limits": {"cpu": "300m"}, "requests": {"cpu": "1m"}})
    whole["spec"]["containers"][0]["resources"] = {
        "limits": {"memory": "100M"},
        "requests": {"memory": "1Mi"},
    }
    template = {"spec": {"containers": [once], "restartPolicy": "Never", "nodeName": "n1"}}
    job = {
        "apiVersion": "batch/v1",
        "kind": "Job",
        "metadata": {"name": "job"},
        "spec": {"template": template},
    }
    space.apply(app, whole, job)
    space.running("app"), space.running("whole")
    space.kubectl("wait", "job/job", "--for=condition=Complete", "--timeout=120s")
    for files in ((), (space.file(app, whole, job),)):
        record = space.scan(*files, "--require=cpu,memory")
        assert (verdicts(record), alarms(record)) == (["enforced", HELD, HELD, HELD], [])


def test_a_fleet_names_the_missing_permission_and_the_silent_cluster(space, cluster):
    space.start(pod("solo", USUAL, nodeName="n1"))
    rights = [rule("list", "*", group=group) for group in ("", "apps", "batch")]
    token = cluster.account("viewer", *rights, namespace=space.name)
    config = str(cluster.kubeconfig({"viewer": token, "admin": None, "refused": "wrong"}))
    record = space.scan(KUBECONFIG=config)
    assert (verdicts(record), record["exit_status"]) == (["configured configured"], 3)
    assert "get nodes/proxy" in alarms(record)[0]["message"]
    contexts = [f"--kube-context={name}" for name in ("refused", "admin", "viewer", "unknown")]
    record = space.scan(*contexts, KUBECONFIG=config)
    assert (verdicts(record), record["exit_status"]) == ([HELD], 3)
    assert [each["code"] for each in alarms(record)] == ["host-unreachable"] * 2


def test_the_shipped_role_is_enough_in_a_pod_and_has_no_proxy(space, cluster):
    space.apply(pod("good", USUAL, nodeName="n1"), pod("bad", USUAL, nodeName="n2"))
    space.running("good"), space.running("bad")
    cluster.kubectl("apply", "--validate=strict", "--warnings-as-errors", f"--filename={DEPLOY}/role.yaml")
    cluster.kubectl(
        "apply",
        "--validate=strict",
        "--warnings-as-errors",
        "--dry-run=server",
        f"--filename={DEPLOY}/cronjob.yaml",
    )
    job = yaml.safe_load((DEPLOY / "cronjob.yaml").read_text())["spec"]["jobTemplate"]
    arguments = job["spec"]["template"]["spec"]["containers"][0]["args"]
    inside = [*cluster.as_pod(cluster.token("auditor", "auditor")), sys.executable, "-m", "auditor"]
    done = subprocess.run(
        [*inside, *arguments, f"--name={space.name}/*", "--format=json"], capture_output=True
    )
    record = json.loads(done.stdout)
    assert verdicts(record) == [HELD, "missing@kernel enforced"]
    assert [each["code"] for each in alarms(record)] == ["host-cannot-enforce"]
    with pytest.raises(RuntimeError, match="Forbidden"):
        cluster.kubectl(
            "--as=system:serviceaccount:auditor:auditor", "get", "--raw=/api/v1/nodes/n1/proxy/pods"
        )
