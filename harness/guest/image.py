"""Build the guest's root folder, kernel and initrd once, and its disk each time the product changes."""

import lzma
import shutil
import subprocess
import sys
from pathlib import Path

_SUITE = "trixie"
_PYTHON = "3.13"
_PACKAGES = (
    "systemd,systemd-sysv,dbus,dbus-user-session,libpam-systemd,kmod,iproute2,busybox-static,"
    "docker.io,docker-cli,docker-compose,uidmap,rootlesskit,slirp4netns,python3,podman,crun"
)
# Debian builds these as modules, and the root disk needs them.
_BOOT_MODULES = ("virtio_blk", "crc32c_generic", "ext4")
_INIT = """#!/busybox sh
/busybox mount -t devtmpfs dev /dev
for module in /modules/*; do /busybox insmod $module; done
/busybox mount -t ext4 /dev/vda /new && exec /busybox switch_root /new /sbin/init
"""
_JOB_RUNNER = """modprobe -a virtio_net 9pnet_virtio 9p overlay tun
mount -t 9p -o trans=virtio share /share
ip link set eth0 up
ip addr add 10.0.2.15/24 dev eth0
while sleep 0.5; do
  [ -e /share/job ] || continue
  mv /share/job /run/job
  sh -e /run/job >/share/output 2>&1
  echo $? >/share/status.partial
  mv /share/status.partial /share/status
done
"""
_UNITS = "etc/systemd/system"
_FILES = {
    "etc/hostname": "guest\n",
    "etc/docker/daemon.json": '{"bridge": "none", "iptables": false}\n',
    "jobs.sh": _JOB_RUNNER,
    f"{_UNITS}/jobs.service": "[Service]\nExecStart=/bin/sh /jobs.sh\n",
    # QEMU forwards this port from the loopback address alone.
    f"{_UNITS}/docker.service.d/tcp.conf": (
        "[Service]\nExecStart=\nExecStart=/usr/sbin/dockerd -H fd:// -H tcp://0.0.0.0:2375 --tls=false"
        " --containerd=/run/containerd/containerd.sock\n"
    ),
}
_MASKED_UNITS = ("serial-getty@ttyS0", "getty@tty1", "getty-static", "ldconfig")


def _output(*command: str | Path, cwd: Path | None = None) -> str:
    return subprocess.run(command, cwd=cwd, check=True, stdout=subprocess.PIPE, text=True).stdout


def _debian_mirror() -> str:
    listed = _output("apt-get", "indextargets", "--format", "$(REPO_URI)", "Origin: Debian", "Label: Debian")
    if not listed:
        sys.exit("apt knows no Debian package source. Run this on Debian, after `apt-get update`.")
    return listed.split()[0]


def build_base(folder: Path) -> None:
    """Leaves `root`, `vmlinuz` and `initrd` in the folder, unless this very recipe has built them."""
    recipe, mark = Path(__file__).read_bytes(), folder / "recipe"
    if mark.exists() and mark.read_bytes() == recipe:
        return
    print(f"Building a Debian {_SUITE} guest in {folder}", flush=True)
    shutil.rmtree(folder, ignore_errors=True)
    root = folder / "root"
    root.mkdir(parents=True)
    # In a mount namespace of its own, so that a failed build leaves nothing mounted.
    bootstrap = ("unshare", "--mount", "debootstrap", "--variant=minbase", f"--include={_PACKAGES}")
    _output(*bootstrap, _SUITE, root, _debian_mirror())
    for name, text in _FILES.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text(text)
    (root / "share").mkdir()
    (root / _UNITS / "multi-user.target.wants/jobs.service").symlink_to("../jobs.service")
    for unit in _MASKED_UNITS:
        (root / _UNITS / f"{unit}.service").symlink_to("/dev/null")
    _output("chroot", root, "useradd", "--create-home", "lab")
    _build_initrd(folder, _unpack_kernel(folder))
    mark.write_bytes(recipe)


def _unpack_kernel(folder: Path) -> str:
    root, unpacked = folder / "root", folder / "kernel"
    package = "$(apt-cache depends linux-image-amd64 | awk '/Depends/ {print $2; exit}')"
    _output("chroot", root, "sh", "-c", f"cd /tmp && apt-get update -qq && apt-get download {package}")
    _output("dpkg-deb", "--extract", next(root.glob("tmp/linux-image*.deb")), unpacked)
    for archive in (*root.glob("tmp/*.deb"), *root.glob("var/cache/apt/archives/*.deb")):
        archive.unlink()
    modules = next(unpacked.glob("usr/lib/modules/*"))
    shutil.move(modules, root / "usr/lib/modules" / modules.name)
    next(unpacked.glob("boot/vmlinuz-*")).rename(folder / "vmlinuz")
    shutil.rmtree(unpacked)
    _output("chroot", root, "depmod", modules.name)
    return modules.name


def _build_initrd(folder: Path, kernel_version: str) -> None:
    root, tree = folder / "root", folder / "initrd.tree"
    for name in ("dev", "new", "modules"):
        (tree / name).mkdir(parents=True)
    shutil.copy(root / "usr/bin/busybox", tree)
    steps = _output("chroot", root, "modprobe", "-S", kernel_version, "-aD", *_BOOT_MODULES).splitlines()
    in_load_order = dict.fromkeys(step.split()[1] for step in steps if step.startswith("insmod"))
    for index, module in enumerate(in_load_order):
        (tree / f"modules/{index:02}.ko").write_bytes(lzma.decompress((root / module[1:]).read_bytes()))
    (tree / "init").write_text(_INIT)
    (tree / "init").chmod(0o755)
    _output("sh", "-c", "find . | ./busybox cpio -o -H newc >../initrd", cwd=tree)
    shutil.rmtree(tree)


def build_disk(folder: Path, project: Path) -> None:
    """Install the project's wheel and its dependencies for the guest's Python, and write `disk.raw`."""
    root = folder / "root"
    packages = f"usr/local/lib/python{_PYTHON}/dist-packages"
    wheels = folder / "wheels"
    for stale in (root / packages, wheels):
        shutil.rmtree(stale, ignore_errors=True)
    pip = (sys.executable, "-m", "pip", "-qq", "--disable-pip-version-check")
    _output(*pip, "wheel", "--no-deps", "--wheel-dir", wheels, project)
    for_guest = ("--python-version", _PYTHON, "--only-binary", ":all:", "--target", root / packages)
    _output(*pip, "install", "--no-compile", "--root-user-action=ignore", *for_guest, *wheels.iterdir())
    # Compiling under emulation would take most of each run.
    _output("chroot", root, "/usr/bin/python3", "-m", "compileall", "-q", f"/{packages}")
    (folder / "disk.raw").unlink(missing_ok=True)
    _output("mke2fs", "-q", "-t", "ext4", "-d", root, folder / "disk.raw", "4G")
