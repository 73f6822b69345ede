from collections import Counter

from auditor.model.diagnosis import Ability, Diagnosis
from auditor.model.resources import CORE_RESOURCES
from auditor.naming import host_name
from auditor.reports.text import counted, one_line
from auditor.reports.view import Cell, Table, View
from auditor.units.display import rough_bytes_text

_UNKNOWN = Cell("not known from here", "dim")


def view(diagnosis: Diagnosis) -> View:
    host = diagnosis.engine
    name = host_name(host)
    if host.cluster:
        return _of_cluster(diagnosis)
    lacking = [
        each.resource
        for each in diagnosis.abilities
        if not each.enforceable and each.resource in CORE_RESOURCES
    ]
    source = "the engine and this machine's files say" if diagnosis.machine else "the engine says"
    return View(
        f"{name} cannot enforce {' or '.join(lacking)} limits."
        if lacking
        else f"{name} can enforce CPU, memory and pids limits.",
        (
            Table("Limits", ("limit", "enforceable"), tuple(map(_ability_row, diagnosis.abilities))),
            Table("Host", ("fact", "value"), _facts(diagnosis)),
        ),
        (f"This is what {source}. `auditor run FILE --path direct --prove` puts it to the test.",),
    )


def _of_cluster(diagnosis: Diagnosis) -> View:
    nodes = diagnosis.nodes
    counts = Counter(each.resource for node in nodes for each in node.abilities if each.enforceable)
    rows: tuple[tuple[Cell | str, ...], ...] = tuple(
        (
            one_line(node.host.name),
            one_line(f"{node.host.version} {node.host.cgroup_driver}".strip()),
            *(_ability_row(each)[1] for each in node.abilities),
            *(_UNKNOWN for _ in CORE_RESOURCES if not node.abilities),
        )
        for node in nodes
    )
    return View(
        f"Of {counted(len(nodes), 'node')} in {host_name(diagnosis.engine)}, {counts['cpu']:,} can enforce"
        f" CPU limits, {counts['memory']:,} memory limits and {counts['pids']:,} a pids limit.",
        (Table("Nodes", ("node", "kubelet", *CORE_RESOURCES), rows),),
        ("This is what the kubelets say. `auditor scan --kube` reads what their kernels hold.",),
    )


def _ability_row(ability: Ability) -> tuple[str, Cell]:
    if ability.enforceable:
        return ability.resource, Cell("yes", "good")
    return ability.resource, Cell(
        f"no: {ability.reason}", "bad" if ability.resource in CORE_RESOURCES else "warn"
    )


def _facts(diagnosis: Diagnosis) -> tuple[tuple[str, Cell | str], ...]:
    host, machine = diagnosis.engine, diagnosis.machine
    facts: dict[str, Cell | str] = {
        "engine": f"{host.product.title()} {host.version}{', rootless' * host.rootless}",
        "address": host.endpoint.url,
        "system": f"{host.operating_system}, Linux {host.kernel_version}, {host.architecture}",
        "size": f"{host.cpus} CPU, {rough_bytes_text(host.memory_bytes)}",
        "cgroups": f"version {host.cgroup_version or 'unknown'}, driver {host.cgroup_driver}",
        "controllers": _UNKNOWN,
        "swap": _UNKNOWN,
    }
    if machine:
        facts["controllers"] = " ".join(machine.controllers)
        facts["swap"] = rough_bytes_text(machine.swap_bytes) if machine.swap_bytes else "none"
        if machine.delegated is not None:
            facts["delegated"] = " ".join(machine.delegated) or "none"
        if machine.boot_options:
            facts["boot options"] = " ".join(machine.boot_options)
    return tuple(facts.items())
