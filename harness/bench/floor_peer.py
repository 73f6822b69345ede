"""Floors, in bare concurrent API calls: `floor_peer.py run|audit COUNT`, or `swarm|scan FILE...`."""

import http.client
import json
import os
import socket
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

BODY = {
    "Image": "busybox",
    "Cmd": ["sleep", "600"],
    "NetworkDisabled": True,
    "HostConfig": {"NetworkMode": "none", "NanoCpus": 250_000_000, "Memory": 128 << 20},
}


def call(method: str, path: str, body: object = None) -> Any:
    connection = http.client.HTTPConnection("localhost")
    with socket.socket(socket.AF_UNIX) as connection.sock:
        connection.sock.connect(os.environ["DOCKER_HOST"].removeprefix("unix://"))
        connection.request(
            method, path, json.dumps(body) if body else None, {"Content-Type": "application/json"}
        )
        reply = connection.getresponse()
        # Swarm may be removing the same container.
        assert reply.status < 300 or (method == "DELETE" and reply.status in (404, 409)), reply.read()
        return json.loads(reply.read() or "null")


def start_and_read(_: int) -> str:
    container_id: str = call("POST", "/containers/create", BODY)["Id"]
    call("POST", f"/containers/{container_id}/start")
    read(container_id)
    return container_id


def read(container_id: str) -> None:
    pid = call("GET", f"/containers/{container_id}/json")["State"]["Pid"]
    for file in os.environ["CGROUP_FILES"].split():
        Path(f"/proc/{pid}/root{file}").read_text()


def remove(container_id: str) -> None:
    call("DELETE", f"/containers/{container_id}?force=1&v=1")


def run(count: str) -> None:
    with ThreadPoolExecutor(6) as pool:
        started = list(pool.map(start_and_read, range(int(count))))
        list(pool.map(remove, started))


def import_libraries() -> None:
    for library in ("typer", "yaml", "msgspec", "urllib3"):
        __import__(library)


def audit(count: str) -> None:
    """As `run`, after what must come before it: our libraries, and asking the engine what it is."""
    import_libraries()
    for path in ("/version", "/info", "/containers/json", "/images/json"):
        call("GET", path)
    run(count)


def swarm(file: str) -> None:
    """It has the file resolved as Compose and as a stack, which are two hops, and has the CLI deploy it."""
    with subprocess.Popen(["docker-compose", f"--file={file}", "config", "--format=json"]):
        import_libraries()
        subprocess.run(["docker", "stack", "config", "-c", file], check=True)
    deploy = ["docker", "stack", "deploy", "--detach=true", "--resolve-image=never", "-c", file, "floor"]
    subprocess.run(deploy, check=True)
    made = call("GET", "/services")
    with ThreadPoolExecutor(6) as pool:
        while len(running := call("GET", "/containers/json")) < len(made):
            time.sleep(0.05)
        list(pool.map(lambda each: read(each["Id"]), running))
        list(pool.map(lambda each: call("DELETE", f"/services/{each['ID']}"), made))
        # Swarm would take longer to remove them.
        list(pool.map(lambda each: remove(each["Id"]), running))
    while call("GET", "/containers/json?all=1"):
        time.sleep(0.01)


def scan(*files: str) -> None:
    """It imports our libraries, has Compose resolve each file, inspects, and reads limits and usage."""
    import_libraries()
    listed = call("GET", "/containers/json")
    commands = (["docker-compose", f"--file={file}", "config", "--format=json"] for file in files)
    resolving = [subprocess.Popen(command, env=os.environ | {"GOGC": "400"}) for command in commands]
    with ThreadPoolExecutor(3) as pool:
        inspected = list(pool.map(lambda each: call("GET", f"/containers/{each['Id']}/json"), listed))
    for each in inspected:
        for file in os.environ["SCANNED_FILES"].split():
            descriptor = os.open(f"/proc/{each['State']['Pid']}/root/sys/fs/cgroup/{file}", os.O_RDONLY)
            os.read(descriptor, 4096)
            os.close(descriptor)
    assert not any(each.wait() for each in resolving)


if __name__ == "__main__":
    globals()[sys.argv[1]](*sys.argv[2:])
