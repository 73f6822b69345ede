"""`scan --nomad` on a real agent."""

import json
from collections.abc import Iterator

from harness.bench.targets import Comparison
from harness.bench.timing import Bench
from harness.nomad import IMAGE, disposable_nomad, wait_for
from harness.tools import install_nomad

_TASKS = 20
_BY_HAND = """
for id in $(nomad job allocs -t '{{range .}}{{.ID}} {{end}}' web); do
    nomad alloc status -json "$id" && docker inspect "server-$id" || exit
done
"""


def nomad(bench: Bench) -> Iterator[Comparison]:
    install_nomad()
    config = {"image": IMAGE, "command": "sleep", "args": ["3600"], "network_mode": "none"}
    task = {"Name": "server", "Driver": "docker", "Config": config, "Resources": {"CPU": 20, "MemoryMB": 16}}
    job = {"ID": "web", "TaskGroups": [{"Name": "app", "Count": _TASKS, "Tasks": [task]}]}
    with disposable_nomad() as agent:
        agent.nomad("job", "run", "-detach", "-json", "-", stdin=json.dumps({"Job": job}))
        wait_for("the tasks", lambda: len(agent.engine.client.containers(stopped_too=False)) == _TASKS)
        inside = ["env", *(f"{name}={value}" for name, value in agent.environment.items()), *agent.entrance]
        ours, peer = bench.time([*inside, bench.auditor, "scan", "--nomad"], [*inside, "sh", "-c", _BY_HAND])
    peer_name = "`nomad alloc status` and `docker inspect` on each"
    yield Comparison(f"scan --nomad, {_TASKS} tasks", ours, peer_name, peer, 1.0)
