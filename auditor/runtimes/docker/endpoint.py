"""Find the engine that the docker CLI would use, by its rules: the SDK's differ on ports, paths and TLS."""

import hashlib
import os
import re
from pathlib import Path
from urllib.parse import urlsplit

import msgspec
from msgspec.structs import replace

from auditor.files import note_inputs
from auditor.model.host import Endpoint, TlsFiles
from auditor.model.result import UsageError
from auditor.privacy import masked, without_credentials
from auditor.runtimes.docker.replies import Reply

DEFAULT_ENDPOINT = Endpoint("unix:///var/run/docker.sock")
_DEFAULT_WITH_TLS = "tcp://localhost:2376"
# For an address that has none, even with TLS.
_DEFAULT_PORT = 2375


class _Config(msgspec.Struct, rename="camel"):
    current_context: str = ""


class _Address(Reply, frozen=True):
    host: str = ""
    skip_verify: bool = msgspec.field(default=False, name="SkipTLSVerify")


class _Context(Reply, frozen=True):
    endpoints: dict[str, _Address]


def named_endpoint(host: str | None = None, context: str | None = None) -> Endpoint | None:
    """The engine that an option, the environment or the current context names, if any does."""
    try:
        # Path.home raises for a user who has no home.
        folder = Path(os.environ.get("DOCKER_CONFIG") or os.path.expanduser("~/.docker"))  # noqa: PTH111
        url = host or os.environ.get("DOCKER_HOST", "")
        name = context or (None if url else os.environ.get("DOCKER_CONTEXT"))
        chosen = name or ("" if url else _current_context(folder / "config.json"))
        if chosen not in ("", "default"):
            return _of_context(folder / "contexts", chosen)
        # The context called `default` is whatever the variables say.
        tls = _tls_of_environment(folder)
        if url.strip() or tls:
            return _endpoint(url.strip() or _DEFAULT_WITH_TLS, tls)
        return DEFAULT_ENDPOINT if name else None
    except (OSError, ValueError) as error:
        raise UsageError(without_credentials(f"Cannot tell which engine to use: {error}")) from error


def _current_context(config: Path) -> str:
    note_inputs(config)
    try:
        return msgspec.json.decode(config.read_bytes(), type=_Config).current_context
    except (OSError, msgspec.DecodeError):
        # The docker CLI also goes on without it.
        return ""


def _of_context(store: Path, name: str) -> Endpoint:
    key = hashlib.sha256(os.fsencode(name)).hexdigest()
    meta = store / "meta" / key / "meta.json"
    note_inputs(meta)
    try:
        stored = msgspec.json.decode(meta.read_bytes(), type=_Context)
    except FileNotFoundError:
        raise UsageError(f"There is no Docker context {masked(name)!r}. See `docker context ls`.") from None
    if "docker" not in stored.endpoints:
        raise UsageError(f"The Docker context {masked(name)!r} names no engine.")
    address, folder = stored.endpoints["docker"], store / "tls" / key / "docker"
    secured = address.skip_verify or any(folder.glob("*.pem"))
    tls = _files_in(folder, verify=not address.skip_verify) if secured else None
    return _endpoint(address.host or DEFAULT_ENDPOINT.url, tls, name)


def _tls_of_environment(configuration: Path) -> TlsFiles | None:
    """Any value turns a variable on, even `0`. DOCKER_CERT_PATH alone turns nothing on."""
    verify = bool(os.environ.get("DOCKER_TLS_VERIFY"))
    if not verify and not os.environ.get("DOCKER_TLS"):
        return None
    folder = Path(os.environ.get("DOCKER_CERT_PATH") or configuration).absolute()
    # Without this CA, the system's own must not be trusted instead.
    return replace(_files_in(folder, verify=verify), ca=str(folder / "ca.pem"))


def _files_in(folder: Path, *, verify: bool) -> TlsFiles:
    paths = (folder.absolute() / f"{part}.pem" for part in ("ca", "cert", "key"))
    ca, certificate, key = (str(path) if path.exists() else None for path in paths)
    return TlsFiles(ca, certificate, key, verify) if certificate and key else TlsFiles(ca, verify=verify)


def _endpoint(url: str, tls: TlsFiles | None, context: str | None = None) -> Endpoint:
    if not os.path.lexists(url.removeprefix("unix://")):
        url = masked(url)
    refusal = UsageError(f"{url} is not an address. Give unix://PATH, tcp://HOST:PORT or ssh://USER@HOST.")
    # The host could be on either side of that `@`, and a guess might reach the wrong one.
    if "***" in url and not re.fullmatch(r"[^@]*|(tcp|ssh|https?)://[^/]*@[^@]*", url):
        raise refusal
    if "://" not in url:
        url = f"unix://{url}" if url.startswith(("/", "./", "../")) else f"tcp://{url}"
    scheme, _, rest = url.partition("://")
    if scheme == "unix":
        return Endpoint(f"unix://{Path(rest).absolute()}" if rest else DEFAULT_ENDPOINT.url, context=context)
    try:
        parts = urlsplit(url)
        port = parts.port
    except ValueError:
        raise refusal from None
    if scheme == "ssh" and parts.hostname and not (parts.query or parts.fragment or "%00" in url):
        # The user name is part of an ssh address; nothing else before an `@` is ever sent.
        return Endpoint(re.sub(r"(?<=://)([^/@:]*):[^/]*@", r"\1@", url), context=context)
    if scheme not in ("tcp", "http", "https") or port == 0:
        raise refusal
    if tls:
        note_inputs(tls.ca, tls.certificate, tls.key)
        if tls.ca and not Path(tls.ca).exists():
            raise UsageError(
                f"DOCKER_TLS_VERIFY or DOCKER_TLS is set, and there is no {tls.ca}. "
                "Name the folder that has it in DOCKER_CERT_PATH."
            )
    name = parts.hostname or "localhost"
    address = f"{f'[{name}]' if ':' in name else name}:{port or _DEFAULT_PORT}{parts.path.rstrip('/')}"
    return Endpoint(f"tcp://{address}", tls or (TlsFiles() if scheme == "https" else None), context)
