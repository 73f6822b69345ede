import subprocess
import sys
from pathlib import Path

import psutil
import pytest

from auditor.kernel.cadvisor import parse
from auditor.lab import cgroups
from auditor.runtimes.kubernetes.errors import ClusterError, UnavailableError
from auditor.runtimes.kubernetes.private_cluster.cluster import obstacle
from harness.clusters import disposable_cluster, pod, wait_for
from harness.tools import ROOT

pytestmark = pytest.mark.system

LIMITS = {"cpu": "250m", "memory": "128Mi"}
SYSCTLS = (
    *("vm/overcommit_memory", "vm/panic_on_oom", "kernel/panic", "kernel/panic_on_oops", "kernel/hostname"),
    *("kernel/keys/root_maxkeys", "kernel/keys/root_maxbytes", "net/ipv4/ip_forward"),
)
HOLD_A_CLUSTER = """
from harness.clusters import disposable_cluster, pod
with disposable_cluster() as cluster:
    cluster.apply(pod("web", {"memory": "64Mi"}))
    cluster.wait_for_pods()
    print(cluster.private.cgroup, cluster.private.folder.parent, cluster.private.launcher.pid, flush=True)
    input()
"""


def host_settings():
    sysctls = {name: Path("/proc/sys", name).read_text() for name in SYSCTLS}
    mounts = Path("/proc/self/mounts").read_text().splitlines()
    kubernetes = [*Path("/sys/fs/cgroup").glob("**/kubepods*"), *Path("/var").glob("l??/kubelet")]
    return (
        sysctls,
        [each for each in mounts if any(word in each for word in ("/sys", "kube", "cluster", "k8s"))],
        [each for each in kubernetes if "/auditor-" not in str(each)],
    )


def has_ended(process):
    try:
        return not process.is_running() or process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


@pytest.mark.parametrize("ending", ["normal", "SIGKILL"])
def test_nothing_is_left_and_the_host_is_unchanged(ending, tmp_path_factory, monkeypatch):
    before = host_settings()
    # The journal's folder outlives a killed harness.
    monkeypatch.setenv("TMPDIR", str(tmp_path_factory.mktemp("t")))
    command = [sys.executable, "-c", HOLD_A_CLUSTER]
    with subprocess.Popen(
        command, cwd=ROOT, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True
    ) as owner:
        cgroup, folder, launcher = owner.stdout.readline().split()
        processes = [psutil.Process(int(launcher)), *psutil.Process(int(launcher)).children(recursive=True)]
        assert {"etcd", "kubelet", "containerd", "kube-scheduler"} <= {
            each.name() for each in processes if not has_ended(each)
        }
        assert host_settings() == before
        if ending == "SIGKILL":
            owner.kill()
            wait_for("the reaper", lambda: not Path(folder).exists(), 60)
        else:
            owner.communicate("\n")
            assert owner.returncode == 0
    assert [each for each in processes if not has_ended(each)] == []
    assert (cgroups.trees(cgroup), Path(folder).exists()) == ([], False)
    assert host_settings() == before


def test_it_has_no_route_out_and_sees_the_hosts_settings_read_only(cluster):
    seen = Path(f"/proc/{cluster.private.launcher.pid}")
    routes = subprocess.run(
        [*cluster.private.prefix, "ip", "route"], capture_output=True, text=True, check=True
    )
    assert routes.stdout == ""
    mounts = {each[1]: each[3][:2] for each in map(str.split, (seen / "mounts").read_text().splitlines())}
    assert (mounts["/proc/sys"], mounts["/sys"]) == ("ro", "ro")
    for tree in cgroups.trees(cluster.private.cgroup):
        assert mounts.get(f"{tree.parent}/cgroup.subtree_control", mounts[str(tree.parent)]) == "ro"


def kernel_limits(cluster, running):
    table = parse(
        cluster.client.node_page(cluster.node(running["spec"]["nodeName"]).kubelet, "metrics/cadvisor")
    )
    cgroup = table.container(running["status"]["containerStatuses"][0]["containerID"])
    return cgroup and (cgroup.cpu_quota, cgroup.memory, table.pod_of(cgroup).memory)


def test_a_workload_reaches_the_kernel_under_each_nodes_own_settings(cluster):
    template = pod("spread", LIMITS)
    spec = {
        "selector": {"matchLabels": {"app": "spread"}},
        "template": {"metadata": template["metadata"], "spec": template["spec"]},
    }
    cluster.apply(
        {"apiVersion": "apps/v1", "kind": "DaemonSet", "metadata": {"name": "spread"}, "spec": spec}
    )
    first, second = sorted(cluster.wait_for_pods("app=spread", 2), key=lambda each: each["spec"]["nodeName"])
    assert wait_for("n1's page", lambda: kernel_limits(cluster, first)) == (25000, 128 << 20, 128 << 20)
    assert wait_for("n2's page", lambda: kernel_limits(cluster, second)) == ("max", 128 << 20, 128 << 20)
    assert cluster.node("n2").ignored_settings == ["cgroupRoot"]

    cluster.set_limits(first, "app", cpu=None, memory=None)
    cluster.set_limits(first, memory=64 << 20)
    assert kernel_limits(cluster, first) == ("max", "max", 64 << 20)


def test_a_kubelet_can_be_stopped_and_started(cluster):
    cluster.stop_kubelet("n2")
    try:
        with pytest.raises(UnavailableError, match="connection refused"):
            cluster.client.node_page(cluster.node("n2").kubelet, "configz")
    finally:
        cluster.start_kubelet("n2")
    assert b'"cpuCFSQuota":false' in cluster.client.node_page(cluster.node("n2").kubelet, "configz")


def test_a_control_plane_alone_takes_flags_in_a_folder_of_any_name(tmp_path_factory, monkeypatch):
    folder = tmp_path_factory.mktemp("t") / "é '$x"
    folder.mkdir()
    monkeypatch.setattr("tempfile.tempdir", str(folder))
    with disposable_cluster([], api_flags=["--runtime-config=batch/v1=false"], controllers=()) as cluster:
        versions = cluster.kubectl("api-versions").split()
        assert ("apps/v1" in versions, "batch/v1" in versions) == (True, False)
        assert cluster.kubectl("get", "nodes") == ""
    assert list(folder.iterdir()) == []


def test_a_daemon_that_fails_is_named_with_its_reason():
    with (
        pytest.raises(ClusterError, match=r"kube-apiserver ended: .*unknown flag: --nonsense"),
        disposable_cluster([], api_flags=["--nonsense"]),
    ):
        pass


def test_the_obstacle_says_what_to_install(monkeypatch):
    assert obstacle() is None
    monkeypatch.setattr(
        "shutil.which", lambda name, path=None: None if name in ("kubelet", "ctr") else "/bin/busybox"
    )
    assert obstacle(nodes=False) is None
    assert obstacle() == (
        "A private cluster needs ctr, kubelet on PATH. On Debian and Ubuntu: apt-get install containerd. "
        "With conda: conda install -c conda-forge kubernetes-node."
    )
