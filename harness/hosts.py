"""Run the installed product, probes included, on real cgroup v2 hosts, and keep each record.

Run as `python -m harness.hosts [HOST...]`, as root on Debian for x86-64. It fails on any wrong verdict.
"""

import json
import os
import shlex
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from itertools import groupby
from pathlib import Path
from typing import Any, NamedTuple

from auditor.judge.catalogue.usage import HURTING
from auditor.model.record import FORMAT
from harness.docker28 import copy_like_29
from harness.guest.image import build_base, build_disk
from harness.guest.machine import Guest, booted
from harness.guest.programs import build_programs_disk
from harness.tools import ROOT, TOOLS, apt_install, install_clients

_PROGRAMS = {"qemu-system-x86_64": "qemu-system-x86", "debootstrap": "debootstrap", "mke2fs": "e2fsprogs"}
_RUN = "run compose.yaml --path envelope --path direct --prove --timeout 180 --format json"
_SCAN = "scan --timeout 180 --format json"
_RESOURCES = ("cpu", "memory", "pids")

_SWAP = "swapoff -a; dd if=/dev/zero of=/swap bs=1M count={}; chmod 600 /swap; mkswap /swap; swapon /swap"
_CGROUPFS = """
echo '{"bridge": "none", "iptables": false, "exec-opts": ["native.cgroupdriver=cgroupfs"]}' \
  >/etc/docker/daemon.json
systemctl restart docker
"""
_ROOTLESS = """
chmod 666 /dev/net/tun
mkdir -p /etc/systemd/user
cat >/etc/systemd/user/docker.service <<END
[Service]
Type=notify
NotifyAccess=all
Delegate=yes
TimeoutSec=0
Environment=PATH=/usr/share/docker.io/contrib:/usr/sbin:/usr/bin
ExecStart=/usr/share/docker.io/contrib/dockerd-rootless.sh --iptables=false --bridge=none {options}
END
loginctl enable-linger lab
systemctl start user@1000
for action in daemon-reload "restart docker"; do
  runuser -u lab -- env XDG_RUNTIME_DIR=/run/user/1000 systemctl --user $action
done
"""

