"""Docker 28 with the defaults of Docker 29, which cannot be had from Debian or conda-forge."""

import shutil
from pathlib import Path

from harness.recent_docker import install_recent_docker

# 29.0 refuses older clients, and keeps images in containerd.
_DOCKERD = """#!/bin/sh
DOCKER_MIN_API_VERSION=1.44 exec "${0%/*}/../bin/dockerd" --feature containerd-snapshotter=true "$@"
"""


def like_29() -> list[Path]:
    """With these folders first on PATH, every engine that is started is that one."""
    programs = install_recent_docker()
    dockerd = programs.with_name("like-29") / "dockerd"
    if not dockerd.exists() or dockerd.read_text() != _DOCKERD:
        dockerd.parent.mkdir(exist_ok=True)
        dockerd.write_text(_DOCKERD)
        dockerd.chmod(0o755)
    return [dockerd.parent, programs]


def copy_like_29(folder: Path) -> None:
    """The same as `docker-28` in that folder, for another machine."""
    wrapper, programs = like_29()
    for each in (wrapper, programs):
        shutil.copytree(each, folder / "docker-28" / each.name)
