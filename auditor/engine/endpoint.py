"""Find the engine that the docker CLI would use."""

import os
import re

from docker.context import ContextAPI
from docker.errors import DockerException
from docker.tls import TLSConfig
from docker.utils import kwargs_from_env, parse_host

from auditor.model.host import Endpoint, TlsFiles
from auditor.model.privacy import without_credentials
from auditor.model.result import UsageError

DEFAULT_ENDPOINT = Endpoint("unix:///var/run/docker.sock")


def named_endpoint(host: str | None = None, context: str | None = None) -> Endpoint | None:
    """The engine that an option, the environment or the current context names, if any does."""
    try:
        if context is None and (url := host or os.environ.get("DOCKER_HOST")):
            return _endpoint(url, None if url.startswith(("unix:", "ssh:")) else kwargs_from_env().get("tls"))
        name = context or os.environ.get("DOCKER_CONTEXT") or None
        found = ContextAPI.get_context(name)
        if found is None:
            raise UsageError(f"There is no Docker context {name or 'as set'!r}. See `docker context ls`.")
        if found.name == "default":
            return DEFAULT_ENDPOINT if name else None
        return _endpoint(found.Host or "", found.TLSConfig, found.name)
    except (DockerException, OSError, ValueError) as error:
        raise UsageError(without_credentials(f"Cannot tell which engine to use: {error}")) from error


def _endpoint(url: str, tls: TLSConfig | None, context: str | None = None) -> Endpoint:
    # The user name is part of an ssh address; nothing else before an `@` is ever sent.
    url = (
        re.sub(r"(?<=://)([^/@:]*):[^/]*@", r"\1@", url)
        if url.startswith("ssh:")
        else without_credentials(url)
    )
    parsed = str(parse_host(url, tls=tls is not None))
    scheme, _, address = parsed.partition("://")
    if scheme == "http+unix":
        return Endpoint(f"unix:///{address.lstrip('/')}", context=context)
    if scheme == "ssh":
        # The SDK adds port 22, which would override the user's ssh configuration.
        return Endpoint(url, context=context)
    if scheme not in ("http", "https"):
        raise UsageError(f"{url} is not a unix://, tcp:// or ssh:// address.")
    files = TlsFiles() if scheme == "https" else None
    if tls is not None:
        certificate, key = tls.cert or (None, None)
        files = TlsFiles(tls.ca_cert, certificate, key, verify=bool(tls.verify))
    return Endpoint(f"tcp://{address}", files, context)
