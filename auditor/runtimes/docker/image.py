"""Choose the stand-in image: the one named, else a cached busybox, else this machine's static busybox."""

import platform
import sys
from pathlib import Path
from typing import NamedTuple

from auditor.lab.entries import RUN_LABEL, StandIn
from auditor.lab.guard import GuardError
from auditor.lab.stand_in import busybox_archive, static_busybox
from auditor.model.host import Host
from auditor.model.record import StandInImage
from auditor.runtimes.docker import images
from auditor.runtimes.docker.client import Engine
from auditor.runtimes.docker.lab import DockerLab

_BUSYBOX = "busybox"
_GO_ARCHITECTURES = {"amd64": "x86_64", "arm64": "aarch64"}


class Pull(NamedTuple):
    reference: str


class Import(NamedTuple):
    busybox: Path


ImageChoice = StandInImage | Pull | Import


def choose_image(engine: Engine | None, reference: str | None, *, pull: bool) -> ImageChoice:
    """Reads only. With no `engine`, it chooses for a private one."""
    if engine is None:
        if reference is None and (busybox := static_busybox()):
            return Import(busybox)
        raise GuardError(
            f"A private engine is empty and offline, so it cannot have {reference}. Drop --image."
            if reference
            else "A private engine needs a static busybox (Debian and Ubuntu: install busybox-static)."
        )
    if reference is not None:
        if image := images.find(engine, reference):
            return StandInImage(reference, image.id, "named")
    elif cached := images.tagged(engine, _BUSYBOX):
        # One that was pulled by digest has no tag, and a deployer would pull a plain `busybox`.
        return StandInImage((cached[0].repo_tags or [cached[0].id])[0], cached[0].id, "cached")
    elif (busybox := static_busybox()) and _runs_our_binaries(engine.host):
        return Import(busybox)
    if pull:
        return Pull(reference or _BUSYBOX)
    raise GuardError(
        f"The engine does not have the image {reference}. Load it there, or allow the download with --pull."
        if reference
        else "The engine has no busybox image, and this machine has no static busybox for it. "
        "Allow the download with --pull, name a cached image with --image, or install busybox-static."
    )


def provide_image(lab: DockerLab, choice: ImageChoice) -> StandInImage:
    if isinstance(choice, Pull):
        # A pulled image cannot carry our label, so it stays in the engine's cache.
        choice = StandInImage(choice.reference, images.pull(lab.engine, choice.reference).id, "pulled")
    elif isinstance(choice, Import):
        reference = f"auditor-stand-in:{lab.session.run_id}"
        archive = busybox_archive(choice.busybox)
        # Any name, since an import that is cut short leaves an image without its tag.
        with lab.creating("image", "*") as claim:
            image = images.import_archive(lab.engine, archive, reference, f"{RUN_LABEL}={lab.session.run_id}")
        lab.settle(claim, (image.id, reference))
        choice = StandInImage(reference, image.id, "imported")
    lab.image_id, lab.image_reference = choice.id, choice.reference
    lab.image_is_own = choice.source == "imported"
    lab.session.journal.write(StandIn(lab.index, choice.id))
    return choice


def _runs_our_binaries(host: Host) -> bool:
    architecture = _GO_ARCHITECTURES.get(host.architecture, host.architecture)
    return sys.platform == "linux" and architecture == platform.machine()
