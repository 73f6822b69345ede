"""What a run on a cluster decides before it touches one."""

import pytest

from auditor.kernel import cgroup
from auditor.kernel.layout import UnreadError
from auditor.kernel.pod_reader import NODE_TOP, OWN_TOP, PodDump
from auditor.kernel.probes import memory
from auditor.kernel.probes.shell import KILLED_WHOLE, Target
from auditor.model.host import Endpoint, Host
from auditor.model.observation import KernelReading
from auditor.model.result import InputError
from auditor.runtimes.kubernetes import stand_in
from auditor.runtimes.kubernetes.private_cluster.furnishing import read_kubelet_config
from auditor.sources import load

ID = "ab" * 32


@pytest.mark.parametrize(
    ("options", "status", "words"),
    [
        ("--kube-context=prod", 3, "--shared-host"),
        ("--kube-context=a --kube-context=b", 1, "one cluster"),
        ("--kube-context=prod --private-cluster", 1, "cannot go with"),
        ("--path=kubernetes --path=direct", 1, "one runtime"),
        ("--path=kubernetes --private-engine", 1, "--private-engine is not for"),
        ("--path=direct --private-cluster", 1, "is for the kubernetes path"),
        ("--private-cluster --pull", 1, "only its own busybox"),
        ("--kubelet-config=absent.yaml", 1, "absent.yaml"),
    ],
)
def test_a_refusal_makes_nothing(auditor, examples, tmp_path, options, status, words):
    done = auditor(
        "run", examples / "kubernetes/web.yaml", *options.split(), KUBECONFIG=str(tmp_path / "none")
    )

    assert (done.status, words in " ".join((done.stdout + done.stderr).split())) == (status, True)
    assert list(tmp_path.iterdir()) == []


def test_only_manifests_take_the_path(auditor, examples):
    assert auditor("run", examples / "atlas.yaml", "--path=kubernetes").status == 1


@pytest.mark.parametrize(
    "text",
    [
        "\ufeff# ours\r\ncpuCFSQuota: false\r\n",
        '{"kubeletconfig": {"cpuCFSQuota": false}}',
        "kind: ClusterConfiguration\n---\nkind: KubeletConfiguration\ncpuCFSQuota: false\n",
    ],
)
def test_kubelet_settings_as_they_are_saved(tmp_path, text):
    (path := tmp_path / "kubelet.yaml").write_text(text)

    assert read_kubelet_config(str(path))[0]["cpuCFSQuota"] is False


@pytest.mark.parametrize("text", ["", "- a\n", "kind: Pod\n"])
def test_a_file_without_kubelet_settings_is_refused(tmp_path, text):
    (path := tmp_path / "kubelet.yaml").write_text(text)

    with pytest.raises(InputError):
        read_kubelet_config(str(path))


def test_a_stand_in_takes_only_the_size_and_the_nodes_of_its_workload(tmp_path):
    (path := tmp_path / "pod.yaml").write_text("""
        apiVersion: v1
        kind: Pod
        metadata: {name: web, labels: {app: secret}}
        spec:
          hostNetwork: true
          priorityClassName: secret
          nodeSelector: {disk: ssd}
          containers:
            - name: app
              image: secret
              env: [{name: KEY, value: secret}]
              resources: {limits: {cpu: 0.5, memory: 1Gi, nvidia.com/gpu: 1}}
    """)
    (workload,) = load([str(path)]).workloads

    spec = stand_in.spec_for(stand_in.written_spec(workload), stand_in.Image("busybox"), private=False)

    assert spec["containers"][0]["resources"] == {"limits": {"cpu": "500m", "memory": "1Gi"}}
    assert (spec["nodeSelector"], spec["activeDeadlineSeconds"]) == ({"disk": "ssd"}, 3600)
    assert "secret" not in str(spec)
    assert "hostNetwork" not in spec
    assert list(stand_in.left_out(workload, private=True)) == ["priorityClassName", "nodeSelector"]


def dump(top, text):
    return PodDump("\n".join(["KernelPageSize: 4 kB", *text.split(";"), "end of cgroups"]), top)


@pytest.mark.parametrize(
    "text",
    [
        f"/cgroup;/cgroup/pod;cpu.max=10000 100000;/cgroup/pod/{ID};cpu.max=25000 100000",
        "/cgroup/cpu,cpuacct/pod;cpu.cfs_quota_us=10000;"
        f"/cgroup/cpu,cpuacct/pod/{ID};cpu.cfs_quota_us=25000;/cgroup/unified/pod/{ID};cpu.max=1 1",
    ],
)
def test_an_agent_finds_a_container_and_its_pod_on_either_version(text):
    printed = dump(NODE_TOP, text)

    reading = printed.reading(printed.cgroup_of(ID))

    assert cgroup.cap(reading.files, "cpu") == 250_000_000
    assert cgroup.ancestors_cap(reading, "cpu").amount == 100_000_000


def test_the_top_cgroup_is_a_container_s_own_only_if_it_runs_there():
    assert dump(OWN_TOP, f"{OWN_TOP};memory.max=4096;reader=here").cgroup_of(ID) == "/"
    with pytest.raises(UnreadError):
        dump(OWN_TOP, f"{OWN_TOP};memory.max=4096").cgroup_of(ID)


@pytest.mark.parametrize(
    ("output", "pod_cap", "result"),
    [
        (f"probe under 1+0\nbefore memory.events oom 0\n{KILLED_WHOLE}", 64, "held"),
        (f"probe under 1+0\nbefore memory.events oom 0\n{KILLED_WHOLE}", 48, "inconclusive"),
        ("probe under 1+0\nbefore memory.events oom 0", 64, "inconclusive"),
        (KILLED_WHOLE, 64, "inconclusive"),
    ],
)
def test_a_kill_of_the_whole_container_proves_only_its_own_limit(output, pod_cap, result):
    reading = KernelReading(
        cgroup="/pod/app",
        files={"memory.max": str(64 << 20)},
        ancestors={"/pod": {"memory.max": str(pod_cap << 20)}},
        page_size=4096,
        host_swap_bytes=0,
    )
    host = Host(endpoint=Endpoint(""), memory_bytes=8 << 30)

    assert memory.probe(Target(64 << 20, reading, host, lambda command: output, "/pod")).result == result
