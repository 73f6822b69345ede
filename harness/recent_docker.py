"""A recent Docker beside the system's own: Debian's next release, unpacked into `.tools`."""

import os
import subprocess
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path
from unittest.mock import patch

from harness.engines import DisposableEngine, disposable_engine
from harness.tools import TOOLS, conda_install

_SUITE = "forky"
_KEYRING = "/usr/share/keyrings/debian-archive-keyring.gpg"
_PACKAGES = ("docker.io", "containerd")
_PROGRAMS = ("sbin/dockerd", "sbin/docker-proxy", "bin/containerd", "bin/containerd-shim-runc-v2")
_FOLDER = TOOLS / "recent-docker"


def install_recent_docker() -> Path:
    """The folder of its programs."""
    programs = _FOLDER / "bin"
    if not (programs / "runc").exists():
        print(f"Unpacking from Debian {_SUITE} into {_FOLDER}: {' '.join(_PACKAGES)}", flush=True)
        programs.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory() as scratch:
            for archive in _download(Path(scratch)):
                subprocess.run(["dpkg-deb", "--extract", archive, _FOLDER / "root"], check=True)
        # That release's own runc needs a newer C library than Debian 12 has.
        runc = conda_install("runc", {"runc": "runc=1.4"}) / "runc"
        for program in (*(_FOLDER / "root/usr" / name for name in _PROGRAMS), runc):
            (programs / program.name).unlink(missing_ok=True)
            (programs / program.name).symlink_to(program.resolve())
    return programs


def _download(scratch: Path) -> list[Path]:
    """With package lists of its own, so that the system's stay as they are."""
    mirrors = ["apt-get", "indextargets", "--format", "$(REPO_URI)", "Origin: Debian", "Label: Debian"]
    if not subprocess.check_output(mirrors):
        subprocess.run(["apt-get", "-qq", "update"], check=True)
    mirror = subprocess.check_output(mirrors, text=True).split()[0]
    (scratch / "sources.list").write_text(f"deb [signed-by={_KEYRING}] {mirror} {_SUITE} main\n")
    (scratch / "lists/partial").mkdir(parents=True)
    settings = {
        "Dir::Etc::SourceList": scratch / "sources.list",
        "Dir::Etc::SourceParts": "-",
        "Dir::State::Lists": scratch / "lists",
        "Dir::State::Status": os.devnull,
        "Dir::Cache": scratch,
        "APT::Sandbox::User": "root",
    }
    apt = ["apt-get", "-qq", *(f"--option={name}={value}" for name, value in settings.items())]
    subprocess.run([*apt, "update"], check=True)
    subprocess.run([*apt, "download", *_PACKAGES], check=True, cwd=scratch)
    return list(scratch.glob("*.deb"))


@contextmanager
def recent_engine(*, network: bool = False, options: Sequence[str] = ()) -> Iterator[DisposableEngine]:
    with ExitStack() as stack:
        with patch.dict(os.environ, PATH=f"{install_recent_docker()}{os.pathsep}{os.environ['PATH']}"):
            engine = stack.enter_context(disposable_engine(network=network, options=options))
        yield engine
