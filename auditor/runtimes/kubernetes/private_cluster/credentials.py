"""A private cluster's certificates, and the kubeconfig of its administrator."""

import json
import subprocess
from collections.abc import Iterable
from pathlib import Path

from auditor.lab.stand_in import search_path

CONTEXT = "private"
SERVER = "https://127.0.0.1:6443"

_NEW_CERTIFICATE = (
    "openssl req -x509 -config /dev/null -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 7"
)
_SIGNED = "-CA ca.crt -CAkey ca.key -addext authorityKeyIdentifier=keyid"


def write_credentials(folder: Path, node_addresses: Iterable[str]) -> None:
    """The API server and the kubelets share `server.crt`."""
    names = ",".join(f"IP:{address}" for address in ("127.0.0.1", *node_addresses))
    authority = "-addext basicConstraints=critical,CA:TRUE -addext keyUsage=keyCertSign"
    for name, options in {
        "ca": f"-subj /CN=auditor-ca {authority} -addext subjectKeyIdentifier=hash",
        "server": f"-subj /CN=auditor {_SIGNED} -addext subjectAltName={names}",
        "admin": f"-subj /O=system:masters/CN=admin {_SIGNED} -addext extendedKeyUsage=clientAuth",
    }.items():
        _run(folder, f"{_NEW_CERTIFICATE} {options} -keyout {name}.key -out {name}.crt")
    _run(folder, "openssl ecparam -name prime256v1 -genkey -noout -out tokens.key")
    cluster = {"server": SERVER, "certificate-authority": str(folder / "ca.crt")}
    user = {"client-certificate": str(folder / "admin.crt"), "client-key": str(folder / "admin.key")}
    kubeconfig = {
        "apiVersion": "v1",
        "kind": "Config",
        "clusters": [{"name": CONTEXT, "cluster": cluster}],
        "users": [{"name": CONTEXT, "user": user}],
        "contexts": [{"name": CONTEXT, "context": {"cluster": CONTEXT, "user": CONTEXT}}],
        "current-context": CONTEXT,
    }
    (folder / "kubeconfig").write_text(json.dumps(kubeconfig))


def _run(folder: Path, command: str) -> None:
    subprocess.run(command.split(), cwd=folder, env={"PATH": search_path()}, check=True, capture_output=True)
