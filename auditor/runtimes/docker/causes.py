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
from auditor.model.workload import Style
from auditor.naming import listed
from auditor.runtimes.docker import commands, labels, pods
from auditor.runtimes.docker.differences import differences
from auditor.runtimes.docker.fleet import Member
from auditor.runtimes.docker.swarm.causes import task_causes
from auditor.units.display import NANO

if TYPE_CHECKING:
    from auditor.sources.compose.untrusted import FoundProject

_Lost = Mapping[str, tuple[Resource, ...]]


def explain(
    instances: Sequence[Instance],
    members: Sequence[Member],
    found: "Mapping[str | None, FoundProject]",
    timeout: float,
) -> list[Instance]:
    losses = [differences(each, members[each.engine].host) for each in instances]
    # Replicas that are alike share one command, and so one finding.
    alike: dict[object, list[Instance]] = {}
    for each, lost in zip(instances, losses, strict=True):
        alike.setdefault((each.engine, each.workload, each.container, *lost.items()), []).append(each)
    compose = None
    explained = []
    for each, lost in zip(instances, losses, strict=True):
        member, causes = members[each.engine], list(each.observation.causes)
        peers = alike[each.engine, each.workload, each.container, *lost.items()]
        deployer = each.service.deployer if each.service else None
        if deployer == "swarm":
            causes += task_causes(
                each, lost, None if member.manager is None else members[member.manager].host
            )
        elif lost and not labels.is_orchestrated(each):
            at_engine = lost.get("engine", ())
            in_file = tuple(resource for resource in at_engine if not _is_from_configuration(each, resource))
            if in_file and deployer == "compose" and each.declaration and each.declaration.workload.project:
                from auditor.runtimes.docker.compose_causes import ComposeCauses

                compose = compose or ComposeCauses(members, found, timeout)
                causes += compose.of(each, in_file)
            elif in_file and deployer == pods.DEPLOYER:
                causes.append(_played(each, in_file, member.host))
            else:
                in_file = ()
            others = tuple(resource for resource in at_engine if resource not in in_file)
            causes += _set_by_hand(each, peers, others, member.host)
            causes += _rewritten(each, peers, lost, member.host)
        explained.append(each.seen(causes=tuple(causes), style=_style(each, member.host)))
    return explained


def _is_from_configuration(instance: Instance, resource: Resource) -> bool:
    in_file = instance.declaration and instance.declaration.container.resources.amount(resource)
    return bool(not in_file and instance.wanted and instance.wanted.limits.amount(resource))


def _style(instance: Instance, host: Host) -> Style | None:
    if instance.service and instance.service.deployer == "swarm":
        return "stack" if instance.service.project else "service"
    if instance.declaration:
        return instance.declaration.container.style
    if instance.service:
        styles: dict[str, Style] = {"compose": "compose-unread", "orch": "orch"}
        return styles.get(instance.service.deployer, "kubernetes")
    if labels.NOMAD_ALLOCATION in instance.labels:
        return "nomad"
    if labels.is_orchestrated(instance):
        return "kubernetes"
    return "podman" if host.product == "podman" else None


def _names(peers: Sequence[Instance]) -> tuple[str, ...]:
    return commands.operands(*(each.name or each.id or "" for each in peers))


def _rewritten(instance: Instance, peers: Sequence[Instance], lost: _Lost, host: Host) -> Iterator[Cause]:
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
    style = _style(replace(instance, declaration=None), host)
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
