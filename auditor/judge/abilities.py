"""What a host can enforce, and a finding with the fix for each gap."""

from collections.abc import Iterator, Sequence

from auditor.judge.host_fixes import cannot_enforce, host_fix
from auditor.judge.wording import NAMES
from auditor.model.cgroup import CONTROLLERS
from auditor.model.diagnosis import Ability, Machine
from auditor.model.host import Host
from auditor.model.naming import host_name, listed
from auditor.model.resources import CORE_RESOURCES, RESOURCES, Resource
from auditor.model.result import Finding, Severity
from auditor.units.display import rough_bytes_text


def abilities_of(host: Host, machine: Machine | None) -> tuple[Ability, ...]:
    reasons = {resource: _obstacle(host, machine, resource) for resource in RESOURCES}
    return tuple(Ability(resource, reason is None, reason) for resource, reason in reasons.items())


def _obstacle(host: Host, machine: Machine | None, resource: Resource) -> str | None:
    controller = CONTROLLERS[resource]
    if host.cgroup_driver == "none":
        return "its cgroup driver is none, so the engine applies no limit, whatever it shows"
    if machine and controller not in machine.controllers:
        disabled = [option for option in machine.boot_options if option.startswith("cgroup_disable=")]
        cause = next((f" ({option})" for option in disabled if controller in option), "")
        return f"the kernel has no {controller} controller{cause}"
    if machine and machine.delegated is not None and controller not in machine.delegated:
        return f"the {controller} controller is not delegated to the engine's user"
    return "the engine says that it has no support" if cannot_enforce(host, resource) else None


def gaps_of(host: Host, machine: Machine | None, abilities: Sequence[Ability]) -> Iterator[Finding]:
    swap = machine.swap_bytes if machine else None
    groups: dict[tuple[str | None, str], list[Resource]] = {}
    for ability in abilities:
        if not ability.enforceable:
            groups.setdefault((ability.reason, host_fix(host, ability.resource)), []).append(ability.resource)
    for (reason, fix), resources in groups.items():
        names = listed(NAMES[resource] for resource in resources)
        message, which = f"{host_name(host)} cannot enforce {names} limits: {reason}.", ",".join(resources)
        if set(resources) & set(CORE_RESOURCES):
            yield Finding("host-cannot-enforce", "error", message, fix, resource=which)
        else:
            severity: Severity = "info" if resources == ["swap"] and swap == 0 else "warning"
            yield Finding("host-lacks-setting", severity, message, fix, resource=which)
    if swap:
        yield Finding(
            "swap-open",
            "warning",
            f"{host_name(host)} has {rough_bytes_text(swap)} of swap, and by default a container may swap as"
            " much again as its memory limit.",
            "Set `--memory-swap` (`memswap_limit` in Compose) to the memory limit, or turn the host's swap"
            " off.",
            resource="memory",
        )
