"""What a private cluster needs and the guest lacks. On a disk of its own, it rebuilds no image."""

import shutil
import subprocess
from pathlib import Path

from harness.tools import TOOLS, install_kubernetes

_KUBERNETES = ("etcd", "kube-apiserver", "kube-controller-manager", "kube-scheduler", "kubelet", "kubectl")
# It must be the build that goes with the guest's libraries.
_OPENSSL = """
cd "$(mktemp -d)"
chown _apt .
apt-get download -qq openssl >&2
dpkg-deb --fsys-tarfile openssl*.deb | tar -xO ./usr/bin/openssl
rm -r "$PWD"
"""


def build_programs_disk(guest: Path, scratch: Path) -> Path:
    install_kubernetes()
    files, disk = scratch / "programs", scratch / "programs.raw"
    files.mkdir()
    for name in _KUBERNETES:
        shutil.copy(TOOLS / "bin" / name, files)
    with (files / "openssl").open("wb") as program:
        subprocess.run(["chroot", guest / "root", "sh", "-ec", _OPENSSL], check=True, stdout=program)
    (files / "openssl").chmod(0o755)
    subprocess.run(
        ["mke2fs", "-q", "-t", "ext4", "-d", files, disk, "1G"], check=True, stdout=subprocess.DEVNULL
    )
    return disk
