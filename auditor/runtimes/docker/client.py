"""A connected engine, and the calls on its containers."""

import re
import struct
from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple, Self

from auditor.lab.errors import RefusedError
from auditor.model.host import Endpoint
from auditor.model.timeouts import DEFAULT_TIMEOUT
from auditor.runtimes.docker.api import Api, Query
from auditor.runtimes.docker.identity import describe
from auditor.runtimes.docker.replies import Created, Inspection, ListedContainer, Reply

_FRAME_HEADER = struct.Struct(">BxxxI")
# Podman refuses a setting with the status of a fault of its own, so only its words tell them apart.
_PODMAN_REFUSAL = re.compile("minimum memory|memoryswap limit|cpu cfs (quota|period) cannot", re.IGNORECASE)


class _ExecState(Reply, frozen=True):
    exit_code: int | None = None


class Executed(NamedTuple):
    exit_code: int | None
    output: str


def _inspection_path(container_id: str) -> str:
    return f"/containers/{container_id}/json"


class Engine:
    """Makes no check of ownership: whatever changes an engine goes through `auditor.lab`."""

    def __init__(self, endpoint: Endpoint, timeout: float = DEFAULT_TIMEOUT) -> None:
        self.api = Api(endpoint, timeout)
        try:
            self.host = describe(self.api)
        except BaseException:
            self.api.close()
            raise

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.api.close()

    def containers(self, *, stopped_too: bool = False, labels: Sequence[str] = ()) -> list[ListedContainer]:
        query: Query = {"all": int(stopped_too), "filters": {"label": list(labels)} if labels else {}}
        return self.api.get("/containers/json", list[ListedContainer], query)

    def inspect(self, container_id: str) -> Inspection:
        return self.api.get(_inspection_path(container_id), Inspection)

    def inspect_quickly(self, container_ids: Iterable[str]) -> dict[str, Inspection]:
        """Those that are answered at once and well."""
        ids = {_inspection_path(each): each for each in container_ids}
        return {ids[path]: answer for path, answer in self.api.get_quickly(list(ids), Inspection).items()}

    def create(self, name: str, body: Mapping[str, object]) -> Created:
        """A refusal of the settings has status 400."""
        try:
            return self.api.post("/containers/create", Created, body, {"name": name})
        except RefusedError as error:
            if self.host.product == "podman" and _PODMAN_REFUSAL.search(str(error)):
                raise RefusedError(400, str(error)) from error
            raise

    def start(self, container_id: str) -> None:
        self.api.send("POST", f"/containers/{container_id}/start")

    def execute(self, container_id: str, command: Sequence[str], timeout: float | None = None) -> Executed:
        """Run a command in a container, and return its standard output and error together."""
        request = {"Cmd": list(command), "AttachStdout": True, "AttachStderr": True}
        exec_id = self.api.post(f"/containers/{container_id}/exec", Created, request).id
        stream = self.api.send("POST", f"/exec/{exec_id}/start", body={"Detach": False}, timeout=timeout)
        return Executed(self.api.get(f"/exec/{exec_id}/json", _ExecState).exit_code, stream_text(stream))


def stream_text(stream: bytes) -> str:
    """The text in the engine's multiplexed stream of standard output and error."""
    text, offset = bytearray(), 0
    while offset + _FRAME_HEADER.size <= len(stream):
        _, size = _FRAME_HEADER.unpack_from(stream, offset)
        offset += _FRAME_HEADER.size + size
        text += stream[offset - size : offset]
    return text.decode(errors="replace")
