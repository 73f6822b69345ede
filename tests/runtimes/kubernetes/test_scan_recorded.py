"""`scan --kube` on what real kubelets were recorded saying, and on variations of that."""

import copy
import json
import re
import shlex
import subprocess
import threading
import time
from datetime import UTC, datetime

import pytest

import auditor
from auditor.jobs.verify import contradictions_in
from auditor.model.result import InputError
from auditor.reports.review.capacity import node_loads
from auditor.runtimes.kubernetes import early_pages, kubelets, owner, runtime
from auditor.runtimes.kubernetes.errors import ForbiddenError, refusal
from auditor.sources import load
from harness.kubelet_cases import CASES, FOLDER, RecordedCluster, recorded
from harness.tools import TOOLS

HELD, FREE, ABSENT = "enforced enforced", "unlimited unlimited", "not-running not-running"
USAGE = ("cpu-throttled", "out-of-memory", "near-limit")
# With no file: each container's CPU and memory verdicts, the exit status, and words that a finding has.
VERDICTS = {
    "admission-rewrite": (["missing@pod different@pod"], 2, "admission"),
    "cfs-quota-off": (["missing@kernel enforced"], 2, "cpuCFSQuota: false"),
    "custom-period": ([HELD, "different@status enforced"], 2, "cpuCFSQuotaPeriod"),
    "ephemeral-container": ([HELD, FREE], 0, None),
    "kubelet-refused": ([ABSENT], 2, "OutOfcpu"),
    "limitrange-default": (["undeclared undeclared"], 3, "LimitRange"),
    "memory-128m": ([ABSENT], 2, "128m"),
    "misspelt-key": ([FREE], 3, "no limit is declared"),
    "one-container-unlimited": ([HELD, FREE], 0, None),
    "pod-level-resources": ([HELD] * 3, 0, None),
    "quota-partial": ([HELD, HELD, ABSENT], 2, "exceeded quota"),
    "resize-deferred": (["different@status enforced"], 2, "Deferred"),
    "resize-in-progress": (["enforced different@status"], 2, "below current usage"),
    "resize-infeasible": (["different@status enforced"], 2, "Infeasible"),
    "resources-one-level-up": ([HELD] * 3, 0, None),
    "rounding": ([HELD] * 2, 0, "(5m) is really 10m"),
    "sidecar-sum": ([HELD] * 2, 0, None),
    "static-cpu-manager": (["configured enforced"], 3, "static CPU manager"),
    "stuck-rollout": (["different@pod different@pod", ABSENT], 2, "older ReplicaSet"),
    "tighter-parent": (["enforced different@kernel"], 2, "its pod's cgroup caps memory at 64Mi"),
    "v1-cgroup-and-parent-edited": (["missing@kernel missing@kernel"], 2, "edited"),
    "v1-cgroup-edited": (["missing@kernel different@kernel"], 2, "pids limit of 80"),
    "v2-best-effort": ([FREE], 3, "no limit is declared"),
    "v2-cgroup-edited": (["missing@kernel missing@kernel"], 2, "edited"),
    "v2-enforced": ([HELD], 0, "leaves swap open"),
    "zero-limit": ([FREE], 3, "limit is 0"),
}


@pytest.fixture
def case(monkeypatch):
    def use(name):
        made = RecordedCluster(name)
        monkeypatch.setattr(runtime, "connect", lambda *_, **__: made.client())
        monkeypatch.setattr(kubelets, "_PAUSES", (0,))
        return made

    return use


@pytest.fixture
def file(tmp_path):
    def write(item):
        (tmp_path / "app.json").write_text(json.dumps(item))
        return tmp_path / "app.json"

    return write


def scan(*files, **options):
    record = auditor.scan(files, kube=True, **options)
    assert not record.errors
    assert not list(contradictions_in(record))
    return record


def verdicts(record):
    return [
        " ".join(each.verdict + (f"@{each.lost_at}" if each.lost_at else "") for each in replica.checks[:2])
        for replica in record.replicas
    ]


