"""Containers that run a shell script, for tests of what a workload does under its limits."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from auditor.model.resources import Resources
from auditor.runtimes.docker.stand_in import container_body
from harness.engines import IMAGE, DisposableEngine
from harness.tools import install_language_runtimes


def hog(mebibytes: int) -> str:
    """A command that takes that much memory for a moment."""
    return f"dd if=/dev/zero of=/dev/null bs={mebibytes}M count=1"


def start(
    engine: DisposableEngine,
    name: str,
    script: str,
    *,
    env: Sequence[str] = (),
    labels: dict[str, str] | None = None,
    **host_config: Any,
) -> str:
    """It runs as root, with a root folder that it can write to. Returns its ID."""
    body = container_body(IMAGE, Resources())
    body |= {"Entrypoint": ["sh", "-c"], "Cmd": [script], "User": "", "Env": list(env), "Labels": labels}
    body["HostConfig"] |= {"ReadonlyRootfs": False, **host_config}
    container_id = engine.client.create(name, body).id
    engine.client.start(container_id)
    return container_id


def start_with_languages(
    engine: DisposableEngine, name: str, script: str, *, env: Sequence[str] = (), **host_config: Any
) -> str:
    """It has `java` and `node`, and this machine's C library for them."""
    programs = install_language_runtimes().resolve()
    folders = [folder for folder in (programs.parent, Path("/lib"), Path("/lib64")) if folder.exists()]
    binds = [f"{folder}:{folder}:ro" for folder in folders]
    return start(engine, name, script, env=[f"PATH=/bin:{programs}", *env], Binds=binds, **host_config)
