"""Every other command, path and format, at a usual size and at ten times that."""

from collections.abc import Iterator
from typing import get_args

from auditor.cli.options import RecordFormat
from auditor.runtimes.docker.swarm.api import become_manager
from harness.bench import plan_inputs, quota_inputs
from harness.bench.inputs import EXAMPLES, compose_file, fill_with_containers, kubernetes_file, orch_file
from harness.bench.timing import Bench, Command, Timing
from harness.engines import DisposableEngine


def survey(bench: Bench) -> Iterator[tuple[str, Timing, Timing]]:
    usual, large = (dict(_timings(bench, scale)) for scale in (1, 10))
    return ((work, timing, large[work]) for work, timing in usual.items())


def _timings(bench: Bench, scale: int) -> Iterator[tuple[str, Timing]]:
    with bench.engine(network=True) as engine:
        for work, arguments in _work(bench, engine, scale):
            yield work, bench.time([bench.auditor, *arguments], seconds=1, least=1)[0]


def _work(bench: Bench, engine: DisposableEngine, scale: int) -> Iterator[tuple[str, Command]]:
    """Each name gives the usual size."""
    folder = bench.folder / f"survey-{scale}"
    folder.mkdir()
    yield "validate, 20 Compose services", ["validate", compose_file(folder, 20 * scale)]
    yield "validate, 100 Deployments", ["validate", kubernetes_file(folder, 100 * scale)]
    yield "plan, 1,000 replicas on 50 nodes", plan_inputs.write(folder / "plan", 1000 * scale, 50 * scale)
    yield "quota, 1,000 pods", quota_inputs.write(folder / "quota", 1000 * scale)
    yield "doctor", ["doctor"]
    orch, compose = orch_file(folder, 4 * scale), compose_file(folder, 4 * scale)
    record = folder / "run.json"
    yield "run, 4 replicas, direct", ["run", orch, "--path=direct", "--format=json", "--output", record]
    yield "verify, of that run", ["verify", record]
    yield "cleanup, nothing to do", ["cleanup"]
    yield "run, 4 replicas, envelope", ["run", orch, "--path=envelope"]
    yield "run, 4 replicas, direct, --prove", ["run", orch, "--path=direct", "--prove"]
    yield "run, 4 replicas, direct, --private-engine", ["run", orch, "--path=direct", "--private-engine"]
    yield "run, 4 services, compose", ["run", compose, "--path=compose"]
    script = EXAMPLES / "deployers/script.yaml"
    yield "run, 4 replicas, command", ["run", orch, "--path=command", "--deployer", script]
    become_manager(engine.client)
    yield "run, 4 services, swarm", ["run", compose, "--path=swarm"]
    fill_with_containers(engine, 20 * scale)
    record = folder / "scan.json"
    yield "scan, 20 containers", ["scan", "--format=json", "--output", record]
    yield "diff, of that scan", ["diff", record, record]
    for name in get_args(get_args(RecordFormat)[0]):
        yield f"report, of that scan, {name}", ["report", record, "--format", name]
