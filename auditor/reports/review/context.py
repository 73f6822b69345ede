"""What a review rests on: engines, inputs, assumptions and the clean-up."""

from auditor.model.host import Host
from auditor.model.record import Record
from auditor.naming import host_name, listed
from auditor.reports.text import counted

_MOST_ENGINES = 3
_MOST_RECORDS = 3


def cleanup_text(record: Record) -> str:
    cleanup = record.cleanup
    total = counted(len(cleanup.objects), "object")
    if left := sum(owned.absent is False for owned in cleanup.objects):
        return f"Clean-up FAILED: {left:,} of {total} still there. Run `auditor cleanup`."
    if cleanup.verified and cleanup.objects:
        return f"Clean-up verified: {total} removed and confirmed gone."
    if not cleanup.objects and (cleanup.verified or record.kind == "scan"):
        return "" if record.kind == "scan" else "Clean-up: nothing was created."
    return "Clean-up NOT verified. Run `auditor cleanup`."


def engine_text(host: Host) -> str:
    if host.error is not None:
        return f"{host_name(host)} could not be read: {host.error}"
    traits = (
        f"{host.product.capitalize()} {host.version}".strip(),
        f"cgroup v{host.cgroup_version} ({host.cgroup_driver})" if host.cgroup_version else "",
        "rootless" if host.rootless else "",
        "private" if host.private else "",
        "through its Swarm's manager" if host.identity is None and not host.cluster else "",
    )
    return f"{host_name(host)}, {', '.join(filter(None, traits))}"


def notes_on(records: dict[str, Record], *, overlap: bool) -> tuple[str, ...]:
    """Of a long series, only the scans that still have a row, or that left something to clean up."""
    notes = ["Scans overlap: each container is shown once, as last seen, with the findings of all."] * overlap
    if len(records) > _MOST_RECORDS:
        starts = sorted(each.started_at for each in records.values())
        notes.append(f"{counted(len(records), 'record')}, from {starts[0]} to {starts[-1]}.")
        records = {
            source: each
            for source, each in records.items()
            if each.replicas or each.kind == "run" or (each.cleanup.objects and not each.cleanup.verified)
        }
    return (*notes, *(note for each in records.items() for note in _notes_of(*each) if note))


def _notes_of(source: str, record: Record) -> list[str]:
    notes = [cleanup_text(record), *_caveats(record)]
    if 0 < len(record.engines) <= _MOST_ENGINES:
        notes += [f"Engine: {engine_text(host)}." for host in record.engines if host.error is None]
    if record.image and record.kind == "scan":
        notes.append(f"Agent image: {record.image.reference}.")
    elif record.image:
        notes.append(f"Stand-in image: {record.image.reference}. Your own image was not run.")
    files = listed([given.file for given in (*record.inputs, *record.discovered)])
    identity = f"{record.kind} {record.run_id}{f' of {files}' if files else ''}, {record.started_at}."
    if source:
        return [f"{source.capitalize()}: {identity}", *notes]
    return [*notes, identity[0].upper() + identity[1:]]


def _caveats(record: Record) -> list[str]:
    caveats = [
        f"The {deployer.path} path is a model of {deployer.name} around a real engine."
        for deployer in record.deployers
        if deployer.model
    ]
    if {replica.path for replica in record.replicas} == {"direct"}:
        caveats.append("The direct path shows only what this host can enforce.")
    if any(replica.placement.assumed for replica in record.replicas):
        caveats.append("Placement was assumed: the node was taken to carry the labels asked for.")
    if record.kind == "scan" and any(replica.observation.declared is None for replica in record.replicas):
        first = "template, or else its pod," if any(host.cluster for host in record.engines) else "HostConfig"
        first = next((hop.name for host in record.engines for hop in host.hops if hop.is_whole), first)
        caveats.append(f"Where no file declares a container, its {first} is taken as the declaration.")
    return caveats
