"""Read kernels that are out of reach from containers of our own, under a session's journal."""

import threading
from collections.abc import Sequence
from concurrent.futures import Future

from msgspec.structs import replace

from auditor.kernel import reader
from auditor.kernel.layout import UnreadError
from auditor.lab.errors import EngineError
from auditor.lab.guard import GuardError
from auditor.lab.session import Session
from auditor.model.instance import Instance
from auditor.model.record import StandInImage
from auditor.model.resources import Resources
from auditor.runtimes.docker import image
from auditor.runtimes.docker.fleet import Member
from auditor.runtimes.docker.lab import DockerLab
from auditor.runtimes.docker.stand_in import container_body
from auditor.runtimes.docker.swarm.agent import read_nodes
from auditor.runtimes.interface import ScanQuery

# A host's files, or why there are none.
_Answer = reader.Dump | str


def read_through_container(lab: DockerLab, instances: Sequence[Instance]) -> list[Instance]:
    if not any(map(_is_unread, instances)):
        return list(instances)
    answer = _dump(lab)
    return [_with(answer, each) for each in instances]


def read_fleet(
    session: Session, members: Sequence[Member], instances: Sequence[Instance], query: ScanQuery
) -> tuple[list[Instance], StandInImage | None]:
    """A host where this fails keeps its verdicts, with the reason. Also gives the first image used."""
    reached: dict[int, list[int]] = {}
    for index in sorted({each.engine for each in instances if _is_unread(each)}):
        member = members[index]
        manager = index if member.manager is None else member.manager
        # A job passes a drained or paused node by, so one that answers for itself gets a container.
        by_job = member.engine is None or member.host.swarm_node_id in members[manager].active_nodes
        reached.setdefault(manager if by_job else index, []).append(index)
    answers: dict[int, _Answer] = {}
    stop = threading.Event()

    def read(lab: DockerLab) -> StandInImage | None:
        used, nodes, dumps = None, members[lab.index].active_nodes, {}
        hosts = {index: members[index].host.swarm_node_id or "" for index in reached[lab.index]}
        try:
            used, for_job = _provide(lab, query.image, pull=query.pull)
            if nodes.intersection(hosts.values()):
                dumps = read_nodes(lab, for_job, nodes, stop, pulls=query.pull)
        except (EngineError, GuardError) as error:
            answers.update(dict.fromkeys(hosts, f"the agent could not run: {error}"))
            return used
        for index, node_id in hosts.items():
            if node_id not in nodes and index == lab.index:
                answers[index] = _dump(lab)
            else:
                answers[index] = dumps.get(
                    node_id, "Swarm sends no job to a node that is paused, drained or down"
                )
        return used

    readings: list[Future[StandInImage | None]] = []
    try:
        for index in reached:
            engine = members[index].engine
            assert engine is not None
            readings.append(session.workers.submit(read, DockerLab(session, engine, index)))
        images = [reading.result() for reading in readings]
    finally:
        stop.set()
    seen = [_with(answers[each.engine], each) if each.engine in answers else each for each in instances]
    for each in seen:
        member, kernel = members[each.engine], each.observation.kernel
        if kernel is not None and not member.host.cgroup_driver:
            # A manager does not know these of another node, and the judge needs them for its rounding.
            member.host = replace(
                member.host,
                cgroup_driver="systemd" if ".scope" in kernel.cgroup else "cgroupfs",
                cgroup_version=1 if any(name.endswith(("_us", "_in_bytes")) for name in kernel.files) else 2,
            )
    return seen, next(filter(None, images), None)


def _is_unread(instance: Instance) -> bool:
    return instance.cgroup is not None and instance.observation.kernel_unread is not None


def _with(answer: _Answer, instance: Instance) -> Instance:
    if not _is_unread(instance):
        return instance
    return instance.seen(kernel_unread=answer) if isinstance(answer, str) else answer.observed(instance)


def _dump(lab: DockerLab) -> _Answer:
    body = container_body(lab.image_id, Resources())
    body["HostConfig"]["Mounts"] = reader.mounts(lab.engine.host)
    try:
        container_id = lab.create_container("reader", body).id
        lab.engine.start(container_id)
        return reader.Dump(lab.engine.execute(container_id, reader.COMMAND).output)
    except (EngineError, UnreadError) as error:
        return f"reading it from a container failed: {error}"


def _provide(lab: DockerLab, reference: str | None, *, pull: bool) -> tuple[StandInImage, str]:
    """The image, and what a job calls it: a node asks a registry for any name, but not for an ID."""
    choice = image.choose_image(lab.engine, reference, pull=pull)
    if isinstance(choice, image.Import) and lab.engine.host.swarm_nodes > 1:
        if not pull:
            raise GuardError("Every node needs the same busybox image. Load one on each, or pass --pull.")
        choice = image.Pull("busybox")
    used = image.provide_image(lab, choice)
    return used, used.reference if pull and used.source != "imported" else used.id