def alarms(record):
    return [each for each in record.findings if each.severity != "info" and each.code not in USAGE]


def said(record):
    return " ".join(f"{each.message} {each.fix}" for each in record.findings)


def fails(error):
    def hook():
        raise error

    return hook


def without(page, pattern):
    return b"".join(line for line in page.splitlines(keepends=True) if not re.search(pattern, line))


def container_id(pod):
    return pod["status"]["containerStatuses"][0]["containerID"].partition("://")[2].encode()


def deployment_of(cluster):
    return next(each for each in cluster.others if each["kind"] == "Deployment")


def manifest_of(cluster, **spec):
    live = deployment_of(cluster)
    metadata = {key: live["metadata"][key] for key in ("name", "namespace")}
    spec = copy.deepcopy(live["spec"]) | spec
    return {"apiVersion": "apps/v1", "kind": "Deployment", "metadata": metadata, "spec": spec}


@pytest.mark.parametrize("name", CASES)
def test_each_recorded_case_has_its_verdict(case, name):
    case(name)
    expected, status, words = VERDICTS.get(name, ([HELD], 0, None))
    record = scan()
    assert (verdicts(record), record.exit_status) == (expected, status)
    assert words in said(record) if words else not alarms(record)


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("resize-done", ["different@pod different@pod"]),
        ("resize-infeasible", [HELD]),
        ("static-pod", [HELD]),
        ("sidecar-sum", [HELD] * 2),
        ("pod-level-resources", [HELD] * 3),
        ("rounding", [HELD] * 2),
    ],
)
def test_a_case_against_its_file(case, name, expected):
    case(name)
    record = scan(FOLDER / name / "manifest.json")
    assert verdicts(record) == expected
    assert "Docker" not in said(record)


def test_the_limits_under_a_misspelt_key_are_missing(case):
    case("misspelt-key")
    record = scan(FOLDER / "misspelt-key/manifest.json")
    assert (verdicts(record), record.exit_status) == (["missing@pod missing@pod"], 2)
    assert "under `resource`, a key that Kubernetes drops" in said(record)
    assert "Write 'resources'" in said(record)
    assert "admission" not in said(record)


def test_a_misspelt_key_is_no_pass_where_the_cluster_has_the_limits(case, file):
    sent = manifest_of(case("v1-enforced"))
    resources = sent["spec"]["template"]["spec"]["containers"][0]["resources"]
    resources["limit"] = resources.pop("limits")
    record = scan(file(sent))
    assert (verdicts(record), record.exit_status) == ([HELD], 3)
    assert "Write 'limits'" in said(record)
    with pytest.raises(InputError, match="Did you mean 'limits'"):
        load([str(file(sent))])


def test_no_agent_is_sent_to_a_node_that_could_not_remove_it(case, monkeypatch, tmp_path):
    cluster = case("v1-enforced")
    cluster.hooks["cadvisor"] = fails(refusal("It", 503, b""))
    cluster.node["status"]["conditions"] = [{"type": "Ready", "status": "Unknown"}]
    monkeypatch.setattr(owner, "connect", lambda *_: pytest.fail("It connected in order to write."))
    record = scan(agent=True, evidence=tmp_path)
    assert (verdicts(record), record.exit_status) == (["configured configured"], 3)
    assert "a node that is not ready" in said(record)


@pytest.mark.parametrize("kind", ["Job", "Pod"])
@pytest.mark.parametrize(("stored", "status"), [({}, 2), ({"memory": "32Mi"}, 2), ({"memory": "64Mi"}, 0)])
def test_what_has_finished_is_held_to_its_file_and_said_to_be_unread(case, file, kind, stored, status):
    cluster = case("v1-enforced")
    healthy = manifest_of(cluster)

    def finished(limits):
        container = {"name": "app", "image": "app", "resources": {"limits": limits}}
        spec = {"restartPolicy": "Never", "containers": [container]}
        return {
            "apiVersion": "batch/v1" if kind == "Job" else "v1",
            "kind": kind,
            "metadata": healthy["metadata"] | {"name": "report"},
            "spec": {"template": {"spec": spec}} if kind == "Job" else spec,
        }

    done = {"phase": "Succeeded", "conditions": [{"type": "Complete", "status": "True"}]}
    cluster.others.append(finished(stored) | {"status": done})
    record = scan(
        file({"apiVersion": "v1", "kind": "List", "items": [healthy, finished({"memory": "64Mi"})]})
    )
    assert record.exit_status == status
    assert ("other limits than the file" if status else "no kernel was read") in said(record)
    assert bool(alarms(record)) == bool(status)


