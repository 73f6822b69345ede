"""What to do where a container has no limit. To set one is not always the answer."""

from collections.abc import Sequence

from auditor.judge.host import cannot_enforce, host_fix
from auditor.judge.wording import NAMES, setting, style_of, unset_text
from auditor.model.host import Host
from auditor.model.record import Replica
from auditor.model.resources import Resource
from auditor.naming import host_name, name_of
from auditor.units.display import amount_text


def required_text(replica: Replica, absent: Sequence[Resource], host: Host) -> tuple[str, str]:
    message, fix = unset_text(absent, style_of(replica))
    if beyond := [resource for resource in absent if cannot_enforce(host, resource)]:
        fix = f"The host discards {NAMES[beyond[0]]} limits. {host_fix(host, beyond[0])} Then s{fix[1:]}"
    return message, fix


def why_no_limit(replicas: Sequence[Replica], hosts: Sequence[Host]) -> tuple[str, str]:
    """The reason that none of them has a limit to check, and the fix."""
    checks = [(replica, check) for replica in replicas for check in replica.checks]
    for replica, check in checks:
        key = setting(check.resource, style_of(replica))
        if check.verdict == "undeclared":
            why = f"no limit is declared, though {name_of(replica)} has a {NAMES[check.resource]} limit"
            return why, f"Declare it with {key}."
        if check.verdict == "unlimited" and check.values["declared"]:
            return "no limit that caps anything is declared", f"Set {key} to less than the host has."
    for replica in replicas:
        host = hosts[replica.engine]
        if replica.observation.declared is None and cannot_enforce(host, "memory"):
            why = f"no container has a limit, and {host_name(host)} discards memory limits"
            return why, host_fix(host, "memory")
    for replica, check in checks:
        if (cap := check.shared_cap) and cap != replica.observation.default_pids:
            return (
                f"no limit is declared, and {name_of(replica)} only shares the {NAMES[check.resource]} cap of"
                f" {cap.set_by} ({amount_text(check.resource, cap.amount)})",
                "That cap is for all that runs under it together. For a limit of the container's own, set"
                f" {setting(check.resource, style_of(replica))}.",
            )
    style = style_of(replicas[0])
    return "no limit is declared", f"Set a limit, with {setting('cpu', style)} or {setting('memory', style)}."
