"""Boot the guest, and run shell scripts in it through a shared folder."""

import socket
import subprocess
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

_JOB_SECONDS = 1800


@dataclass
class Guest:
    qemu: subprocess.Popen[bytes]
    # /share in the guest.
    share: Path
    # Its engine, as seen from outside.
    url: str

    def run(self, script: str) -> str:
        """Run a script as root, stopping at its first failure, and return its output."""
        status = self.share / "status"
        status.unlink(missing_ok=True)
        (self.share / "job.partial").write_text(script)
        (self.share / "job.partial").rename(self.share / "job")
        deadline = time.monotonic() + _JOB_SECONDS
        while not status.exists():
            if self.qemu.poll() is not None or time.monotonic() > deadline:
                console = (self.share.parent / "console.log").read_text(errors="replace")
                raise RuntimeError(f"The guest did not finish:\n{script}\n{console[-2000:]}")
            time.sleep(0.2)
        output = (self.share / "output").read_text()
        if status.read_text().strip() != "0":
            raise RuntimeError(f"This failed in the guest:\n{script}\n{output}")
        return output


def _free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as server:
        return int(server.getsockname()[1])


@contextmanager
def booted(folder: Path, kernel_options: str = "", second_disk: Path | None = None) -> Iterator[Guest]:
    """Each boot starts from the same disk, since its writes are thrown away. It has no route out."""
    port = _free_port()
    with tempfile.TemporaryDirectory(prefix="auditor-guest-") as scratch:
        share = Path(scratch, "share")
        share.mkdir()
        options = {
            "-accel": "tcg",
            "-cpu": "max",
            "-smp": "1",
            "-m": "2048",
            "-display": "none",
            "-kernel": str(folder / "vmlinuz"),
            "-initrd": str(folder / "initrd"),
            "-append": f"console=ttyS0 quiet mitigations=off panic=-1 {kernel_options}",
            "-drive": f"file={folder / 'disk.raw'},format=raw,if=virtio,snapshot=on",
            "-virtfs": f"local,path={share},mount_tag=share,security_model=none",
            "-nic": f"user,model=virtio-net-pci,restrict=on,hostfwd=tcp:127.0.0.1:{port}-:2375",
            "-serial": f"file:{scratch}/console.log",
        }
        # The guest must not outlive a harness that is killed.
        command = ["setpriv", "--pdeathsig", "KILL", "qemu-system-x86_64", "-no-reboot"]
        extra = ["-drive", f"file={second_disk},format=raw,if=virtio,readonly=on"] if second_disk else []
        with subprocess.Popen(
            [*command, *(word for option in options.items() for word in option), *extra]
        ) as qemu:
            try:
                guest = Guest(qemu, share, f"tcp://127.0.0.1:{port}")
                guest.run("systemctl start docker")
                yield guest
            finally:
                qemu.kill()
