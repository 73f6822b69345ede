"""A large input for `auditor plan`: one big service, many small ones, and one that does not fit."""

import json
from pathlib import Path

_ZONES = 10
_SMALL_REPLICAS = 20


def write(folder: Path, replicas: int, nodes: int) -> list[str]:
    """Write the files and return the command's arguments. Some replicas stay unplaced, so it exits 2."""
    services = folder / "services"
    services.mkdir(parents=True, exist_ok=True)
    small = replicas * 2 // 5 // _SMALL_REPLICAS
    clashing = replicas // 4
    _service(services, "big", replicas - small * _SMALL_REPLICAS - clashing, 0, {"role": "worker"})
    for number in range(small):
        _service(services, f"small-{number}", _SMALL_REPLICAS, 9000 + number, {"zone": f"z{number % _ZONES}"})
    _service(services, "with-one-port", clashing, 8088, {"role": "worker"})

    lines = (
        f"  - {{name: w{number:04}, cpu: {4 + number % 5}, memory: {8 + number % 9}Gi, "
        f"labels: {{role: worker, zone: z{number % _ZONES}}}, taken_ports: [22, 30000]}}\n"
        for number in range(nodes)
    )
    (folder / "nodes.yaml").write_text("nodes:\n" + "".join(lines))
    return ["plan", str(services), "--nodes", str(folder / "nodes.yaml")]


def _service(folder: Path, name: str, replicas: int, public: int, labels: dict[str, str]) -> None:
    (folder / f"{name}.yaml").write_text(
        f"name: {name}\nimage: nginx:1.27\nreplicas: {replicas}\n"
        f"ports:\n  - container: 80\n    public: {public}\n"
        f"resources:\n  cpu: 100m\n  memory: 128Mi\nplacement:\n  labels: {json.dumps(labels)}\n"
    )