def as_cron_job(cluster):
    """Its Deployment becomes a CronJob, and its ReplicaSet the Job that is running."""
    cron, job = deployment_of(cluster), next(e for e in cluster.others if e["kind"] == "ReplicaSet")
    template = {"spec": cron["spec"]["template"]["spec"] | {"restartPolicy": "Never"}}
    spec = {"schedule": "* * * * *", "jobTemplate": {"spec": {"template": template}}}
    cron.update(apiVersion="batch/v1", kind="CronJob", spec=spec, status={})
    job.update(apiVersion="batch/v1", kind="Job", spec={"template": copy.deepcopy(template)}, status={})
    for item, kind in ((job, "CronJob"), (cluster.pods[0], "Job")):
        item["metadata"]["ownerReferences"][0]["kind"] = kind
    metadata = {key: cron["metadata"][key] for key in ("name", "namespace")}
    return cron, {
        "apiVersion": "batch/v1",
        "kind": "CronJob",
        "metadata": metadata,
        "spec": copy.deepcopy(spec),
    }


def test_kubectl_applies_the_patch_for_a_cron_job(case, file):
    cluster = case("v1-enforced")
    cron, declared = as_cron_job(cluster)
    (container,) = declared["spec"]["jobTemplate"]["spec"]["template"]["spec"]["containers"]
    container["resources"] = {"limits": {"memory": "64Mi"}}
    (command,) = {each.command for each in scan(file(declared)).findings if each.command}
    *_, verb, target, patch = shlex.split(command)
    assert (verb, target) == ("patch", f"cronjob/{cron['metadata']['name']}")

    local = [TOOLS / "bin/kubectl", verb, "--local", "--output=json", f"--filename={file(cron)}", patch]
    cron.update(json.loads(subprocess.run(local, check=True, capture_output=True).stdout))

    (patched,) = cron["spec"]["jobTemplate"]["spec"]["template"]["spec"]["containers"]
    assert (patched["resources"]["limits"], patched["image"]) == ({"memory": "64Mi"}, container["image"])
    assert not {"limit-missing", "limit-different"} & {each.code for each in scan(file(declared)).findings}


@pytest.mark.parametrize("name", ["forbidden", "kubelet-unreachable", "loopback-node"])
def test_an_unread_node_is_never_a_pass(case, name):
    status = recorded("errors", name)
    case("v1-enforced").hooks["cadvisor"] = fails(refusal("It", status["code"], json.dumps(status).encode()))
    record = scan()
    assert (verdicts(record), record.exit_status) == (["configured configured"], 3)
    assert ("nodes/proxy" in said(record)) == (name == "forbidden")
    assert scan(allow_unverified=True).exit_status == 0
    assert scan(allow_unverified=True, require="pids").exit_status == 3


@pytest.mark.parametrize(
    ("name", "resource", "status"),
    [
        ("pod-pids-limit", "pids", 0),
        ("v2-enforced", "pids", 0),
        ("v1-enforced", "pids", 2),
        ("ephemeral-container", "memory", 0),
        ("one-container-unlimited", "memory", 2),
        ("resources-one-level-up", "cpu,memory", 0),
    ],
)
def test_only_a_pods_own_cap_satisfies_require(case, name, resource, status):
    case(name)
    assert scan(require=resource).exit_status == status


