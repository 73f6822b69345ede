"""What a run would make."""

from auditor.jobs.run import layout
from auditor.jobs.run.prepare import Progress, RunOptions, existing_engine, pass_guard, read_job
from auditor.judge.policy import status_of
from auditor.model.record import DryRun, PlannedObject
from auditor.runtimes.docker import image, private_engine


def dry_run(options: RunOptions, announce: Progress) -> DryRun:
    job = read_job(options, announce)
    engine = existing_engine(options, announce)
    if engine is None:
        choice, host = pass_guard(options, job, None), private_engine.expected_host()
    else:
        with engine:
            choice, host = pass_guard(options, job, engine), engine.host
    planned = [PlannedObject("engine", "a private dockerd, in a temporary folder")] if host.private else []
    if isinstance(choice, image.Import):
        planned.append(PlannedObject("image", f"a stand-in image, imported from {choice.busybox}"))
    elif isinstance(choice, image.Pull):
        planned.append(PlannedObject("image", f"{choice.reference}, pulled and left in the engine's cache"))
    placements = layout.placed(job.workloads, job.nodes, host, options.strategy)
    for path, path_slots in layout.slots_by_path(job.by_path, placements, publish=options.publish).items():
        planned += job.deployments[path].also_makes
        planned += [
            PlannedObject("container", f"a stand-in for {slot.workload.name}", path)
            for slot in path_slots
            if slot.has_node
        ]
    if host.endpoint.is_remote:
        planned.append(PlannedObject("container", "a read-only reader of the engine's cgroups"))
    findings = (*job.findings, *placements.findings)
    return DryRun(
        exit_status=status_of(findings, fail_on_warning=options.policy.fail_on_warning),
        findings=findings,
        engine="a private engine" if host.private else host.endpoint.url,
        would_make=tuple(planned),
    )
