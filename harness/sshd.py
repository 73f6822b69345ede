"""A real sshd on loopback, with keys of its own."""

import os
import socket
import subprocess
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from harness.swarm import wait_until
from harness.tools import TOOLS

# A `Host` in the client's configuration.
ALIAS = "Lab-Box"


def _listens(port: int) -> bool:
    with socket.socket() as client:
        return client.connect_ex(("127.0.0.1", port)) == 0


@contextmanager
def disposable_sshd(folder: Path, engine_url: str) -> Iterator[int]:
    """Gives its port. Its user has that engine, and `folder/bin/ssh` reads only this configuration."""
    programs = (TOOLS / "bin").resolve()
    for name in ("host", "user"):
        subprocess.run([programs / "ssh-keygen", "-qt", "ed25519", "-N", "", "-f", folder / name], check=True)
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    (folder / "sshd_config").write_text(
        f"ListenAddress 127.0.0.1:{port}\nHostKey {folder}/host\nAuthorizedKeysFile {folder}/user.pub\n"
        "StrictModes no\nPidFile none\nPermitUserRC no\nKexAlgorithms curve25519-sha256\n"
        # One test gives a wrong user, which must not hold up the next.
        "PerSourcePenalties no\n"
        f"SetEnv DOCKER_CONFIG={folder} DOCKER_HOST={engine_url} PATH={programs}:{os.defpath}\n"
    )
    (folder / "known").write_text(f"[127.0.0.1]:{port} {(folder / 'host.pub').read_text()}")
    (folder / "ssh_config").write_text(
        f"IdentityFile {folder}/user\nIdentitiesOnly yes\nIdentityAgent none\nBatchMode yes\n"
        f"UserKnownHostsFile {folder}/known\nHost {ALIAS}\nPort {port}\nHost *\nHostName 127.0.0.1\n"
    )
    wrapper = folder / "bin/ssh"
    wrapper.parent.mkdir(exist_ok=True)
    wrapper.write_text(f'#!/bin/sh\nexec {programs}/ssh -F {folder}/ssh_config "$@"\n')
    wrapper.chmod(0o755)
    # In a mount namespace of its own, sshd gets the users and folders that it wants, and no real home.
    (folder / "passwd").write_text(f"root::0:0::{folder}:/bin/sh\nsshd::999:999::/:/bin/false\n")
    launch = f"""
        mount --bind {folder}/passwd /etc/passwd
        mount -t tmpfs tmpfs /var
        mkdir /var/empty
        exec {programs}/sshd -D -e -f {folder}/sshd_config
    """
    with subprocess.Popen(["unshare", "--mount", "sh", "-ec", launch]) as sshd:
        try:
            wait_until(lambda: sshd.poll() is not None or _listens(port), "sshd listens")
            yield port
        finally:
            sshd.terminate()