def test_a_pod_level_limit_is_checked_in_the_pods_cgroup_and_counts_once(case):
    cluster = case("pod-level-resources")
    [load] = node_loads({"": scan()})
    assert (load.sums["cpu"].held, load.sums["cpu"].requested) == (300_000_000, 20_000_000)
    cluster.page = without(cluster.page, rb'^container_spec_cpu_quota\{container=""')
    assert verdicts(scan()) == ["missing@kernel enforced", HELD, HELD]


def test_a_pods_cgroup_that_was_sampled_before_its_containers_is_not_empty(case):
    cluster = case("pod-level-resources")
    cluster.page = re.sub(rb'(container_threads\{container="".*\}) \d+', rb"\1 0", cluster.page)
    assert verdicts(scan()) == [HELD] * 3


def test_a_cgroup_with_no_process_enforces_nothing(case):
    cluster = case("v1-enforced")
    cluster.page = re.sub(rb'(container_threads\{container="app".*\}) \d+', rb"\1 0", cluster.page)
    record = scan()
    assert verdicts(record) == ["missing@kernel missing@kernel"]
    assert [each.code for each in alarms(record)] == ["process-outside-cgroup"]
    labels = re.search(rb'container_threads(\{container="app".*\})', cluster.page)[1]
    idle = cluster.page + b"container_cpu_usage_seconds_total%s 0\n" % labels
    # Only a cgroup that was just made may have been sampled before its first process came.
    for age, expected in ((3600, "missing@kernel missing@kernel"), (0, HELD)):
        cluster.page = idle + b"container_start_time_seconds%s %d\n" % (labels, time.time() - age)
        assert verdicts(scan()) == [expected]


def test_whole_cpus_excuse_a_missing_quota_only_under_the_static_policy(case):
    cluster = case("static-cpu-manager")
    cluster.settings["cpuManagerPolicy"] = "none"
    assert verdicts(scan()) == ["missing@kernel enforced"]
    cluster.hooks["configz"] = fails(ForbiddenError("get", "nodes/configz"))
    assert verdicts(scan()) == ["configured enforced"]


def test_a_page_that_is_cut_short_or_lacks_the_container_shows_nothing(case):
    cluster = case("v1-enforced")
    whole = cluster.page
    for page in (
        without(whole, b"scrape_error"),
        without(whole, container_id(cluster.pods[0])),
        b"<html>",
    ):
        cluster.page = page
        assert verdicts(scan()) == ["configured configured"]


def test_windows_and_sandboxes_are_said_to_be_unchecked(case):
    case("v1-enforced").node["status"]["nodeInfo"]["operatingSystem"] = "windows"
    assert "Windows node" in said(record := scan())
    assert record.exit_status == 3
    cluster = case("overhead")
    name = cluster.pods[0]["spec"]["runtimeClassName"]
    cluster.others.append({"kind": "RuntimeClass", "metadata": {"name": name}, "handler": "runsc"})
    assert "sandboxed runtime" in said(record := scan())
    assert record.exit_status == 3


def test_a_partial_list_is_never_a_pass(case):
    cluster = case("admission-rewrite")
    for kind in ("deployments", "replicasets"):
        cluster.hooks[kind] = fails(ForbiddenError("list", kind, "apps"))
    record = scan(allow_unverified=True)
    assert record.exit_status == 3
    assert "list deployments.apps" in said(record)
    cluster.hooks["pods"] = fails(ForbiddenError("list", "pods"))
    assert auditor.scan(kube=True).exit_status == 3


def now():
    return datetime.now(UTC).strftime("%Y-%m-%dT%H:%M:%SZ")


def two_replicas(case):
    cluster = case("quota-partial")
    for each in cluster.others:
        each["spec"]["replicas"] = 2
        each["status"].pop("conditions")
    return cluster


def test_a_pod_that_goes_during_the_scan_raises_no_alarm(case):
    cluster = two_replicas(case)
    cluster.page = without(cluster.page, container_id(cluster.pods[1]))
    cluster.hooks["cadvisor"] = cluster.pods.pop
    record = scan()
    assert (verdicts(record), alarms(record)) == ([HELD], [])
    assert "1 container was coming or going" in said(record)


