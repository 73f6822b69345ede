"""What a run would make."""

from contextlib import closing

from msgspec.structs import replace

from auditor.jobs.recording import Caller
from auditor.jobs.run import control, layout
from auditor.jobs.run.prepare import RunOptions, read_job
from auditor.judge.acceptance import declared_subjects
from auditor.judge.policy import judged
from auditor.model.record import DryRun


def dry_run(options: RunOptions, caller: Caller) -> DryRun:
    job = read_job(options, caller)
    with closing(job.testbed) as testbed:
        host = testbed.find()
        job.pass_guard(options.max_containers)
        placements = job.placed(host, options.strategy)
        by_path = layout.planned_by_path(job.by_path, placements, publish=options.publish)
        planned = {path: [one for one in each if one.is_to_be_made] for path, each in by_path.items()}
        at_once, held_back = control.split(planned, job.control_waits)
        objects, quota = testbed.would_make(at_once), testbed.quota_taken(planned)
        if held_back:
            controls = testbed.would_make({control.PATH: held_back})
            objects += [
                replace(each, description=f"{each.description}, only if it loses a limit")
                for each in controls
                if each.path == control.PATH
            ]
    result = DryRun(
        findings=(*job.findings, *placements.findings, *job.testbed.findings),
        engine=f"a private {host.endpoint.noun}" if host.private else host.endpoint.url,
        would_make=tuple(objects),
        quota=quota,
    )
    return judged(result, options.policy, declared_subjects(job.workloads))
