"""Make objects in a cluster under a session's journal, and wait for its pods."""

import re
import time
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from msgspec import Struct

from auditor.lab.entries import RUN_LABEL
from auditor.lab.session import Lab, Session
from auditor.model.record import ObjectKind
from auditor.runtimes.kubernetes.errors import RefusedError
from auditor.runtimes.kubernetes.owner import PRIORITY_CLASSES, KubernetesOwner, Stored, pods_in
from auditor.runtimes.kubernetes.stand_in import Object

# A waiting container with one of these reasons will not start unless somebody acts.
_NO_IMAGE = ("ErrImageNeverPull", "ErrImagePull", "ImagePullBackOff", "InvalidImageName")
_STUCK = (
    *_NO_IMAGE,
    "CrashLoopBackOff",
    "CreateContainerConfigError",
    "CreateContainerError",
    "RunContainerError",
)
_FIRST_PAUSE, _LONGEST_PAUSE = 0.1, 1.0


class _Part(Struct, rename="camel"):
    pass


class _Said(_Part):
    reason: str = ""
    message: str = ""

    def __str__(self) -> str:
        return ": ".join(filter(None, (self.reason, self.message)))


class _Ended(_Said, rename={"container_id": "containerID"}):
    container_id: str = ""


class _State(_Part):
    waiting: _Said | None = None
    running: _Part | None = None
    terminated: _Ended | None = None


class _Container(_Part):
    name: str
    state: _State
    last_state: _State


class _Condition(_Said):
    type: str = ""


class _Status(_Said):
    phase: str = ""
    conditions: tuple[_Condition, ...] = ()
    init_container_statuses: tuple[_Container, ...] = ()
    container_statuses: tuple[_Container, ...] = ()


class Progress(Stored):
    """How far a pod has come."""

    status: _Status

    @property
    def containers(self) -> tuple[_Container, ...]:
        return self.status.init_container_statuses + self.status.container_statuses

    @property
    def endings(self) -> list[_Ended]:
        states = (state for each in self.containers for state in (each.state, each.last_state))
        return [state.terminated for state in states if state.terminated]

    @property
    def ran_out_of_memory(self) -> bool:
        return any(each.reason == "OOMKilled" or "OOM-killed" in each.message for each in self.endings)

    @property
    def unschedulable(self) -> str | None:
        return next((each.message for each in self.status.conditions if each.reason == "Unschedulable"), None)

    @property
    def obstacle(self) -> _Said | None:
        waiting = (each.state.waiting for each in self.containers)
        failed = self.status if self.status.phase == "Failed" else None
        return next((each for each in waiting if each and each.reason in _STUCK), failed)

    @property
    def lacks_image(self) -> str | None:
        if not (self.obstacle and self.obstacle.reason in _NO_IMAGE):
            return None
        return (
            f"its node lacks the image ({self.obstacle.reason}): name a busybox with --image, or pass --pull"
        )

    @property
    def is_settled(self) -> bool:
        running = self.status.phase == "Running" and not any(each.state.waiting for each in self.containers)
        return bool(running or self.status.phase == "Succeeded" or self.unschedulable or self.obstacle)


class MadePod(NamedTuple):
    namespace: str
    name: str
    uid: str

    @property
    def id(self) -> str:
        return "/".join(self)

    @property
    def path(self) -> str:
        return f"{pods_in(self.namespace)}/{self.name}"


class KubernetesLab(Lab):
    def __init__(self, session: Session, owner: KubernetesOwner, index: int = 0) -> None:
        super().__init__(session, owner, index)
        self.client = owner.client

    def create_class(self, body: Object) -> str:
        return self._create("priority-class", PRIORITY_CLASSES, "priority", body).metadata.name

    def create_pod(self, namespace: str, role: str, spec: Object) -> MadePod:
        stored = self._create("pod", pods_in(namespace), role, {"spec": spec}).metadata
        return MadePod(namespace, stored.name, stored.uid)

    def _create(self, kind: ObjectKind, path: str, role: str, body: Object) -> Stored:
        # On a worker, so that an interrupted run waits for the reply before it cleans up.
        return self.session.workers.submit(self._post, kind, path, role, body).result()

    def _post(self, kind: ObjectKind, path: str, role: str, body: Object) -> Stored:
        with self.creating(kind, self.unique_name(role)) as claim:
            body = body | {"metadata": {"name": claim.name, "labels": self.labels}}
            stored = self.client.decode(self.client.send("POST", path, body=body), Stored)
        self.settle(claim, (stored.id, claim.name))
        return stored

    def watch(self, pods: Iterable[MadePod], seconds: float) -> Iterator[dict[MadePod, Progress]]:
        """Those that still exist, again and again until the time is up."""
        by_uid = {pod.uid: pod for pod in pods}
        query = {"labelSelector": f"{RUN_LABEL}={self.session.run_id}"}
        deadline, pause = time.monotonic() + seconds, _FIRST_PAUSE
        while True:
            yield {
                by_uid[each.metadata.uid]: each
                for namespace in {pod.namespace for pod in by_uid.values()}
                for page in self.client.pages(pods_in(namespace), Progress, query)
                for each in page
                if each.metadata.uid in by_uid
            }
            if time.monotonic() > deadline:
                return
            time.sleep(pause)
            pause = min(pause * 1.05, _LONGEST_PAUSE)

    def without_names(self, message: str) -> str:
        """So that the pods which fail alike share one finding."""
        return re.sub(rf"{self.session.name}[\w-]*", "auditor-*", message)

    def log_of(self, pod: MadePod, container: str) -> str:
        return self.client.send("GET", f"{pod.path}/log", {"container": container}).decode(errors="replace")

    def last_warning(self, pod: MadePod) -> str | None:
        """Only an event tells why a pod's sandbox cannot be made."""
        query = {"fieldSelector": f"involvedObject.uid={pod.uid},type=Warning"}
        try:
            pages = self.client.pages(f"/api/v1/namespaces/{pod.namespace}/events", _Said, query)
            return next((str(each) for page in pages for each in reversed(page)), None)
        except RefusedError:
            return None