@pytest.mark.parametrize(
    ("early_quota", "later_quota", "verdict", "reads"),
    [
        ("25000", "50000", "enforced", 1),
        ("50000", "25000", "enforced", 2),
        ("0", "25000", "enforced", 2),
        ("50000", "50000", "different", 2),
    ],
)
def test_a_page_from_before_the_list_can_confirm_a_limit_and_never_show_a_loss(
    case, monkeypatch, early_quota, later_quota, verdict, reads
):
    cluster = case("v1-enforced")
    own, quota = cluster.node["metadata"]["name"], rb"(?m)^(container_spec_cpu_quota.*) \d+$"
    assert set(re.findall(rb"(?m)^container_spec_cpu_quota.* (\d+)$", cluster.page)) == {b"25000"}
    pages = [re.sub(quota, rb"\1 " + each.encode(), cluster.page) for each in (early_quota, later_quota)]
    # One thread, which has kept the first node's page by the time that it asks for the next.
    monkeypatch.setattr(early_pages, "_THREADS", 1)
    cluster.others += [cluster.node] + [cluster.node | {"metadata": {"name": f"idle-{n}"}} for n in range(8)]
    cluster.node = cluster.others.pop()
    kept, answer = threading.Event(), cluster.call

    def call(request, timeout):
        if request.url.endswith(f"/{own}/proxy/metrics/cadvisor"):
            return pages.pop(0)
        if request.url.endswith("cadvisor"):
            kept.set()
        return answer(request, timeout)

    cluster.hooks["configz"] = fails(ForbiddenError("get", "nodes/configz"))
    cluster.call, cluster.hooks["pods"] = call, lambda: kept.wait(30)

    assert (scan().replicas[0].checks[0].verdict, 2 - len(pages)) == (verdict, reads)


def test_a_starting_pod_is_no_alarm_until_it_is_late_or_the_only_one(case, file):
    cluster = two_replicas(case)
    waiting = {
        "phase": "Pending",
        "containerStatuses": [{"name": "app", "state": {"waiting": {"reason": "ContainerCreating"}}}],
    }
    cluster.pods[0]["status"] = waiting
    cluster.pods[0]["metadata"]["creationTimestamp"] = "2020-01-01T00:00:00Z"
    assert sorted(verdicts(scan())) == [HELD, ABSENT]
    cluster.pods[0]["metadata"]["creationTimestamp"] = now()
    cluster.pods[0]["metadata"]["ownerReferences"] = cluster.pods[1]["metadata"]["ownerReferences"]
    assert scan(file(manifest_of(cluster))).exit_status == 0
    cluster.pods[1]["status"], cluster.pods[1]["metadata"]["creationTimestamp"] = waiting, now()
    assert "no replica was compared with its file" in said(record := scan(file(manifest_of(cluster))))
    assert record.exit_status == 3


def test_a_rollout_in_progress_holds_old_pods_to_their_own_template(case):
    cluster = case("stuck-rollout")
    cluster.pods[0]["status"]["containerStatuses"][0]["state"] = {"waiting": {"reason": "ContainerCreating"}}
    cluster.pods[0]["metadata"]["creationTimestamp"] = now()
    record = scan()
    assert (verdicts(record), alarms(record)) == ([HELD], [])
    deployment_of(cluster)["status"]["conditions"] = [{"type": "Progressing", "status": "False"}]
    assert verdicts(scan()) == ["different@pod different@pod"]


def test_replicas_are_counted_against_the_file_unless_an_autoscaler_sets_them(case, file):
    cluster = two_replicas(case)
    assert verdicts(scan(file(manifest_of(cluster, replicas=3)))) == [HELD, HELD, ABSENT]
    assert [each.code for each in alarms(scan(file(manifest_of(cluster, replicas=1))))] == ["replicas-extra"]
    target = {"scaleTargetRef": {"kind": "Deployment", "name": "three"}}
    metadata = {"name": "three", "namespace": "q"}
    cluster.others.append({"kind": "HorizontalPodAutoscaler", "metadata": metadata, "spec": target})
    for count in (1, 3):
        assert not alarms(scan(file(manifest_of(cluster, replicas=count))))


