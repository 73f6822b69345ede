"""The `run` job: read, place, deploy, observe, judge, record and clean up."""

from functools import partial

from auditor.jobs.recording import Caller, Recording
from auditor.jobs.run import layout
from auditor.jobs.run.dry_run import dry_run
from auditor.jobs.run.prepare import Job, Progress, RunOptions, existing_engine, pass_guard, read_job
from auditor.lab.session import Lab, Session
from auditor.model.record import DryRun, NodeSize, Record, Replica
from auditor.runtimes.deployment import DeployerError, Slot
from auditor.runtimes.docker import image
from auditor.runtimes.docker.owned import observe_owned
from auditor.runtimes.docker.paths.blame import excused


def run(options: RunOptions, caller: Caller) -> Record | DryRun:
    if options.dry_run:
        return dry_run(options, caller.announce)
    recording = Recording.begin("run", options.policy, options.evidence)
    work = partial(_work, options, recording, caller.progress, caller.announce)
    return recording.carry_out(work, caller, options.timeout, makes=True)


def _work(
    options: RunOptions, recording: Recording, progress: Progress, announce: Progress, session: Session
) -> None:
    job = read_job(options, announce)
    deployers = tuple(deployment.deployer for deployment in job.deployments.values())
    nodes = tuple(NodeSize(node.name, node.nano_cpus, node.memory_bytes) for node in job.nodes or ())
    recording.update(inputs=job.inputs, findings=job.findings, deployers=deployers, nodes=nodes)
    engine = existing_engine(options, announce)
    if engine is not None:
        session.connections.enter_context(engine)
        recording.update(engines=(engine.host,))
    choice = pass_guard(options, job, engine)
    # This also shows, before anything is made, that the evidence can be kept.
    recording.save()
    if engine is None:
        progress("Starting a private engine")
        network = options.publish or any(each.needs_network for each in job.deployments.values())
        engine = session.start_private_engine(network=network)
        recording.update(engines=(engine.host,))
    lab = session.open_lab(engine)
    recording.update(image=image.provide_image(lab, choice))
    # Recovery completes the record as it finds it.
    recording.save()
    placements = layout.placed(job.workloads, job.nodes, engine.host, options.strategy)
    recording.add_findings(placements.findings)
    by_path = layout.slots_by_path(job.by_path, placements, publish=options.publish)
    replicas = _deploy(lab, job, by_path, recording, progress)
    progress("Putting the limits under load" if options.policy.prove else "Reading the engine and the kernel")
    recording.judge(excused(lab, observe_owned(lab, replicas, prove=options.policy.prove)))
    recording.save()


def _deploy(
    lab: Lab, job: Job, by_path: dict[str, list[Slot]], recording: Recording, progress: Progress
) -> list[Replica]:
    rows = [slot.replica for each in by_path.values() for slot in each if not slot.has_node]
    placed = {path: [slot for slot in each if slot.has_node] for path, each in by_path.items()}
    # Every path is set going before any is waited for.
    started = {path: job.deployments[path].deploy(lab, each) for path, each in placed.items() if each}
    for path, replicas in started.items():
        progress(f"Deploying through {path}")
        try:
            for count, replica in enumerate(replicas, 1):
                rows.append(replica)
                progress(f"Deploying through {path}: {count} of {len(placed[path])}")
        except DeployerError as error:
            recording.fail(error.status, *error.problems)
            done = {(row.workload, row.container, row.replica) for row in rows if row.path == path}
            rows += [
                slot.filled(None, state="untried", reason=str(error))
                for slot in placed[path]
                if (slot.replica.workload, slot.replica.container, slot.replica.replica) not in done
            ]
    workloads = {workload.name: index for index, workload in enumerate(job.workloads)}
    path_order = list(by_path)
    return sorted(
        rows,
        key=lambda row: (
            workloads.get(row.workload, len(workloads)),
            path_order.index(row.path),
            row.replica,
        ),
    )
