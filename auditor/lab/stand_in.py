"""What stands in for a workload on any runtime: a busybox that waits."""

import io
import os
import shutil
import subprocess
from pathlib import Path

_BUSYBOX = "busybox"
# PID 1 ignores a signal that it has no handler for. Reading a terminal that nobody writes to waits without
# a fork, which a pids limit of 1 would refuse; `sleep` is for a shell that cannot do that. Both end by
# themselves should every clean-up fail. It has no `$`, which Compose would interpolate.
SCRIPT = "trap 'exit 0' TERM; read -t 3600 _ <>/dev/ptmx; sleep 3600 & wait"
COMMAND = ("sh", "-c", SCRIPT)
USER = "65534:65534"


def search_path() -> str:
    return os.pathsep.join([os.environ.get("PATH", os.defpath), "/usr/sbin", "/sbin"])


def static_busybox() -> Path | None:
    for name in ("busybox.static", _BUSYBOX, "/bin/busybox"):
        if path := shutil.which(name):
            with Path(path).open("rb") as program:
                start = program.read(4096)
            # A dynamic executable names its loader in its first page.
            if start.startswith(b"\x7fELF") and b"/ld-" not in start:
                return Path(path)
    return None


def busybox_archive(busybox: Path) -> bytes:
    import tarfile

    applets = subprocess.run([busybox, "--list"], capture_output=True, text=True, check=True).stdout.split()
    program = busybox.read_bytes()
    buffer = io.BytesIO()
    with tarfile.open(fileobj=buffer, mode="w") as archive:
        folder, binary = tarfile.TarInfo("bin"), tarfile.TarInfo("bin/busybox")
        folder.type, folder.mode = tarfile.DIRTYPE, 0o755
        binary.size, binary.mode = len(program), 0o755
        archive.addfile(folder)
        archive.addfile(binary, io.BytesIO(program))
        for applet in applets:
            if applet != _BUSYBOX:
                link = tarfile.TarInfo(f"bin/{applet}")
                link.type, link.linkname = tarfile.SYMTYPE, _BUSYBOX
                archive.addfile(link)
    return buffer.getvalue()