def test_an_injected_sidecar_is_no_alarm_and_a_container_that_was_never_applied_is(case, file):
    cluster = two_replicas(case)
    declared = manifest_of(cluster)
    for each in cluster.pods:
        each["spec"]["containers"].append({"name": "mesh"})
        status = each["status"]["containerStatuses"]
        status.append({"name": "mesh", "state": {"running": {}}, "containerID": "containerd://mesh"})
    record = scan(file(declared))
    assert ({each.container for each in record.replicas}, alarms(record)) == ({"app", "mesh"}, [])
    declared["spec"]["template"]["spec"]["containers"].append({"name": "new", "image": "x"})
    assert "has no such container" in said(record := scan(file(declared)))
    assert record.exit_status == 2


def test_a_pod_of_a_custom_controller_goes_by_that_owner_and_its_replica_set(case):
    cluster = case("admission-rewrite")
    cluster.others.remove(deployment_of(cluster))
    cluster.others[0]["metadata"]["ownerReferences"][0] |= {"kind": "Rollout", "name": "canary"}
    record = scan(name="canary")
    assert [each.workload for each in record.replicas] == ["mut/canary"]
    assert verdicts(record) == ["missing@pod different@pod"]


def test_a_mistyped_namespace_is_not_hidden_by_another(case):
    case("v1-enforced")
    assert scan(namespace=["default", "shpo"]).exit_status == 3


@pytest.mark.parametrize(
    "options",
    [
        {"namespace": "shop"},
        {"kube": True, "host": "unix:///none"},
        {"kube_context": ""},
        {"kube": True, "namespace": ""},
    ],
)
def test_options_that_do_not_fit_are_refused(options):
    with pytest.raises(Exception, match=r"--kube|--namespace"):
        auditor.scan(**options)


def test_an_idle_cron_job_passes_only_with_the_limits_of_its_file(case, file):
    cluster = two_replicas(case)
    template = copy.deepcopy(deployment_of(cluster)["spec"]["template"])
    template["spec"]["restartPolicy"] = "Never"
    spec = {"schedule": "@daily", "jobTemplate": {"spec": {"template": template}}}
    job = {
        "apiVersion": "batch/v1",
        "kind": "CronJob",
        "metadata": {"name": "tidy", "namespace": "q"},
        "spec": spec,
    }
    cluster.others.append(copy.deepcopy(job))
    both = {"apiVersion": "v1", "kind": "List", "items": [job, manifest_of(cluster)]}
    assert scan(file(both)).exit_status == 0
    template["spec"]["containers"][0]["resources"]["limits"]["cpu"] = "100m"
    assert "other limits than the file" in said(record := scan(file(both)))
    assert record.exit_status == 2


def test_a_container_that_admission_took_out_of_a_pod_is_missed(case):
    cluster = two_replicas(case)
    for each in cluster.others:
        each["spec"]["template"]["spec"]["containers"].append({"name": "side"})
    assert sorted(verdicts(scan())) == [HELD, HELD, ABSENT, ABSENT]


def test_one_absurd_amount_does_not_spoil_the_list(case):
    cluster = two_replicas(case)
    cluster.pods[0]["spec"]["containers"][0]["resources"]["requests"]["cpu"] = "1e30"
    cluster.pods[0]["spec"]["overhead"] = {"cpu": "1e30"}
    assert verdicts(scan()) == [HELD, HELD]


def test_kubelets_are_verified_unless_the_option_says_otherwise(case, monkeypatch):
    cluster, asked = case("v1-enforced"), []
    monkeypatch.setattr(runtime, "connect", lambda _, **given: asked.append(given) or cluster.client())
    scan(), scan(insecure_kubelets=True)
    assert [each["verify_kubelets"] for each in asked] == [True, False]
