"""Inputs of any size for the benchmarks."""

from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from harness.engines import DisposableEngine
from harness.tools import ROOT

EXAMPLES = ROOT / "examples"


def orch_file(folder: Path, replicas: int) -> Path:
    path = folder / f"orch-{replicas}.yaml"
    path.write_text(f"name: web\nimage: web\nreplicas: {replicas}\nresources: {{cpu: 250m, memory: 128Mi}}\n")
    return path


def compose_file(folder: Path, services: int) -> Path:
    path = folder / f"compose-{services}.yaml"
    entries = (
        f"  s{number}:\n    image: web\n    deploy:\n      resources:\n"
        f"        limits: {{cpus: '0.5', memory: {64 + number}M}}\n"
        for number in range(services)
    )
    path.write_text("services:\n" + "".join(entries))
    return path


def kubernetes_file(folder: Path, deployments: int) -> Path:
    path = folder / f"kubernetes-{deployments}.yaml"
    template = (EXAMPLES / "kubernetes/atlas.yaml").read_text()
    path.write_text("\n---\n".join(template.replace("atlas", f"app-{n}") for n in range(deployments)))
    return path


def fill_with_containers(engine: DisposableEngine, count: int) -> None:
    """Bring the engine up to `count` containers, in services of five. Every seventh service has no limits."""

    def start(number: int) -> None:
        service, replica = divmod(number, 5)
        labels = {"project": "shop", "service": f"s{service}", "container-number": str(replica + 1)}
        limits = {"NanoCpus": 250_000_000, "Memory": (64 + service % 9 * 16) << 20, "PidsLimit": 100}
        named = {f"com.docker.compose.{key}": value for key, value in labels.items()}
        engine.run(f"shop-s{service}-{replica + 1}", named, "busybox", **(limits if service % 7 else {}))

    with ThreadPoolExecutor(6) as pool:
        list(pool.map(start, range(len(engine.container_ids()), count)))
