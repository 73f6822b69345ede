"""The `run` job: read, place, deploy, observe, judge, record and clean up."""

from functools import partial

from auditor.jobs import flow
from auditor.jobs.recording import Caller, Recording
from auditor.jobs.run import control, layout
from auditor.jobs.run.dry_run import dry_run
from auditor.jobs.run.prepare import Job, RunOptions, read_job
from auditor.kernel.probes import probed
from auditor.lab.session import Session
from auditor.model.instance import Instance
from auditor.model.record import DryRun, NodeSize, Record
from auditor.runtimes.deployment import DeployerError, Testbed
from auditor.runtimes.interface import Progress, Runtime


def run(options: RunOptions, caller: Caller) -> Record | DryRun:
    if options.dry_run:
        return dry_run(options, caller)
    recording = Recording.begin("run", options.policy, options.evidence)
    work = partial(_work, options, recording, caller)
    return recording.carry_out(work, caller, options.timeout, makes=True)


def _work(options: RunOptions, recording: Recording, caller: Caller, session: Session) -> None:
    job, prove = read_job(options, caller, lambda: session.folder), options.policy.prove
    testbed = job.testbed
    session.connections.callback(testbed.close)
    nodes = tuple(NodeSize(node.name, node.nano_cpus, node.memory_bytes) for node in job.nodes or ())
    recording.update(
        inputs=job.inputs, findings=job.findings, deployers=tuple(testbed.deployers), nodes=nodes
    )
    recording.update(engines=(testbed.find(),))
    job.pass_guard(options.max_containers)
    # This also shows, before anything is made, that the evidence can be kept.
    recording.save()
    runtime = testbed.open(session)
    recording.update(engines=tuple(runtime.hosts), image=runtime.image)
    # Recovery completes the record as it finds it.
    recording.save()

    placements = job.placed(runtime.hosts[0], options.strategy)
    recording.add_findings(placements.findings)
    planned = layout.planned_by_path(job.by_path, placements, publish=options.publish)
    at_once, held_back = control.split(planned, job.control_waits)

    def observed(some: control.ByPath) -> list[Instance]:
        deployed = _deploy(job, some, recording, caller.progress)
        caller.progress("Putting the limits under load" if prove else "Reading the engine and the kernel")
        return _observe(testbed, runtime, deployed, session, prove=prove)

    seen = observed(at_once)
    if controls := control.called_for(held_back, seen, runtime.hosts):
        seen = job.in_order(seen + observed({control.PATH: controls}))
    elif held_back and not at_once[control.PATH]:
        recording.update(deployers=tuple(each for each in testbed.deployers if each.path != control.PATH))
    recording.add_findings((*testbed.findings, *layout.not_loaded(seen if prove else ())))
    flow.conclude(recording, runtime, seen)
    recording.save()


def _observe(
    testbed: Testbed, runtime: Runtime, deployed: list[Instance], session: Session, *, prove: bool
) -> list[Instance]:
    seen = flow.look_closer(runtime, flow.look(runtime, deployed), session)
    return [
        each.seen(state="untried", reason=excuse) if (excuse := testbed.excuse(each)) else each
        for each in (probed(seen, testbed) if prove else seen)
    ]


def _deploy(job: Job, by_path: control.ByPath, recording: Recording, progress: Progress) -> list[Instance]:
    rows = [one.instance for planned in by_path.values() for one in planned if not one.is_to_be_made]
    placed = {path: [one for one in planned if one.is_to_be_made] for path, planned in by_path.items()}
    # Every path is set going before any is waited for.
    started = {path: job.testbed.deploy(path, planned) for path, planned in placed.items() if planned}
    for path, instances in started.items():
        progress(f"Deploying through {path}")
        try:
            for count, instance in enumerate(instances, 1):
                rows.append(instance)
                progress(f"Deploying through {path}: {count} of {len(placed[path])}")
        except DeployerError as error:
            recording.fail(error.status, *error.problems)
            done = {(row.workload, row.container, row.number) for row in rows if row.path == path}
            unmade = (one.made(None, state="untried", reason=str(error)) for one in placed[path])
            rows += [row for row in unmade if (row.workload, row.container, row.number) not in done]
    return job.in_order(rows)
