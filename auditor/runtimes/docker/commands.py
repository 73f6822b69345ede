"""Shell lines for the user to run. Each names its engine and its files, so that it works from any folder."""

import shlex
from decimal import Decimal
from pathlib import Path

from auditor.model.host import Endpoint, Host
from auditor.model.resources import Resource, Resources
from auditor.model.result import UsageError
from auditor.runtimes.docker.endpoint import DEFAULT_ENDPOINT, named_endpoint

_UNITS = (("g", 1 << 30), ("m", 1 << 20), ("k", 1 << 10))


def line(*words: str) -> str | None:
    """None where a terminal would not show it as it is."""
    text = shlex.join(words)
    return text if text.isprintable() else None


def operands(*names: str) -> tuple[str, ...]:
    return ("--", *names) if any(name.startswith("-") for name in names) else names


def client(host: Host) -> tuple[str, ...]:
    if host.product == "podman" and not host.endpoint.is_remote:
        return "podman", "--url", host.endpoint.url
    return "docker", *engine_options(host.endpoint)


def engine_options(endpoint: Endpoint) -> tuple[str, ...]:
    if endpoint.context:
        return "--context", endpoint.context
    if endpoint == DEFAULT_ENDPOINT and _is_the_shells(endpoint):
        return ()
    options = ["--host", endpoint.url]
    if tls := endpoint.tls:
        files = {"--tlscacert": tls.ca, "--tlscert": tls.certificate, "--tlskey": tls.key}
        options += ["--tlsverify" if tls.verify else "--tls"]
        options += [
            word for flag, file in files.items() if file for word in (flag, str(Path(file).absolute()))
        ]
    return tuple(options)


def _is_the_shells(endpoint: Endpoint) -> bool:
    try:
        return named_endpoint() in (None, endpoint)
    except UsageError:
        return False


def amount(resources: Resources, resource: Resource) -> str:
    """As Docker's options and Compose's files take it. 0 is no limit."""
    value = resources.amount(resource)
    if not isinstance(value, int) or value < 0 or resource in ("pids", "cpu_shares"):
        return str(value or 0)
    if resource == "cpu":
        return f"{Decimal(value).scaleb(-9).normalize():f}"
    return next((f"{value // size}{unit}" for unit, size in _UNITS if value % size == 0), str(value))
