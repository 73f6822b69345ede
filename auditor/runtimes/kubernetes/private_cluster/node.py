"""One node of a private cluster: its kubelet's settings, its containerd, its network and its only image."""

import hashlib
import io
import json
import platform
import re
import tarfile
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from auditor.lab.stand_in import busybox_archive
from auditor.runtimes.kubernetes.client import Kubelet

# Busybox, which sleeps. It is also the sandbox. A pod that names it must not ask for a pull.
IMAGE = "localhost/stand-in:1"

Settings = Mapping[str, Any]

# It runs in the node's folder and own mount namespace. A kubelet starts each time that `wanted` appears.
SCRIPT = """
name=$1 address=$2
ip address add "$address/32" dev lo
mount --bind lib /var/lib
mount --bind log /var/log
mount -t tmpfs tmpfs /run
daemon "$name/containerd" containerd --config=containerd.toml &
await /run/containerd/containerd.sock
ctr --namespace=k8s.io images import ../image.tar >/dev/null
while await wanted; do
    rm wanted
    daemon "$name/kubelet" kubelet --config=kubelet.json --kubeconfig=../kubeconfig \\
        --hostname-override="$name" --node-ip="$address"
done
"""

# The snapshotters that are left out would load kernel modules, and `opt` writes to /opt.
_CONTAINERD = """
version = 2
disabled_plugins = [
    "io.containerd.internal.v1.opt",
    "io.containerd.snapshotter.v1.aufs",
    "io.containerd.snapshotter.v1.btrfs",
    "io.containerd.snapshotter.v1.devmapper",
    "io.containerd.snapshotter.v1.zfs",
]
[plugins."io.containerd.grpc.v1.cri"]
sandbox_image = "{image}"
disable_apparmor = true
restrict_oom_score_adj = true
cni.bin_dir = {network}
cni.conf_dir = {network}
containerd.runtimes.runc.runtime_type = "io.containerd.runc.v2"
containerd.runtimes.runc.options.SystemdCgroup = false
"""

# A pod's network stays empty. It only needs an address to count as started.
_NETWORK_PLUGIN = """#!/bin/sh
cat >/dev/null
if [ "$CNI_COMMAND" = ADD ]; then
    printf '{"cniVersion": "0.3.1", "interfaces": [{"name": "%s", "sandbox": "%s"}], ' \\
        "$CNI_IFNAME" "$CNI_NETNS"
    echo '"ips": [{"version": "4", "interface": 0, "address": "198.51.100.1/32"}]}'
fi
"""

_DEFAULTS: Settings = {
    "failSwapOn": False,
    "failCgroupV1": False,
    "enforceNodeAllocatable": [],
    "clusterDNS": ["10.96.0.10"],
    # How full the host is should evict nothing, and never cost the only image.
    "evictionHard": {"memory.available": "0%"},
    "imageGCHighThresholdPercent": 100,
    "imageGCLowThresholdPercent": 99,
    "kubeAPIQPS": 200,
    "kubeAPIBurst": 400,
}


class Node:
    def __init__(self, cluster_folder: Path, cluster_cgroup: str, number: int, settings: Settings) -> None:
        self.name = f"n{number}"
        # The API server refuses to proxy to a loopback address. These are reserved for examples.
        self.address = f"192.0.2.{number}"
        self.kubelet = Kubelet(self.name, self.address)
        self.folder = cluster_folder / self.name
        self.static_pods = self.folder / "static-pods"
        self.cgroup = f"{cluster_cgroup}/{self.name}"
        self.settings = settings

    @property
    def ignored_settings(self) -> list[str]:
        return [key for key, value in self._fixed().items() if self.settings.get(key, value) != value]

    @property
    def unknown_settings(self) -> list[str]:
        """A kubelet only logs these, and starts without them."""
        log = (self.folder / "kubelet.log").read_text(errors="replace")
        return list(
            dict.fromkeys(
                re.findall(
                    r'unknown field \\"(.+?)\\"', log.partition("lenient decoding")[2].partition("\n")[0]
                )
            )
        )

    def _fixed(self) -> dict[str, Any]:
        """What ties the kubelet to this cluster, and keeps it from the host's cgroups and files."""
        cluster = self.folder.parent
        return {
            "apiVersion": "kubelet.config.k8s.io/v1beta1",
            "kind": "KubeletConfiguration",
            "address": self.address,
            "port": self.kubelet.port,
            "healthzPort": 0,
            "readOnlyPort": 0,
            "tlsCertFile": str(cluster / "server.crt"),
            "tlsPrivateKeyFile": str(cluster / "server.key"),
            "rotateCertificates": False,
            "serverTLSBootstrap": False,
            "authentication": {"x509": {"clientCAFile": str(cluster / "ca.crt")}},
            "containerRuntimeEndpoint": "unix:///run/containerd/containerd.sock",
            "imageServiceEndpoint": "",
            "cgroupDriver": "cgroupfs",
            "cgroupRoot": f"/{self.cgroup}",
            **dict.fromkeys(
                ("kubeletCgroups", "systemCgroups", "kubeReservedCgroup", "systemReservedCgroup"), ""
            ),
            "protectKernelDefaults": True,
            "oomScoreAdj": 0,
            "makeIPTablesUtilChains": False,
            "resolvConf": "",
            "staticPodPath": str(self.static_pods),
            "podLogsDir": "/var/log/pods",
            "volumePluginDir": "/var/lib/kubelet/volume-plugins",
        }

    def write_files(self) -> None:
        network = self.folder / "network"
        for folder in (self.folder / "lib", self.folder / "log", self.static_pods, network):
            folder.mkdir(parents=True)
        # containerd always calls a plugin of this name too.
        (network / "loopback").write_text(_NETWORK_PLUGIN)
        (network / "loopback").chmod(0o755)
        plugins = {"cniVersion": "0.3.1", "name": "none", "plugins": [{"type": "loopback"}]}
        (network / "none.conflist").write_text(json.dumps(plugins))
        containerd = _CONTAINERD.format(image=IMAGE, network=json.dumps(str(network), ensure_ascii=False))
        (self.folder / "containerd.toml").write_text(containerd, encoding="utf-8")

    def start_kubelet(self) -> None:
        (self.folder / "kubelet.json").write_text(json.dumps({**_DEFAULTS, **self.settings, **self._fixed()}))
        (self.folder / "kubelet.ended").unlink(missing_ok=True)
        (self.folder / "wanted").touch()


def write_image(path: Path, busybox: Path) -> None:
    layer = busybox_archive(busybox)
    configuration = {
        "os": "linux",
        "architecture": {"x86_64": "amd64", "aarch64": "arm64"}.get(platform.machine(), platform.machine()),
        "config": {"Env": ["PATH=/bin"], "Cmd": ["sh", "-c", "trap exit TERM; sleep 2147483647 & wait"]},
        "rootfs": {"type": "layers", "diff_ids": [f"sha256:{hashlib.sha256(layer).hexdigest()}"]},
    }
    manifest = [{"Config": "config.json", "RepoTags": [IMAGE], "Layers": ["layer.tar"]}]
    files = {
        "layer.tar": layer,
        "config.json": json.dumps(configuration).encode(),
        "manifest.json": json.dumps(manifest).encode(),
    }
    with tarfile.open(path, "w") as archive:
        for name, content in files.items():
            member = tarfile.TarInfo(name)
            member.size = len(content)
            archive.addfile(member, io.BytesIO(content))