_PODMAN_WITHOUT_SESSION = """
cd /home/lab
setsid -f setpriv --reuid lab --regid lab --init-groups env HOME=/home/lab USER=lab \
  podman system service --time=0 unix:///home/lab/podman.sock >/dev/null 2>&1
until [ -S podman.sock ]; do sleep 1; done
"""
_ROOTLESS_PODMAN = """
swapoff -a
useradd --create-home --uid 1001 pod
loginctl enable-linger pod
systemctl start user@1001
runuser -u pod -- env XDG_RUNTIME_DIR=/run/user/1001 systemctl --user start podman.socket
"""
_DOCKER_28 = """
swapoff -a
cp -r /share/docker-28 /opt
systemctl stop docker.socket docker containerd
systemctl mask containerd
echo '{"bridge": "none", "iptables": false, "data-root": "/var/lib/docker-28"}' >/etc/docker/daemon.json
cat >/etc/systemd/system/docker.service.d/version.conf <<END
[Service]
Environment=PATH=/opt/docker-28/bin:/usr/sbin:/usr/bin
ExecStart=
ExecStart=/opt/docker-28/like-29/dockerd -H fd://
END
systemctl daemon-reload
systemctl start docker
docker version --format '{{.Server.MinAPIVersion}}' | grep -x 1.44
"""
_BUSYBOX = """
mkdir -p /tmp/image/bin; cp /usr/bin/busybox /tmp/image/bin
for applet in $(busybox --list); do [ $applet = busybox ] || ln -sf busybox /tmp/image/bin/$applet; done
tar -C /tmp/image -c . | docker import - busybox
"""
_SLICES = """
up() { name=$1; shift; docker run -d --network none --name $name "$@" busybox sleep 3000; }
up healthy -m 64m --cpus 0.5 --pids-limit 20
up throttled -m 256m --cgroup-parent high.slice
up swapless -m 64m --memory-swap 256m --cgroup-parent swapless.slice
up moved -m 32m
systemctl set-property --runtime high.slice MemoryHigh=16M
systemctl set-property --runtime swapless.slice MemorySwapMax=0
docker inspect -f '{{.State.Pid}}' moved >/sys/fs/cgroup/init.scope/cgroup.procs
"""
# Each name starts with the code of the finding that it must get, or with `quiet`.
_HURTING = """
docker ps -aq | xargs -r docker rm -f
up() { name=$1 script=$2; shift 2; docker run -d --network none --name $name "$@" busybox sh -c "$script"; }
hog='dd if=/dev/zero of=/dev/null bs=48M count=1'
mkdir -p /run/systemd/system/small.slice.d
printf '[Slice]\\nMemoryMax=80M\\n' >/run/systemd/system/small.slice.d/limit.conf
systemctl daemon-reload
up out-of-memory "$hog; sleep 3000" -m 32m
up out-of-memory.stopped "sleep 2; exec $hog" -m 32m
up near-limit 'dd if=/dev/zero of=/dev/shm/full bs=1M count=59; sleep 3000' -m 64m
up forks-refused '(for i in $(seq 30); do sleep 2 & done); sleep 3; exec sleep 3000' --pids-limit 20
up quiet.cache 'dd if=/dev/zero of=/file bs=1M count=80 conv=fsync; sleep 3000' -m 32m
up quiet.neighbour 'exec sleep 3000' -m 64m --cgroup-parent small.slice
docker exec quiet.neighbour dd if=/dev/zero of=/dev/shm/file bs=1M count=40
up killed-from-above "$hog; sleep 3000" -m 64m --cgroup-parent small.slice
up cpu-throttled 'while :; do :; done' --cpus 0.05
up memory-thrashing 'dd if=/dev/zero of=/f bs=1M count=32 conv=fsync
  for i in 1 2 3; do dd if=/f of=/dev/null bs=64k; done; touch /ready
  while :; do dd if=/f of=/dev/null bs=64k; done' -m 20m
until [ -e /proc/$(docker inspect -f '{{.State.Pid}}' memory-thrashing)/root/ready ]; do sleep 3; done
"""
_KUBERNETES = """
systemctl stop docker.socket docker containerd
mount -o ro /dev/vdb /usr/local/bin
echo +cpu +cpuset +hugetlb >/sys/fs/cgroup/cgroup.subtree_control
"""
_KUBERNETES_RUN = (
    "run /share/pod.yaml --private-cluster --prove --timeout 180 --deploy-timeout 600 --format json"
)
_UNDER_SLICES = ("throttled memory different", "swapless swap different", "moved memory missing")


class Variant(NamedTuple):
    """A host. Those with the same boot options share one boot, so each set-up builds on the last."""

    name: str
    set_up: str = ""
    boot_options: str = ""
    user: str = "root"
    # Unset where the product runs outside the guest.
    socket: str | None = "/run/docker.sock"
    # What this host cannot enforce, and the hop at which `direct` loses it.
    loses: tuple[tuple[str, str], ...] = ()
    warns: tuple[str, ...] = ()
    # For a scan of what `set_up` started: `workload resource verdict` for each limit that is not enforced.
    scan_finds: tuple[str, ...] | None = None
    named_for_symptoms: bool = False
    # It runs a pod on a private cluster instead.
    kubernetes: bool = False
    # Puts what `set_up` needs in the shared folder.
    shares: Callable[[Path], None] | None = None


