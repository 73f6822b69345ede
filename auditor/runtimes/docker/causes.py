"""Why a scanned container's limit differs, and the cure, in the words of whatever deployed it."""

from collections.abc import Iterator, Mapping, Sequence
from typing import TYPE_CHECKING

from msgspec.structs import replace

from auditor.judge.rounding import to_whole_microseconds
from auditor.judge.wording import FLAGS, setting
from auditor.model.host import Host
from auditor.model.instance import Instance
from auditor.model.observation import Cause
from auditor.model.resources import DEFAULT_CPU_PERIOD, Resource, Resources
from auditor.naming import listed
from auditor.runtimes.docker import commands, labels, pods
from auditor.runtimes.docker.differences import Differences
from auditor.runtimes.docker.fleet import Member
from auditor.runtimes.docker.styles import style_of
from auditor.runtimes.docker.swarm.causes import task_causes
from auditor.units.display import NANO

if TYPE_CHECKING:
    from auditor.runtimes.docker.compose_causes import ComposeCauses
    from auditor.sources.compose.untrusted import FoundProject


class Causes:
    def __init__(
        self,
        differing: Sequence[tuple[Instance, Differences]],
        members: Sequence[Member],
        found: "Mapping[str | None, FoundProject]",
        timeout: float,
    ) -> None:
        self._members, self._found, self._timeout = members, found, timeout
        self._compose: ComposeCauses | None = None
        self._of_tasks: dict[object, list[Cause]] = {}
        # Replicas that are alike share one command, and so one finding.
        self._alike: dict[object, list[Instance]] = {}
        for each, lost in differing:
            self._alike.setdefault(_likeness(each, lost), []).append(each)

    def of(self, instance: Instance, lost: Differences) -> Iterator[Cause]:
        member = self._members[instance.engine]
        if labels.is_task(instance):
            if (key := (instance.service, member.manager, *lost.items())) not in self._of_tasks:
                manager = None if member.manager is None else self._members[member.manager].host
                self._of_tasks[key] = list(task_causes(instance, lost, manager))
            yield from self._of_tasks[key]
        elif not labels.is_orchestrated(instance):
            peers, at_engine = self._alike[_likeness(instance, lost)], lost.get("engine", ())
            in_file = tuple(each for each in at_engine if not _is_from_configuration(instance, each))
            known = list(self._from_its_file(instance, in_file, member.host)) if in_file else []
            yield from known
            rest = tuple(each for each in at_engine if not (known and each in in_file))
            yield from _set_by_hand(instance, peers, rest, member.host)
            yield from _rewritten(instance, peers, lost, member.host)

    def _from_its_file(
        self, instance: Instance, resources: tuple[Resource, ...], host: Host
    ) -> Iterator[Cause]:
        deployer = instance.service.deployer if instance.service else None
        if deployer == pods.DEPLOYER:
            yield _played(instance, resources, host)
        elif deployer == "compose" and instance.declaration and instance.declaration.workload.project:
            from auditor.runtimes.docker import compose_causes

            self._compose = self._compose or compose_causes.ComposeCauses(
                self._members, self._found, self._timeout
            )
            yield from self._compose.of(instance, resources)


def _likeness(instance: Instance, lost: Differences) -> object:
    return instance.engine, instance.workload, instance.container, *lost.items()


def _is_from_configuration(instance: Instance, resource: Resource) -> bool:
    in_file = instance.declaration and instance.declaration.container.resources.amount(resource)
    return bool(not in_file and instance.wanted and instance.wanted.limits.amount(resource))


def _names(peers: Sequence[Instance]) -> tuple[str, ...]:
    return commands.operands(*(each.name or each.id or "" for each in peers))


def _rewritten(
    instance: Instance, peers: Sequence[Instance], lost: Differences, host: Host
) -> Iterator[Cause]:
    sent = instance.observation.hops.get("engine")
    # A restart would write the same nothing again.
    too_little = sent and sent.nano_cpus and not to_whole_microseconds(sent.nano_cpus)
    if resources := tuple(each for each in lost.get("kernel", ()) if not (each == "cpu" and too_little)):
        command = commands.line(*commands.client(host), "restart", *_names(peers))
        yield Cause("kernel", "", host.hop("kernel").fix, resources, command)


def _played(instance: Instance, resources: tuple[Resource, ...], host: Host) -> Cause:
    assert instance.declaration is not None
    from auditor.sources.files import absolute

    file = absolute(instance.declaration.workload.origin.file)
    command = commands.line(*commands.client(host), "kube", "play", "--replace", str(file))
    return Cause(
        "engine",
        "the pod was played from another version of its manifest, or changed since",
        "Play the manifest again, with the options that you first gave. That replaces all of its pods.",
        resources,
        command if file.is_file() else None,
    )


def _set_by_hand(
    instance: Instance, peers: Sequence[Instance], resources: tuple[Resource, ...], host: Host
) -> Iterator[Cause]:
    """For a container whose own file, if it has one, we do not know. `update` cannot take a limit away."""
    declared = instance.declared
    if declared is None or not (resources := tuple(filter(declared.amount, resources))):
        return
    style = style_of(replace(instance, declaration=None), host)
    settings = listed(f"{setting(each, style)} to {commands.amount(declared, each)}" for each in resources)
    # Podman's `update` does not outlast a restart before version 5.
    if host.product == "podman":
        yield Cause("engine", "", f"Set {settings}, and create the container again.", resources)
        return
    has = instance.observation.hops["engine"]
    same = [each for each in peers if (each.observation.hops["engine"], each.declared) == (has, declared)]
    command = commands.line(
        *commands.client(host), "update", *_update(declared, has, resources), *_names(same)
    )
    fix = f"Update it now. So that its successor has the same, set {settings} where it is created."
    yield Cause("engine", "", fix, resources, command)


def _update(declared: Resources, has: Resources, resources: tuple[Resource, ...]) -> list[str]:
    wanted = {FLAGS[each]: commands.amount(declared, each) for each in resources}
    if "cpu" in resources and (has.cpu_quota or has.cpu_period):
        # The engine refuses --cpus beside a quota.
        del wanted["--cpus"]
        wanted["--cpu-quota"] = str(
            (declared.nano_cpus or 0) * (has.cpu_period or DEFAULT_CPU_PERIOD) // NANO
        )
    if "memory" in resources and "swap" not in resources:
        # The engine refuses memory above the old total, and a first limit that comes with no total.
        total = declared.memory_swap_bytes or _total_like(declared.memory_bytes or 0, has)
        wanted["--memory-swap"] = commands.amount(Resources(memory_swap_bytes=total), "swap")
    return [f"{flag}={amount}" for flag, amount in wanted.items()]


def _total_like(memory: int, has: Resources) -> int:
    """Memory plus swap, with swap closed, open or at the engine's default, as it was."""
    if has.memory_swap_bytes == -1:
        return -1
    return memory if has.memory_bytes and has.memory_swap_bytes == has.memory_bytes else 2 * memory
