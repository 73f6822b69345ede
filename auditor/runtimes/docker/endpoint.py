"""Find the engine that the docker CLI would use."""

import hashlib
import os
import re
from pathlib import Path

import msgspec

from auditor.files import note_inputs
from auditor.model.host import Endpoint, TlsFiles
from auditor.model.result import UsageError
from auditor.privacy import masked, without_credentials
from auditor.runtimes.docker.replies import Reply

DEFAULT_ENDPOINT = Endpoint("unix:///var/run/docker.sock")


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
        if context is None and (url := host or os.environ.get("DOCKER_HOST")):
            return _endpoint(url, None if url.startswith(("unix:", "ssh:")) else _tls_of_environment())
        # Path.home raises for a user who has no home.
        folder = Path(os.environ.get("DOCKER_CONFIG") or os.path.expanduser("~/.docker"))  # noqa: PTH111
        name = context or os.environ.get("DOCKER_CONTEXT")
        if name == "default":
            return DEFAULT_ENDPOINT
        name = name or _current_context(folder / "config.json")
        return None if name in ("", "default") else _of_context(folder / "contexts", name)
    except (OSError, ValueError) as error:
        raise _undecided(error) from error


def _undecided(error: Exception) -> UsageError:
    return UsageError(without_credentials(f"Cannot tell which engine to use: {error}"))


def _current_context(config: Path) -> str:
    note_inputs(config)
    try:
        return msgspec.json.decode(config.read_bytes(), type=_Config).current_context
    except (OSError, msgspec.DecodeError):
        # The docker CLI also goes on without it.
        return ""


def _of_context(store: Path, name: str) -> Endpoint:
    """The SDK finds no context unless there is a config.json, and no TLS without a client certificate."""
    key = hashlib.sha256(os.fsencode(name)).hexdigest()
    meta = store / "meta" / key / "meta.json"
    note_inputs(meta)
    try:
        stored = msgspec.json.decode(meta.read_bytes(), type=_Context)
    except FileNotFoundError:
        raise UsageError(f"There is no Docker context {masked(name)!r}. See `docker context ls`.") from None
    address = stored.endpoints.get("docker", _Address())
    paths = (store / "tls" / key / "docker" / f"{part}.pem" for part in ("ca", "cert", "key"))
    ca, certificate, private_key = (str(path) if path.exists() else None for path in paths)
    secured = ca or certificate or address.skip_verify
    tls = TlsFiles(ca, certificate, private_key, verify=not address.skip_verify) if secured else None
    return _endpoint(address.host, tls, name)


def _tls_of_environment() -> TlsFiles | None:
    # The SDK takes longer to import than a local engine takes to scan, so only other addresses use it.
    from docker.errors import DockerException
    from docker.utils import kwargs_from_env

    try:
        tls = kwargs_from_env().get("tls")
    except DockerException as error:
        raise _undecided(error) from error
    if tls is None:
        return None
    certificate, key = tls.cert or (None, None)
    return TlsFiles(tls.ca_cert, certificate, key, verify=bool(tls.verify))


def _endpoint(url: str, tls: TlsFiles | None, context: str | None = None) -> Endpoint:
    if re.fullmatch(r"unix:///[^/?#@;][^?#@;]*", url):
        return Endpoint(url, context=context)
    from docker.errors import DockerException
    from docker.utils import parse_host

    if tls:
        note_inputs(tls.ca, tls.certificate, tls.key)
    if not os.path.lexists(url.removeprefix("unix://")):
        url = masked(url)
    # The host could be on either side of that `@`, and a guess might reach the wrong one.
    if "***" in url and not re.fullmatch(r"[^@]*|\w+://[^/]*@[^@]*", url):
        raise UsageError(f"{url} is not an address. Give unix://PATH, tcp://HOST:PORT or ssh://USER@HOST.")
    # The user name is part of an ssh address; nothing else before an `@` is ever sent.
    url = (
        re.sub(r"(?<=://)([^/@:]*):[^/]*@", r"\1@", url)
        if url.startswith("ssh:")
        else without_credentials(url)
    )
    try:
        scheme, _, address = str(parse_host(url, tls=tls is not None)).partition("://")
    except DockerException as error:
        raise _undecided(error) from error
    if scheme == "http+unix":
        return Endpoint(f"unix:///{address.lstrip('/')}", context=context)
    if scheme == "ssh":
        # The SDK adds port 22, which would override the user's ssh configuration.
        return Endpoint(url, context=context)
    if scheme not in ("http", "https"):
        raise UsageError(f"{url} is not a unix://, tcp:// or ssh:// address.")
    return Endpoint(f"tcp://{address}", tls or (TlsFiles() if scheme == "https" else None), context)
