"""What a run would make."""

from contextlib import closing

from auditor.jobs.recording import Caller
from auditor.jobs.run import layout
from auditor.jobs.run.prepare import RunOptions, read_job
from auditor.judge.acceptance import declared_subjects
from auditor.judge.policy import judged
from auditor.model.record import DryRun


def dry_run(options: RunOptions, caller: Caller) -> DryRun:
    job = read_job(options, caller)
    with closing(job.testbed) as testbed:
        host = testbed.find()
        job.pass_guard(options.max_containers)
        placements = layout.placed(job.workloads, job.nodes, host, options.strategy)
        by_path = layout.planned_by_path(job.by_path, placements, publish=options.publish)
        planned = testbed.would_make(
            {path: [one for one in each if one.has_node] for path, each in by_path.items()}
        )
    result = DryRun(
        findings=(*job.findings, *placements.findings),
        engine="a private engine" if host.private else host.endpoint.url,
        would_make=tuple(planned),
    )
    return judged(result, options.policy, declared_subjects(job.workloads))
