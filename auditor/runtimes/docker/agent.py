"""`--agent`: read remote kernels from containers of our own, under a session's journal."""

import threading
from collections.abc import Iterable, Sequence
from concurrent.futures import Future

from msgspec.structs import replace

from auditor.kernel.reader import Dump
from auditor.lab.errors import EngineError
from auditor.lab.guard import GuardError
from auditor.lab.session import Lab, Session
from auditor.model.record import StandInImage
from auditor.runtimes.docker import image
from auditor.runtimes.docker.collect import Entry, Survey
from auditor.runtimes.docker.fleet import Fleet
from auditor.runtimes.docker.inspection import with_observation
from auditor.runtimes.docker.owned import read_through_container, with_dump
from auditor.runtimes.docker.swarm.agent import read_nodes


def read_kernels(session: Session, fleet: Fleet, reference: str | None, *, pull: bool) -> StandInImage | None:
    """A host where this fails keeps its verdicts, with the reason. Returns the first image used."""
    reached: dict[int, list[Survey]] = {}
    for index, survey in enumerate(fleet.surveys):
        manager = fleet.managers.get(index, index)
        # A job passes a drained or paused node by, so one that answers for itself gets a container.
        by_job = survey.engine is None or survey.host.swarm_node_id in fleet.surveys[manager].active_nodes
        if _unread([survey]):
            reached.setdefault(manager if by_job else index, []).append(survey)
    stop = threading.Event()
    readings: list[Future[StandInImage | None]] = []
    try:
        for index, surveys in reached.items():
            through = fleet.surveys[index]
            assert through.engine is not None
            lab = session.open_lab(through.engine, index)
            readings.append(session.workers.submit(_read, lab, through, surveys, reference, pull, stop))
        images = [reading.result() for reading in readings]
    finally:
        stop.set()
    return next(filter(None, images), None)


def _unread(surveys: Iterable[Survey]) -> list[Entry]:
    return [
        entry
        for survey in surveys
        for entry in survey.entries
        if entry.selected and entry.replica.observation.kernel_unread
    ]


def _read(
    lab: Lab,
    through: Survey,
    surveys: Sequence[Survey],
    reference: str | None,
    pull: bool,
    stop: threading.Event,
) -> StandInImage | None:
    used = None
    try:
        used, for_job = _provide(lab, reference, pull=pull)
        nodes = {survey.host.swarm_node_id: survey for survey in surveys}
        if wanted := through.active_nodes.intersection(nodes):
            dumps = read_nodes(lab, for_job, through.active_nodes, stop, pulls=pull)
            for node_id in wanted.intersection(dumps):
                _apply(nodes[node_id], dumps[node_id])
        for survey in surveys:
            if survey.host.swarm_node_id in wanted:
                continue
            if survey is through:
                entries = _unread([survey])
                read = read_through_container(lab, [entry.replica for entry in entries])
                for entry, replica in zip(entries, read, strict=True):
                    entry.replica = replica
            else:
                _give_up([survey], "Swarm sends no job to a node that is paused, drained or down")
    except (EngineError, GuardError) as error:
        _give_up(surveys, f"the agent could not run: {error}")
    return used


def _provide(lab: Lab, reference: str | None, *, pull: bool) -> tuple[StandInImage, str]:
    """The image, and what a job calls it: a node asks a registry for any name, but not for an ID."""
    choice = image.choose_image(lab.engine, reference, pull=pull)
    if isinstance(choice, image.Import) and lab.engine.host.swarm_nodes > 1:
        if not pull:
            raise GuardError("Every node needs the same busybox image. Load one on each, or pass --pull.")
        choice = image.Pull("busybox")
    used = image.provide_image(lab, choice)
    return used, used.reference if pull and used.source != "imported" else used.id


def _apply(survey: Survey, dump: Dump | str) -> None:
    if isinstance(dump, str):
        _give_up([survey], dump)
        return
    for entry in _unread([survey]):
        entry.replica = with_dump(entry.replica, dump)
        reading = entry.replica.observation.kernel
        if reading is not None and not survey.host.cgroup_driver:
            # A manager does not know these of another node, and the judge needs them for its rounding.
            survey.host = replace(
                survey.host,
                cgroup_driver="systemd" if ".scope" in reading.cgroup else "cgroupfs",
                cgroup_version=1 if any(name.endswith(("_us", "_in_bytes")) for name in reading.files) else 2,
            )


def _give_up(surveys: Iterable[Survey], reason: str) -> None:
    for entry in _unread(surveys):
        entry.replica = with_observation(entry.replica, kernel_unread=reason)
