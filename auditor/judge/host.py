"""What a host can enforce, and how to mend each gap. `doctor` and a run's findings give the same words."""

import re
from collections.abc import Iterator, Sequence

from auditor.judge.catalogue.limits import HOST_CANNOT_ENFORCE, HOST_LACKS_SETTING, SWAP_OPEN
from auditor.judge.wording import NAMES
from auditor.kernel.cgroup import CONTROLLERS
from auditor.model.diagnosis import Ability, Machine
from auditor.model.host import Host
from auditor.model.resources import CORE_RESOURCES, RESOURCES, Resource
from auditor.model.result import Finding, Severity
from auditor.naming import host_name, listed
from auditor.units.display import rough_bytes_text

_KERNEL_OPTIONS: dict[Resource, str] = {
    "cpu": "CONFIG_CFS_BANDWIDTH",
    "pids": "CONFIG_CGROUP_PIDS",
    "cpuset": "CONFIG_CPUSETS",
    "cpu_shares": "CONFIG_FAIR_GROUP_SCHED",
}
# Raspberry Pi kernels: 6.6.31+rpt-rpi-v8, 6.8.0-1004-raspi, 5.10.103-v7l+.
_RASPBERRY_PI = re.compile(r"rpi|raspi|-v[78]l?(-16k)?\+")


def cannot_enforce(host: Host, resource: Resource) -> bool:
    """Whether the engine says so, and can be believed."""
    if host.cgroup_driver == "none":
        return True
    if host.product == "podman" and host.cgroup_version == 2:
        # It looks for cgroup v1's files, so it denies CPU, cpuset and swap limits that it does enforce.
        controller = CONTROLLERS[resource]
        return controller in ("memory", "pids") and controller in host.cannot_limit
    return resource in host.cannot_limit


def _boot_with(host: Host, options: str) -> str:
    if _RASPBERRY_PI.search(host.kernel_version):
        return (
            f"add `{options}` to the one line in /boot/firmware/cmdline.txt (/boot/cmdline.txt on older"
            " systems), and reboot"
        )
    return f"add `{options}` to GRUB_CMDLINE_LINUX in /etc/default/grub, run `update-grub`, and reboot"


def host_fix(host: Host, resource: Resource) -> str:
    if host.rootless and host.cgroup_version == 1:
        return (
            "A rootless engine needs cgroup v2 to set limits: "
            f"{_boot_with(host, 'systemd.unified_cgroup_hierarchy=1')}."
        )
    if host.cgroup_driver == "none" and host.product == "podman":
        return (
            "Give its user a systemd session, which cron and CI jobs lack: run `loginctl enable-linger USER`"
            " as root (with dbus-user-session installed), set XDG_RUNTIME_DIR=/run/user/UID, and remove any"
            " `cgroup_manager` from containers.conf. Then restart Podman, and create the containers again."
        )
    if host.cgroup_driver == "none":
        return (
            "Run the engine in a systemd user session (`loginctl enable-linger`, with dbus-user-session"
            " installed), remove any `native.cgroupdriver=cgroupfs` option, and run"
            " `systemctl --user restart docker`."
        )
    controller = CONTROLLERS[resource]
    if host.rootless and (controller != "memory" or {"memory", "pids"} <= set(host.cannot_limit)):
        return (
            "Delegate the controllers to the user: put `[Service]` and `Delegate=cpu cpuset io memory pids`"
            " in /etc/systemd/system/user@.service.d/delegate.conf, run `systemctl daemon-reload`, and"
            " reboot."
        )
    if resource == "swap" and "memory" not in host.cannot_limit:
        return f"Turn swap accounting on: {_boot_with(host, 'swapaccount=1')}."
    if controller == "memory":
        return (
            "Turn the memory controller on: remove any `cgroup_disable=memory` from the kernel command line, "
            f"{_boot_with(host, 'cgroup_enable=memory')}. Then create the containers again."
        )
    return (
        f"Remove any `cgroup_disable={controller}` from the kernel command line, or else boot a kernel built"
        f" with {_KERNEL_OPTIONS[resource]}."
    )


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
            yield HOST_CANNOT_ENFORCE(message, fix, resource=which)
        else:
            severity: Severity = "info" if resources == ["swap"] and swap == 0 else "warning"
            yield HOST_LACKS_SETTING(message, fix, resource=which, severity=severity)
    if swap:
        yield SWAP_OPEN(
            f"{host_name(host)} has {rough_bytes_text(swap)} of swap, and by default a container may swap as"
            " much again as its memory limit.",
            "Set `--memory-swap` (`memswap_limit` in Compose) to the memory limit, or turn the host's swap"
            " off.",
            resource="memory",
        )