VARIANTS = (
    Variant("v2-systemd"),
    Variant("v2-remote", socket=None),
    Variant("v2-scan", _BUSYBOX + _SLICES, scan_finds=_UNDER_SLICES),
    Variant("v2-scan-agent", socket=None, scan_finds=_UNDER_SLICES),
    Variant("v2-usage", _BUSYBOX + _HURTING, scan_finds=(), named_for_symptoms=True),
    Variant("v2-usage-agent", socket=None, scan_finds=(), named_for_symptoms=True),
    Variant(
        "v2-podman",
        "docker rm -f $(docker ps -aq); systemctl start podman.socket",
        socket="/run/podman/podman.sock",
    ),
    Variant(
        "v2-rootless-podman-no-session",
        _PODMAN_WITHOUT_SESSION,
        user="lab",
        socket="/home/lab/podman.sock",
        loses=tuple((resource, "kernel") for resource in _RESOURCES),
    ),
    Variant("v2-rootless", _ROOTLESS.format(options=""), user="lab", socket="/run/user/1000/docker.sock"),
    Variant(
        "v2-rootless-driver-none",
        _ROOTLESS.format(options="--exec-opt native.cgroupdriver=cgroupfs"),
        user="lab",
        socket="/run/user/1000/docker.sock",
        loses=tuple((resource, "kernel") for resource in _RESOURCES),
    ),
    Variant("v2-systemd-swap", _SWAP.format(256), warns=("swap-open",)),
    # Less than twice the memory limit.
    Variant("v2-little-swap", _SWAP.format(64), warns=("swap-open",)),
    Variant("v2-cgroupfs", f"swapoff -a\n{_CGROUPFS}"),
    Variant("v2-kubernetes", _KUBERNETES, kubernetes=True),
    Variant("v2-rootless-podman", _ROOTLESS_PODMAN, user="pod", socket="/run/user/1001/podman/podman.sock"),
    Variant("v2-docker-28", _DOCKER_28, shares=copy_like_29),
    Variant("v2-no-memory-controller", boot_options="cgroup_disable=memory", loses=(("memory", "engine"),)),
)


def _auditor(guest: Guest, variant: Variant, arguments: str) -> str:
    """The command's standard output, whatever its status."""
    if variant.socket is None:
        command = [sys.executable, "-m", "auditor", *arguments.split(), "--host", guest.url]
        environment = os.environ | {"PATH": f"{TOOLS / 'bin'}{os.pathsep}{os.environ['PATH']}"}
        return subprocess.run(
            command, cwd=guest.share, env=environment, capture_output=True, text=True
        ).stdout
    script = (
        f"cd; cat >compose.yaml; export DOCKER_HOST=unix://{variant.socket};"
        f" python3 -m auditor {arguments} 2>progress"
    )
    return guest.run(f"runuser -u {variant.user} -- sh -c {shlex.quote(script)} </share/compose.yaml || true")


def _faults(variant: Variant, record: dict[str, Any], diagnosis: dict[str, Any]) -> list[str]:
    lost = dict(variant.loses)
    expected: dict[tuple[str, str], tuple[str, str | None, str]] = {}
    for resource in _RESOURCES:
        expected["envelope", resource] = ("missing", "envelope", "exceeded")
        hop = lost.get(resource)
        expected["direct", resource] = ("missing", hop, "exceeded") if hop else ("enforced", None, "held")
    found = {
        (replica["path"], check["resource"]): (
            check["verdict"],
            check["lost_at"],
            (check["probe"] or {}).get("result"),
        )
        for replica in record.get("replicas", ())
        for check in replica["checks"]
    }
    faults = [error["message"] for error in record["errors"] + diagnosis["errors"]]
    faults += [
        f"{key}: {found.get(key)}, not {wanted}"
        for key, wanted in expected.items()
        if found.get(key) != wanted
    ]
    if not record.get("cleanup", {}).get("verified"):
        faults.append("the clean-up was not verified")
    codes = {finding["code"] for finding in record["findings"]}
    faults += [f"no {code} finding" for code in variant.warns if code not in codes]
    fixes = [
        {finding["fix"] for finding in result["findings"] if finding["code"] == "host-cannot-enforce"}
        for result in (record, diagnosis)
    ]
    if fixes[0] != fixes[1] or bool(fixes[0]) != bool(lost):
        faults.append(f"the run's fixes for the host are {fixes[0]}, and doctor's are {fixes[1]}")
    return faults


def _wrong_symptoms(record: dict[str, Any]) -> list[str]:
    names = [replica["workload"] for replica in record["replicas"]] + ["out-of-memory.stopped"]
    due = {f"{name} {name.partition('.')[0]}" for name in names if not name.startswith("quiet")}
    found = {f"{each['workload']} {each['code']}" for each in record["findings"] if each["code"] in HURTING}
    return sorted(due ^ found)


def _kubernetes_faults(record: dict[str, Any]) -> list[str]:
    found = {
        (replica["container"], check["resource"], (check["probe"] or {}).get("result"))
        for replica in record.get("replicas", ())
        for check in replica["checks"]
        if check["verdict"] == "enforced"
    }
    wanted = {(name, resource, "held") for name in ("app", "proxy") for resource in ("cpu", "memory")}
    faults = [each["message"] for each in record["errors"] + record["findings"] if record["exit_status"]]
    return faults + [f"not enforced and {each}" for each in sorted(wanted - found)]


def _try_host(guest: Guest, variant: Variant) -> bool:
    started = time.monotonic()
    if variant.shares:
        variant.shares(guest.share)
    guest.run(variant.set_up)
    if variant.kubernetes:
        record = _auditor(guest, variant, _KUBERNETES_RUN)
        faults = _kubernetes_faults(json.loads(record))
    elif variant.scan_finds is None:
        diagnosis = _auditor(guest, variant, "doctor --format json")
        record = _auditor(guest, variant, _RUN if variant.socket else f"{_RUN} --shared-host")
        faults = _faults(variant, json.loads(record), json.loads(diagnosis))
    else:
        record = _auditor(guest, variant, _SCAN if variant.socket else f"{_SCAN} --agent")
        found = {
            f"{replica['workload']} {check['resource']} {check['verdict']}"
            for replica in json.loads(record)["replicas"]
            for check in replica["checks"]
            if check["verdict"] not in ("enforced", "unlimited")
        }
        faults = sorted(found.symmetric_difference(variant.scan_finds))
        faults += _wrong_symptoms(json.loads(record)) if variant.named_for_symptoms else []
    folder = ROOT / "evidence" / ("runs" if faults else "reference")
    folder.mkdir(parents=True, exist_ok=True)
    path = folder / f"format-{FORMAT}-{variant.name}.json"
    path.write_text(record)
    outcome = "WRONG" if faults else "right"
    print(
        f"{variant.name}: {outcome}, {time.monotonic() - started:.0f} s, {path.relative_to(ROOT)}", flush=True
    )
    for fault in faults:
        print(f"  {fault}", flush=True)
    return not faults


def main(names: list[str], folder: Path = TOOLS / "guest") -> None:
    known = [variant.name for variant in VARIANTS]
    if unknown := set(names) - set(known):
        sys.exit(f"There is no host {' or '.join(sorted(unknown))}. There are: {', '.join(known)}.")
    if os.geteuid() != 0:
        sys.exit("Building the guest needs root.")
    apt_install(_PROGRAMS, busybox=True)
    install_clients()
    build_base(folder)
    build_disk(folder, ROOT)
    outcomes = []
    chosen = [variant for variant in VARIANTS if variant.name in (names or known)]
    with tempfile.TemporaryDirectory(prefix="auditor-guest-") as scratch:
        programs = (
            build_programs_disk(folder, Path(scratch)) if any(each.kubernetes for each in chosen) else None
        )
        for boot_options, variants in groupby(chosen, lambda variant: variant.boot_options):
            with booted(folder, boot_options, programs) as guest:
                for name in ("compose.yaml", "pod.yaml"):
                    shutil.copy(ROOT / "harness/guest" / name, guest.share)
                outcomes += [_try_host(guest, variant) for variant in variants]
    print(f"{sum(outcomes)} passed, {outcomes.count(False)} failed")
    sys.exit(not all(outcomes))


if __name__ == "__main__":
    main(sys.argv[1:])
